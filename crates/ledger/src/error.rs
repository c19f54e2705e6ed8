use std::error::Error;

pub type Result<T> = std::result::Result<T, LedgerError>;

type Cause = Box<dyn Error + Send + Sync>;

/// The variants tell a caller whether to try again. To a client they are all the same outage.
#[derive(Debug, thiserror::Error)]
#[error("the ledger is unavailable: {}", self.cause())]
pub enum LedgerError {
    /// The database failed or did not answer. Another attempt may succeed, and a write may have taken effect.
    Unavailable(Cause),
    /// The settings are wrong, or the database is damaged or from a newer release. Only the operator can mend that.
    Unusable(Cause),
    /// A stored record cannot be read as what it should be. Another attempt would find the same.
    Malformed(Cause),
}

impl LedgerError {
    pub fn unavailable(cause: impl Into<Cause>) -> Self {
        Self::Unavailable(cause.into())
    }

    /// For a message that names the ledger in its own way.
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        match self {
            Self::Unavailable(cause) | Self::Unusable(cause) | Self::Malformed(cause) => cause.as_ref(),
        }
    }
}
