use serde::{Deserialize, Serialize};

/// Why a tenant's archive was not stored or fetched. Each text is meant for that tenant, and may cross to another
/// process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum ArchiveError {
    /// The tenant cannot have this archive, and asking again will not change that.
    #[error("{0}")]
    NotFound(String),
    /// There is no room for it until something is deleted.
    #[error("{0}")]
    QuotaExceeded(String),
    /// Another attempt may succeed.
    #[error("{0}")]
    Unavailable(String),
}

impl ArchiveError {
    pub fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}
