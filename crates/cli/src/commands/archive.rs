use std::fs;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use meitner_api::archives::StoredArchive;
use serde::Serialize;

use crate::output::{self, Output};
use crate::{Error, Global, Result, examples, fail, pack};

#[derive(Subcommand)]
pub enum Command {
    /// Store a file. It is pruned unless a package comes to name its URL
    #[command(after_help = examples!["archive upload --name shop.zip"])]
    Upload {
        /// The file
        #[arg(long, value_name = "FILE")]
        name: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// List the ids of the stored archives
    #[command(after_help = examples!["archive list", "archive list -o yaml"])]
    List(Output),
    /// Download an archive
    #[command(after_help = examples!["archive download --id $ID -o shop.zip"])]
    Download {
        #[command(flatten)]
        id: Id,
        /// The file to write [default: the id]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print the URL that stands for an archive in --src, --deploy and a Package
    #[command(after_help = examples!["archive get-url --id $ID"])]
    GetUrl {
        #[command(flatten)]
        id: Id,
        #[command(flatten)]
        output: Output,
    },
    /// Delete an archive that no package names
    #[command(after_help = examples!["archive delete --id $ID"])]
    Delete {
        #[command(flatten)]
        id: Id,
        // Fission's takes it too.
        #[arg(long, short, hide = true)]
        output: Option<String>,
    },
}

#[derive(Args)]
pub struct Id {
    /// Its id, which is its SHA-256
    #[arg(long)]
    id: String,
}

/// The fields of an archive that `--output` prints.
#[derive(Serialize)]
struct Printed<'a> {
    id: &'a str,
    url: &'a str,
    bytes: u64,
    stored_at: &'a str,
    packages: &'a [String],
    expires_at: Option<&'a str>,
}

fn printed(archive: &StoredArchive) -> Printed<'_> {
    Printed {
        id: &archive.id,
        url: &archive.url,
        bytes: archive.bytes,
        stored_at: &archive.stored_at,
        packages: &archive.packages,
        expires_at: archive.expires_at.as_deref(),
    }
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        match self {
            Self::Upload { name, output } => {
                let stored = connection.upload(pack::read(&name)?).await?;
                output.show(&printed(&stored), || {
                    output::line(format_args!("File successfully uploaded with ID: {}", stored.id))
                })?;
                if let Some(time) = stored.expires_at {
                    output::note(format_args!(
                        "It is kept until {time}, and after that while a package names {}",
                        stored.url
                    ));
                }
            }
            Self::List(output) => {
                let archives = connection.archives().await?;
                let all: Vec<_> = archives.iter().map(printed).collect();
                output
                    .show(&all, || output::table(&["ARCHIVES"], all.iter().map(|archive| [archive.id.to_owned()])))?;
            }
            Self::Download { id: Id { id }, output } => {
                let content = connection.download(&id).await?;
                let file = output.unwrap_or(id.into());
                fs::write(&file, content).map_err(Error::file("write", &file))?;
                output::done(format_args!("File download complete. File name: {}", file.display()));
            }
            Self::GetUrl { id: Id { id }, output } => {
                let Some(found) = connection.archives().await?.into_iter().find(|archive| archive.id == id) else {
                    fail!("there is no archive {id}; `meitner archive list` shows those that exist");
                };
                output.show(&printed(&found), || output::line(format_args!("URL: {}", found.url)))?;
            }
            Self::Delete { id: Id { id }, .. } => {
                connection.delete_archive(&id).await?;
                output::done(format_args!("Deleted archive with id: {id}"));
            }
        }
        Ok(())
    }
}
