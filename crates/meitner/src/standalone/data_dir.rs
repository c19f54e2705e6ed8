use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use anyhow::{Context, bail};
use meitner_archives::Folder;
use meitner_store::Store;
use meitner_store::sqlite::Sqlite;

/// The folder of all that a standalone platform stores. One server has it at a time.
pub struct DataDir {
    pub path: PathBuf,
    lock: File,
}

/// Creates a file that only its owner can read, whatever the folder and the umask allow.
fn private_file(path: &PathBuf) -> std::io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}

impl DataDir {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let lock =
            DirBuilder::new().recursive(true).mode(0o700).create(&path).and_then(|()| private_file(&path.join("lock")));
        let lock = lock.with_context(|| format!("cannot open the data folder {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another server is using {}; stop it, or give another --data-dir", path.display())
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    /// The same for every run on this folder, and unlike that of any other folder on the host.
    pub fn name(&self) -> anyhow::Result<String> {
        let lock = self.lock.metadata()?;
        Ok(format!("meitner-{:x}-{:x}", lock.dev(), lock.ino()))
    }

    pub fn store(&self) -> anyhow::Result<Store> {
        let path = self.path.join("store.db");
        let open = || {
            private_file(&path)?;
            anyhow::Ok(Store::new(Sqlite::open(&path)?))
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    pub fn archives(&self) -> anyhow::Result<Folder> {
        Folder::open(self.path.join("archives")).context("cannot open the folder of archives")
    }
}
