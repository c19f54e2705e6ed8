//! `meitner backup`: a copy of a data folder that a server may be using. The copy is a data folder itself.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use meitner_cli::output;
use meitner_store::sqlite::snapshot;

use super::data_dir::{self, LEDGER, OPERATOR_TOKEN, STORE};

/// The folders of archives, ours and Fission's. A file there is whole when it appears.
const ARCHIVES: [&str; 2] = ["archives", "fission-functions"];

#[derive(Args)]
#[group(id = "backup")]
pub struct Options {
    /// The folder to make
    folder: PathBuf,
    /// The server's data folder [default: ~/.local/share/meitner]
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

pub fn run(Options { folder, data_dir }: Options) -> anyhow::Result<()> {
    let (from, to) = (data_dir::locate(data_dir)?, std::path::absolute(folder)?);
    let [source, target] = [&from, &to].map(|path| path.display());
    ensure!(from.join(STORE).is_file(), "{source} is no server's data folder, or not yours; give --data-dir");
    ensure!(!to.exists(), "{target} exists; name a new folder");
    ensure!(
        !ARCHIVES.iter().any(|name| to.starts_with(from.join(name))),
        "{target} is among the archives that it would hold"
    );
    // So that a backup which is cut off cannot be taken for a whole one.
    let parent = to.parent().unwrap_or(&to);
    let draft = tempfile::Builder::new()
        .prefix(".meitner-backup-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent);
    let draft = draft.with_context(|| format!("cannot write to {}", parent.display()))?;
    fill(&from, draft.path()).with_context(|| format!("cannot copy {source}"))?;
    fs::rename(draft.path(), &to)
        .and_then(|()| File::open(parent)?.sync_all())
        .with_context(|| format!("cannot make {target}"))?;
    output::note(format_args!("Saved {source}. To restore it, give a copy of {target} to a server as its --data-dir"));
    Ok(())
}

fn fill(from: &Path, to: &Path) -> anyhow::Result<()> {
    let copy_archives = || ARCHIVES.iter().try_for_each(|name| copy_new(&from.join(name), &to.join(name)));
    let copy_database = |name| {
        snapshot(&from.join(name), &to.join(name))?;
        anyhow::Ok(File::open(to.join(name))?.sync_all()?)
    };
    // An archive is stored before the object that names it, and pruned after. The first pass takes the time, so that
    // the second ends before one that the snapshot names can be pruned.
    copy_archives()?;
    copy_database(STORE)?;
    copy_archives()?;
    if from.join(LEDGER).exists() {
        copy_database(LEDGER)?;
    }
    copy_new(&from.join(OPERATOR_TOKEN), &to.join(OPERATOR_TOKEN))?;
    Ok(File::open(to)?.sync_all()?)
}

/// Passes over what is there already, what is still being written, and what goes meanwhile.
fn copy_new(from: &Path, to: &Path) -> io::Result<()> {
    let copy = || {
        if from.is_dir() {
            fs::create_dir_all(to)?;
            for entry in fs::read_dir(from)? {
                let name = entry?.file_name();
                if name != ".incoming" {
                    copy_new(&from.join(&name), &to.join(&name))?;
                }
            }
        } else if to.exists() {
            return Ok(());
        } else {
            fs::copy(from, to)?;
        }
        File::open(to)?.sync_all()
    };
    match copy() {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !from.exists() => Ok(()),
        outcome => outcome,
    }
}
