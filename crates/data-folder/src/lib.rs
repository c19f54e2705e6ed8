//! The folder of all that a standalone server stores: where it is, what is in it, its lock, and its backup.
//!
//! It does not know what the databases and the archives hold, or how a server is put together.

mod backup;
mod open;

use std::io;
use std::path::PathBuf;

pub use backup::{BackupError, Draft, back_up};
pub use meitner_volume_folder::VOLUMES_DIR;
pub use open::{DataFolder, OpenError, create_private};

pub const STORE_FILE: &str = "store.db";
/// A console in a cluster has this file too, on its volume.
pub const LEDGER_FILE: &str = "ledger.db";
pub const OPERATOR_TOKEN_FILE: &str = "operator-token";
pub const ADMIN_ADDRESS_FILE: &str = "admin-address";
/// The variables of the service that `meitner install` sets up. Only root can read it.
pub const SERVICE_SETTINGS_FILE: &str = "/etc/meitner/environment";
pub const DATA_DIR_VARIABLE: &str = "MEITNER_DATA_DIR";

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum LocateError {
    #[error("there is no home folder; give --data-dir")]
    NoHome,
    #[error(transparent)]
    NotAbsolute(#[from] io::Error),
}

/// The folder that the operator has chosen, or else for root the service's, or else the one for this user's data.
pub fn locate(chosen: Option<PathBuf>) -> Result<PathBuf, LocateError> {
    let folder = chosen.or_else(of_service).or_else(|| user_folder("XDG_DATA_HOME", ".local/share"));
    Ok(std::path::absolute(folder.ok_or(LocateError::NoHome)?)?)
}

fn of_service() -> Option<PathBuf> {
    let settings = std::fs::read_to_string(SERVICE_SETTINGS_FILE).ok()?;
    let value = settings.lines().rev().find_map(|line| line.strip_prefix(DATA_DIR_VARIABLE)?.strip_prefix('='))?;
    Some(shlex::split(value)?.join(" ").into())
}

/// The usual folder for runtimes and their base packages, if this user has one.
pub fn user_cache() -> Option<PathBuf> {
    user_folder("XDG_CACHE_HOME", ".cache")
}

fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let base = match std::env::var_os(variable).map(PathBuf::from) {
        Some(named) if named.is_absolute() => named,
        _ => std::env::home_dir()?.join(in_home),
    };
    Some(base.join("meitner"))
}
