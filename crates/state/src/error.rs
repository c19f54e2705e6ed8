use meitner_ledger::LedgerError;
use meitner_resources::quantity::Size;
use meitner_resources::rules::Invalid;

use crate::operation::{MAX_GETS, MAX_KEY_BYTES, MAX_KEYSPACES, MAX_OPERATIONS};

/// After any but the last, nothing has been changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StateError {
    #[error("a key must be 1 to {MAX_KEY_BYTES} bytes of text, and not . or ..")]
    BadKey,
    #[error("a transaction must have 1 to {MAX_OPERATIONS} operations, and at most {MAX_GETS} that get a value")]
    BadTransaction,
    #[error("{0}")]
    Invalid(String),
    #[error("the key {key:.200?} has the version {found}, and not {expected}; 0 stands for a key that is absent")]
    VersionConflict { key: String, expected: u64, found: u64 },
    #[error("the key {0:.200?} holds no whole number, or the sum would not fit in 64 bits")]
    NotANumber(String),
    #[error("the value of {key:.200?} is over the limit of {}", Size(*.limit))]
    ValueTooLarge { key: String, limit: u64 },
    #[error("the keyspace has the {0} keys that its function's maxKeys allows")]
    TooManyKeys(u64),
    #[error("the tenant has over {MAX_KEYSPACES} keyspaces; clear those that no function uses")]
    TooManyKeyspaces,
    #[error("the tenant's keys and values would pass its quota of {}", Size(*.0))]
    OverQuota(u64),
    /// A write may have been made all the same. The text is for the operator.
    #[error("{0}")]
    Unavailable(String),
}

impl From<LedgerError> for StateError {
    fn from(error: LedgerError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<Invalid> for StateError {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid.to_string())
    }
}
