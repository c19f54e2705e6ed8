use meitner_resources::Kind;
use meitner_resources::rules::Invalid;
use serde::{Deserialize, Serialize};

use crate::Id;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0} already exists")]
    Exists(Id),
    #[error("{0} does not exist")]
    NotFound(Id),
    #[error("{0} was changed by someone else meanwhile; try again")]
    Conflict(Id),
    /// A quota refused the write. The text is the backend's, and is meant for the writer.
    #[error("{0}")]
    OverQuota(String),
    /// The backend will never take this request. The text is meant for the writer.
    #[error("{0}")]
    Invalid(String),
    #[error("a stored object is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    /// Another attempt may succeed. A write may have taken effect.
    #[error("the store is unavailable: {0}")]
    Unavailable(#[source] Box<dyn std::error::Error + Send + Sync>),
}

/// The watch of one kind is broken, so a copy of that kind may be out of date. The backend keeps trying.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("cannot watch {plural}: {reason}")]
pub struct WatchError {
    plural: String,
    reason: String,
}

impl WatchError {
    pub fn new(kind: Kind, reason: impl ToString) -> Self {
        Self { plural: kind.plural.into(), reason: reason.to_string() }
    }
}

/// Why an Environment cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum EnvironmentError {
    #[error("Environment {name:.64?} does not exist")]
    Missing { name: String },
    #[error("Environment {name:?} is invalid: {cause}")]
    Invalid { name: String, cause: Invalid },
    #[error("image {image:.256?} is not a built-in runtime")]
    NotBuiltIn { image: String },
}

/// Why a pin stands for no version.
#[derive(Debug, thiserror::Error)]
pub enum PinError {
    #[error("function {function:?} has no version {name:.100?}")]
    NoVersion { function: String, name: String },
    #[error("function {function:?} has no alias {name:.100?}")]
    NoAlias { function: String, name: String },
}
