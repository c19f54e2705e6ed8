//! `meitner backup` and `meitner restore`. `docs/backup.md` describes the folder that a cluster's backup is.
//!
//! It copies, and must not know what the ledger's rows or the objects' specs mean. Giving a restored tenant its data back
//! is the console's job.

mod console;
mod error;
mod objects;
mod restore;
mod save;
mod volumes;

use std::path::PathBuf;

use clap::Args;
pub use error::Error;
use jiff::Timestamp;
use meitner_cli::output;
use meitner_kubernetes::Cluster;
use serde::{Deserialize, Serialize};

const MANIFEST_FILE: &str = "backup.json";
const OBJECTS_FILE: &str = "objects.jsonl";
const FORMAT: u64 = 1;

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Deserialize, Serialize)]
struct Manifest {
    format: u64,
    id: String,
    taken_at: Timestamp,
    /// The release that took it.
    release: String,
    /// How many lines the file of objects has.
    objects: usize,
    /// The names of its archives.
    files: Vec<String>,
    /// Those whose files it has.
    #[serde(default)]
    volumes: Vec<volumes::VolumeId>,
}

#[derive(Args)]
pub struct Backup {
    /// The folder to make
    folder: PathBuf,
    /// The data folder of a server on this machine [default: ~/.local/share/meitner]
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    choice: ClusterChoice,
}

#[derive(Args)]
pub struct Restore {
    /// The folder that `meitner backup --cluster` made
    folder: PathBuf,
    #[command(flatten)]
    choice: ClusterChoice,
}

#[derive(Args)]
struct ClusterChoice {
    /// Use the cluster of your usual kubeconfig
    #[arg(long)]
    cluster: bool,
    /// Use the cluster of this kubeconfig
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use the cluster of this context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterChoice {
    async fn connect(self) -> Result<Option<Cluster>> {
        if !self.cluster && self.kubeconfig.is_none() && self.context.is_none() {
            return Ok(None);
        }
        let cluster = Cluster::chosen(self.kubeconfig.as_deref(), self.context).await;
        cluster.map(Some).map_err(|error| Error::Kubeconfig(error.into()))
    }
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let target = std::path::absolute(&self.folder).map_err(Error::at(&self.folder))?;
        if let Some(cluster) = self.choice.connect().await? {
            let saved = save::save(&cluster, &target).await?;
            output::note(format_args!("Saved {saved} in {}. `meitner restore` puts them back", target.display()));
            return Ok(());
        }
        let source = meitner_data_folder::locate(self.data_dir)?;
        meitner_data_folder::back_up(&source, &target)?;
        let advice = format!("To restore it, give a copy of {} to a server as its --data-dir", target.display());
        output::note(format_args!("Saved {}. {advice}", source.display()));
        Ok(())
    }
}

impl Restore {
    pub async fn run(self) -> Result<()> {
        let cluster = self.choice.connect().await?.ok_or(Error::NoCluster)?;
        let restored = restore::restore(&cluster, &self.folder).await?;
        output::note(format_args!("Restored {restored}"));
        Ok(())
    }
}

/// What a backup holds, besides the ledger.
struct Counts {
    tenants: usize,
    objects: usize,
    files: usize,
    volumes: usize,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { tenants, objects, files, volumes } = self;
        write!(out, "the ledger, tenants ({tenants}), objects ({objects}), archives ({files}) and volumes ({volumes})")
    }
}
