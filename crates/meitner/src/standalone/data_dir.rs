use std::fs::{self, DirBuilder, File, TryLockError};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use anyhow::{Context, bail};
use meitner_store::Store;
use meitner_store::sqlite::Sqlite;
use meitner_wire::Key;

use crate::process::private_file;

pub const STORE: &str = "store.db";
pub const LEDGER: &str = meitner_console::LEDGER_FILE;
pub const OPERATOR_TOKEN: &str = "operator-token";
pub const ADMIN_ADDRESS: &str = "admin-address";

/// The folder of all that a standalone platform stores. One server has it at a time.
pub struct DataDir {
    pub path: PathBuf,
    lock: File,
    /// The databases that were not there when the folder was opened.
    absent: Vec<PathBuf>,
}

/// Without the operator's choice, the folder for a user's data.
pub fn locate(given: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let folder = given.or_else(|| user_folder("XDG_DATA_HOME", ".local/share"));
    Ok(std::path::absolute(folder.context("there is no home folder; give --data-dir")?)?)
}

pub fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(in_home)))?.join("meitner"))
}

impl DataDir {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let lock =
            DirBuilder::new().recursive(true).mode(0o700).create(&path).and_then(|()| private_file(&path.join("lock")));
        let lock = lock.with_context(|| format!("cannot open the data folder {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => {
                let is_absent =
                    |name: &&str| [name.to_string(), format!("{name}-wal")].iter().all(|it| !path.join(it).exists());
                let absent = [STORE, LEDGER].into_iter().filter(is_absent).map(|name| path.join(name)).collect();
                Ok(Self { path, lock, absent })
            }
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
        // SQLite would take the log for a leftover and empty it, and it may hold the latest changes.
        for name in [STORE, LEDGER] {
            let has_content = |name: &str| self.path.join(name).metadata().is_ok_and(|file| file.len() > 0);
            if !has_content(name) && has_content(&format!("{name}-wal")) {
                let folder = self.path.display();
                bail!(
                    "{folder} has {name}-wal, but {name} is missing or empty; put it back, or move {name}-wal away too"
                );
            }
        }
        let path = self.path.join(STORE);
        let open = || {
            private_file(&path)?;
            anyhow::Ok(Store::new(Sqlite::open(&path)?))
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    /// After a refusal to start, so that the empty ones are not in the way of those that the operator puts back.
    pub fn remove_new_databases(&self) {
        for file in &self.absent {
            for suffix in ["", "-wal", "-shm"] {
                let mut name = file.clone().into_os_string();
                name.push(suffix);
                let _ = fs::remove_file(name);
            }
        }
    }

    /// Leaves what `meitner tenant` needs to find this server, and gives the operator's token.
    pub fn open_to_operator(&self, admin: SocketAddr) -> anyhow::Result<String> {
        let (file, address) = (self.path.join(OPERATOR_TOKEN), self.path.join(ADMIN_ADDRESS));
        let open = || {
            fs::write(address, format!("{admin}\n"))?;
            private_file(&file)?;
            if fs::read(&file)?.trim_ascii().is_empty() {
                fs::write(&file, Key::random()?.operator_token() + "\n")?;
            }
            fs::read_to_string(&file)
        };
        Ok(open().with_context(|| format!("cannot write {}", file.display()))?.trim().into())
    }
}
