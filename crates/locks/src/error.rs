use meitner_ledger::LedgerError;
use meitner_store::StoreError;

/// Why a lock that holds across consoles could not be taken.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error(transparent)]
    Acquire(LedgerError),
    /// The lock was free, but this console could not learn what its last holder had changed.
    #[error(transparent)]
    CatchUp(StoreError),
}

/// The caller's turn did not come in the time that it would wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Busy {
    #[error("another upload of this tenant is still under way; try again")]
    Upload,
    #[error("another download of this tenant is still under way; try again")]
    Sending,
    #[error("too many archives are being checked; try again")]
    Checks,
}
