//! A copy of a data folder that a server may be using. The copy is a data folder itself.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use meitner_store::sqlite::snapshot;
use meitner_volume_folder::{VOLUMES_DIR, VolumeFolder};
use tempfile::TempDir;

use crate::{Cause, LEDGER_FILE, OPERATOR_TOKEN_FILE, STORE_FILE};

/// The folders of archives, ours and Fission's. A file there is whole when it appears.
const ARCHIVE_FOLDERS: [&str; 2] = ["archives", "fission-functions"];
/// Where archives are while they are being written.
const INCOMING: &str = ".incoming";

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("{} is no server's data folder, or not yours; give --data-dir", .0.display())]
    NotADataFolder(PathBuf),
    #[error("{} exists; name a new folder", .0.display())]
    TargetExists(PathBuf),
    #[error("{} is among the archives or volumes that it would hold", .0.display())]
    TargetAmongArchives(PathBuf),
    #[error("cannot write to {}", .0.display())]
    Draft(PathBuf, #[source] io::Error),
    #[error("cannot copy {}", .0.display())]
    Copy(PathBuf, #[source] Cause),
    #[error("cannot make {}", .0.display())]
    Finish(PathBuf, #[source] io::Error),
    #[error("all else is saved, but not these volumes:\n  {}", .0.join("\n  "))]
    VolumesLeftOut(Vec<String>),
}

/// Both paths must be absolute.
pub fn back_up(source: &Path, target: &Path) -> Result<(), BackupError> {
    if !source.join(STORE_FILE).is_file() {
        return Err(BackupError::NotADataFolder(source.into()));
    }
    if ARCHIVE_FOLDERS.iter().chain(&[VOLUMES_DIR]).any(|name| target.starts_with(source.join(name))) {
        return Err(BackupError::TargetAmongArchives(target.into()));
    }
    let draft = Draft::of(target)?;
    copy_everything(source, draft.path()).map_err(|cause| BackupError::Copy(source.into(), cause))?;
    let left_out =
        copy_volumes(source, draft.path()).map_err(|cause| BackupError::Copy(source.into(), cause.into()))?;
    draft.finish()?;
    if left_out.is_empty() { Ok(()) } else { Err(BackupError::VolumesLeftOut(left_out)) }
}

/// Gives those that failed, each with the cause. What one tenant has put in a volume must not cost the others their backup.
fn copy_volumes(from: &Path, to: &Path) -> io::Result<Vec<String>> {
    let mut left_out = Vec::new();
    for (tenant, name) in meitner_volume_folder::all_in(&from.join(VOLUMES_DIR))? {
        let path = Path::new(VOLUMES_DIR).join(tenant).join(name);
        let Err(error) = VolumeFolder::new(from.join(&path)).copy_to(&to.join(&path)) else { continue };
        // Half a volume must not pass for a whole one.
        let _ = VolumeFolder::new(to.join(&path)).remove_files();
        fs::remove_dir_all(to.join(&path))?;
        if from.join(&path).exists() {
            left_out.push(format!("{}: {error}", path.display()));
        }
    }
    Ok(left_out)
}

/// A backup under another name, so that one which is cut off cannot be taken for a whole one. Only its owner can read it.
pub struct Draft<'a> {
    folder: TempDir,
    target: &'a Path,
}

impl<'a> Draft<'a> {
    /// The path must be absolute.
    pub fn of(target: &'a Path) -> Result<Self, BackupError> {
        if target.exists() {
            return Err(BackupError::TargetExists(target.into()));
        }
        let parent = target.parent().unwrap_or(target);
        let folder = tempfile::Builder::new()
            .prefix(".meitner-backup-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .map_err(|error| BackupError::Draft(parent.into(), error))?;
        Ok(Self { folder, target })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn finish(self) -> Result<(), BackupError> {
        let renamed = sync(self.path()).and_then(|()| fs::rename(self.path(), self.target));
        let parent = self.target.parent().unwrap_or(self.target);
        renamed.and_then(|()| sync(parent)).map_err(|error| BackupError::Finish(self.target.into(), error))
    }
}

fn copy_everything(from: &Path, to: &Path) -> Result<(), Cause> {
    // An archive is stored before the object that names it, and pruned after. The first pass takes the time, so that
    // the second ends before an archive that the snapshot names can be pruned.
    copy_archives(from, to)?;
    copy_database(from, to, STORE_FILE)?;
    copy_archives(from, to)?;
    if from.join(LEDGER_FILE).exists() {
        copy_database(from, to, LEDGER_FILE)?;
    }
    Ok(copy_unless_gone(&from.join(OPERATOR_TOKEN_FILE), &to.join(OPERATOR_TOKEN_FILE))?)
}

fn copy_archives(from: &Path, to: &Path) -> io::Result<()> {
    for name in ARCHIVE_FOLDERS {
        copy_unless_gone(&from.join(name), &to.join(name))?;
    }
    Ok(())
}

fn copy_database(from: &Path, to: &Path, name: &str) -> Result<(), Cause> {
    let copy = to.join(name);
    snapshot(&from.join(name), &copy)?;
    Ok(sync(&copy)?)
}

/// A running server may delete anything meanwhile.
fn copy_unless_gone(from: &Path, to: &Path) -> io::Result<()> {
    match copy_new(from, to) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !from.exists() => Ok(()),
        outcome => outcome,
    }
}

/// Passes over what is there already, and what is still being written.
fn copy_new(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            if name != INCOMING {
                copy_unless_gone(&from.join(&name), &to.join(&name))?;
            }
        }
    } else if to.exists() {
        return Ok(());
    } else {
        fs::copy(from, to)?;
    }
    sync(to)
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
