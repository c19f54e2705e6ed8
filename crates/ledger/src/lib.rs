//! Records that are not objects: API tokens, and the runs of schedules. The console alone opens the ledger.

mod sqlite;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use sqlite::Sqlite;

/// How many runs of each schedule are kept.
pub const KEPT_RUNS: usize = 100;

const INTERRUPTED: &str = "the platform stopped before the result was known";

pub type Result<T> = std::result::Result<T, LedgerError>;

#[derive(Debug, thiserror::Error)]
#[error("the ledger is unavailable: {0}")]
pub struct LedgerError(pub Box<dyn std::error::Error + Send + Sync>);

/// What a scheduler needs of the ledger. Schedules are known by the UID of their trigger.
#[async_trait]
pub trait Runs: Send + Sync + 'static {
    /// Says whether the tick is the claimant's to fire: no other has claimed it, or a later one. Safe to repeat.
    async fn claim(&self, claim: Claim) -> Result<bool>;

    /// Says how a claimed tick went. An interruption gives way to a result, whichever is told first.
    async fn finish(&self, trigger: String, run: Run) -> Result<()>;

    /// The latest first.
    async fn runs(&self, trigger: String, limit: usize) -> Result<Vec<Run>>;
}

/// The seam. Tenants are known by the UID of their namespace.
#[async_trait]
pub trait Ledger: Runs {
    async fn add_token(&self, token: Token) -> Result<()>;

    async fn token(&self, hash: String) -> Result<Option<Token>>;

    /// The oldest first.
    async fn tokens(&self, tenant: String) -> Result<Vec<Token>>;

    /// Says whether the tenant had it.
    async fn revoke_token(&self, tenant: String, id: String) -> Result<bool>;

    /// The UIDs of the tenants and triggers that have records.
    async fn owners(&self) -> Result<Vec<String>>;

    /// Drops the records of a tenant or trigger that is gone.
    async fn forget(&self, owner: String) -> Result<()>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub trigger: String,
    pub tick: Timestamp,
    /// Random, for each attempt to own a tick.
    pub claimant: u32,
}

/// With neither a status nor an error, it is still running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub tick: Timestamp,
    pub status: Option<u16>,
    pub error: Option<String>,
    pub duration_ms: Option<u32>,
}

impl Run {
    /// What a scheduler that takes over makes of it, if the last one left it running.
    pub fn interrupted(&self) -> Option<Self> {
        (self.status.is_none() && self.error.is_none())
            .then(|| Self { error: Some(INTERRUPTED.into()), ..self.clone() })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub id: String,
    /// The SHA-256 of the token, which is itself kept nowhere.
    pub hash: String,
    pub tenant: String,
    pub namespace: String,
    pub name: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}
