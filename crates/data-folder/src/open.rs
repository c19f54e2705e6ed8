use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use meitner_store::Store;
use meitner_store::sqlite::Sqlite;
use meitner_wire::Key;

use crate::{ADMIN_ADDRESS_FILE, Cause, LEDGER_FILE, OPERATOR_TOKEN_FILE, STORE_FILE};

const DATABASES: [&str; 2] = [STORE_FILE, LEDGER_FILE];

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot open the data folder {}", .0.display())]
    Folder(PathBuf, #[source] io::Error),
    #[error("another server is using {}; stop it, or give another --data-dir", .0.display())]
    InUse(PathBuf),
    #[error("cannot lock {}", .0.display())]
    Lock(PathBuf, #[source] io::Error),
    #[error(
        "{} has {database}-wal, but {database} is missing or empty; put it back, or move {database}-wal away too",
        folder.display()
    )]
    LogWithoutDatabase { folder: PathBuf, database: &'static str },
    #[error("cannot open {}", .0.display())]
    Store(PathBuf, #[source] Cause),
    #[error("cannot write {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
}

/// A data folder that this process has locked. One server has it at a time.
pub struct DataFolder {
    pub path: PathBuf,
    lock: File,
    /// The databases that were not there when the folder was opened.
    new_databases: Vec<&'static str>,
}

impl DataFolder {
    pub fn open(path: PathBuf) -> Result<Self, OpenError> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        let lock = created.and_then(|()| create_private(&path.join("lock")));
        let lock = lock.map_err(|error| OpenError::Folder(path.clone(), error))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(OpenError::InUse(path)),
            Err(TryLockError::Error(error)) => return Err(OpenError::Lock(path, error)),
        }
        let is_absent = |name: &&str| !path.join(name).exists() && !path.join(format!("{name}-wal")).exists();
        let new_databases = DATABASES.into_iter().filter(is_absent).collect();
        Ok(Self { path, lock, new_databases })
    }

    /// The same for every run on this folder, and unlike that of any other folder on the host.
    pub fn name(&self) -> io::Result<String> {
        let lock = self.lock.metadata()?;
        Ok(format!("meitner-{:x}-{:x}", lock.dev(), lock.ino()))
    }

    pub fn store(&self) -> Result<Store, OpenError> {
        // SQLite would take a log without its database for a leftover and empty it. It may hold the latest changes.
        let has_content = |name: &str| self.path.join(name).metadata().is_ok_and(|file| file.len() > 0);
        for database in DATABASES {
            if !has_content(database) && has_content(&format!("{database}-wal")) {
                return Err(OpenError::LogWithoutDatabase { folder: self.path.clone(), database });
            }
        }
        let file = self.path.join(STORE_FILE);
        open_store(&file).map_err(|cause| OpenError::Store(file, cause))
    }

    /// After a refusal to start, so that the empty ones are not in the way of those that the operator puts back.
    pub fn remove_new_databases(&self) {
        for database in &self.new_databases {
            for suffix in ["", "-wal", "-shm"] {
                let _ = fs::remove_file(self.path.join(format!("{database}{suffix}")));
            }
        }
    }

    /// Leaves what `meitner tenant` needs to find this server, and gives the operator's token.
    pub fn open_to_operator(&self, admin: SocketAddr) -> Result<String, OpenError> {
        let address_file = self.path.join(ADMIN_ADDRESS_FILE);
        fs::write(&address_file, format!("{admin}\n")).map_err(|error| OpenError::Write(address_file, error))?;
        let token_file = self.path.join(OPERATOR_TOKEN_FILE);
        read_or_make_token(&token_file).map_err(|error| OpenError::Write(token_file, error))
    }
}

fn open_store(file: &Path) -> Result<Store, Cause> {
    create_private(file)?;
    Ok(Store::new(Sqlite::open(file)?))
}

fn read_or_make_token(file: &Path) -> io::Result<String> {
    create_private(file)?;
    let stored = fs::read_to_string(file)?;
    if !stored.trim().is_empty() {
        return Ok(stored.trim().into());
    }
    let token = Key::random()?.operator_token();
    fs::write(file, format!("{token}\n"))?;
    Ok(token)
}

/// Creates a file that only its owner can read, whatever the folder and the umask allow. One that exists is kept.
pub fn create_private(file: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(file)
}
