use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Subcommand;
use indicatif::HumanBytes;
use meitner_api::volumes::Volume;
use meitner_resources::quantity::Size;
use meitner_resources::volume::parse_size;

use super::common::{cells, text};
use crate::connection::{Connection, Request, volumes};
use crate::output::{self, Output};
use crate::{Error, Global, Result, examples, fail};

/// The platform copies all the files before it sends the first.
const COPY_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Subcommand)]
pub enum Command {
    /// Create a volume: a folder that lasts, for functions with --volume
    #[command(after_help = examples!["volume create data --size 1Gi"])]
    Create {
        /// Its name
        name: String,
        /// The most that it may hold, such as 500Mi or 2Gi
        #[arg(long, value_parser = parse_size)]
        size: u64,
        /// With a kubeconfig: the class of its claim [default: the cluster's]
        #[arg(long, value_name = "NAME")]
        storage_class: Option<String>,
    },
    /// List volumes
    #[command(after_help = examples!["volume list"])]
    List(Output),
    /// Give a volume a larger size
    #[command(after_help = examples!["volume grow data --size 2Gi"])]
    Grow {
        /// Its name
        name: String,
        /// The new size
        #[arg(long, value_parser = parse_size)]
        size: u64,
    },
    /// Save a volume's files, as they are at one moment, as a tar with gzip
    #[command(after_help = examples!["volume download data", "volume download data --file - | tar -xz"])]
    Download {
        /// Its name
        name: String,
        /// A new file, or - for standard output [default: NAME.tar.gz]
        #[arg(long)]
        file: Option<PathBuf>,
    },
    /// Delete a volume that no function has, with its files
    #[command(after_help = examples!["volume delete data"])]
    Delete {
        /// Its name
        name: String,
    },
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        match self {
            Self::Create { name, size, storage_class } => {
                connection.create_volume(&name, size, storage_class).await?;
                output::done(format_args!("Volume '{name}' created"));
            }
            Self::List(output) => {
                let all: Vec<Volume> = connection.api(Request::get("/volumes")).await?.json().await?;
                output.show(&all, || {
                    output::table(&["NAME", "SIZE", "USED", "FUNCTIONS", "CREATED"], all.iter().map(row))
                })?;
            }
            Self::Grow { name, size } => {
                connection.grow_volume(&name, size).await?;
                output::done(format_args!("Volume '{name}' has {}", Size(size)));
            }
            Self::Download { name, file } => {
                download(&connection, &name, &file.unwrap_or_else(|| format!("{name}.tar.gz").into())).await?;
            }
            Self::Delete { name } => {
                connection.delete_volume(&name).await?;
                output::done(format_args!("Volume '{name}' deleted"));
            }
        }
        Ok(())
    }
}

fn row(volume: &Volume) -> Vec<String> {
    let used = volume.used_bytes.map_or("-".into(), |bytes| HumanBytes(bytes).to_string());
    cells![volume.name, Size(volume.size_bytes), used, volume.functions.join(","), text(&volume.created_at)]
}

/// The file appears only once it is whole.
async fn download(connection: &Connection, name: &str, file: &Path) -> Result<()> {
    let to_stdout = file == "-";
    if to_stdout && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        fail!("a terminal cannot show a tar; send it to a file or a pipe");
    }
    if !to_stdout && file.exists() {
        fail!("{} exists; name another with --file", file.display());
    }
    let folder = file.parent().unwrap_or(file);
    let draft = (!to_stdout).then(|| tempfile::NamedTempFile::new_in(folder)).transpose();
    let mut draft = draft.map_err(Error::file("write", file))?;

    let _spinner = output::progress("Downloading", None);
    let mut answer = connection.api(Request::get(volumes::path_of(name)? + "/files").within(COPY_TIMEOUT)).await?;
    while let Some(chunk) = answer.chunk().await? {
        match &mut draft {
            Some(draft) => draft.write_all(&chunk).map_err(Error::file("write", file))?,
            None => output::raw(&chunk)?,
        }
    }
    if let Some(draft) = draft {
        let kept = draft.persist_noclobber(file).map_err(Into::into).and_then(|file| file.sync_all());
        kept.map_err(Error::file("write", file))?;
        output::done(format_args!("Volume '{name}' saved as {}", file.display()));
    }
    Ok(())
}
