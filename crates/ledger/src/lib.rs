//! Records that are not objects: API tokens, sessions, the runs of schedules, queued calls, keys, logs, usage,
//! and who has done what. The console alone opens the ledger. Tenants are known by the UID of their namespace.
//!
//! This crate must not know about HTTP or the store's objects, nor decide when a record is written or dropped. Only
//! `database` knows how each engine is spoken to.

mod audit;
mod database;
pub mod dump;
mod error;
mod installation;
pub mod invocations;
pub mod keys;
pub mod logs;
mod objects;
mod operator;
mod pruning;
mod runs;
mod sessions;
mod subjects;
mod tenants;
mod tokens;
pub mod topics;
pub mod usage;

use std::path::Path;

pub use audit::{AuditEntry, KEPT_AUDIT_ENTRIES};
pub use database::Held;
use database::{Database, Postgres, Sqlite, Statement, sql};
pub use error::{LedgerError, Result};
pub use installation::Survey;
use jiff::Timestamp;
pub use objects::KnownObject;
pub use operator::{Action, Bar};
pub use pruning::SetAside;
pub use runs::{KEPT_RUNS, QueueTrigger, Run, Runs, TickClaim};
pub use sessions::Session;
pub use subjects::{Subject, Subjects};
pub use tenants::KnownTenant;
pub use tokens::{Grant, Maker, Token};

pub struct Ledger {
    database: Box<dyn Database>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
}

impl Ledger {
    pub fn sqlite(path: &Path) -> Result<Self> {
        Ok(Self { database: Box::new(Sqlite::open(path)?), clock: Box::new(Timestamp::now) })
    }

    /// `certificates`, in PEM, are trusted besides the system's.
    pub async fn postgres(url: &str, certificates: &str) -> Result<Self> {
        Ok(Self { database: Box::new(Postgres::open(url, certificates).await?), clock: Box::new(Timestamp::now) })
    }

    /// Replaces the wall clock, so that a test can pause it.
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// The time by which queued calls are due.
    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Whether other consoles can have it open too.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    /// Takes a lock unless another process has it. It does not exclude this process's own tasks, and it is lost with
    /// the connection to the database.
    pub async fn try_lock(&self, name: &str) -> Result<Option<Held>> {
        self.database.try_lock(name).await
    }

    /// For a clean stop: afterwards a ledger in a file is whole in that one file.
    pub async fn close(&self) -> Result<()> {
        self.database.close().await
    }

    /// A [`Database::write`] whose rows are of no interest.
    async fn execute(&self, lock_key: &str, statements: Vec<Statement>) -> Result<()> {
        self.database.write(lock_key, statements).await?;
        Ok(())
    }

    /// Whether a query finds any row.
    async fn exists(&self, query: Statement) -> Result<bool> {
        Ok(!self.database.read(query).await?.is_empty())
    }
}
