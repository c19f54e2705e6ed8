use std::io;

use meitner_artifacts::{ArtifactError, RemovalError};
use meitner_custody::CustodyError;
use meitner_custody::installation::InstallationError;
use meitner_ledger::LedgerError;
use meitner_locks::LockError;
use meitner_store::{StoreError, WatchError};

pub type Result<T, E = PruneError> = std::result::Result<T, E>;

/// Why a pass, or its work on one tenant, broke off. It is logged, and the next pass tries again.
#[derive(Debug, thiserror::Error)]
pub enum PruneError {
    #[error(transparent)]
    Watch(#[from] WatchError),
    #[error(transparent)]
    Installation(#[from] InstallationError),
    #[error("cannot list the archives: {0}")]
    ListArchives(io::Error),
    #[error(transparent)]
    RemoveArchive(#[from] RemovalError),
    #[error(transparent)]
    Archives(#[from] ArtifactError),
    #[error(transparent)]
    Custody(#[from] CustodyError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Lock(#[from] LockError),
}
