//! The seam: somewhere to run SQL.
//!
//! Nearly every statement is written once, in SQL that both engines take as it is. Where they differ, the code asks
//! for the [`Dialect`] and spells out both.

mod postgres;
mod postgres_url;
mod rows;
mod schema;
mod sqlite;
mod statement;

use async_trait::async_trait;
pub use postgres::Postgres;
pub use rows::{FromValue, Row, Rows, Value};
pub use schema::VERSION;
pub use sqlite::Sqlite;
pub(crate) use statement::sql;
pub use statement::{Param, Statement, ToParam};
use tokio::sync::mpsc;

use crate::Result;
use crate::dump::Piece;

#[derive(Clone, Copy, Debug)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

#[async_trait]
pub trait Database: Send + Sync + 'static {
    fn dialect(&self) -> Dialect;

    async fn read(&self, statement: Statement) -> Result<Rows>;

    /// Runs all of the statements or none, and gives the rows of the last. Writes with the same `lock_key` run one
    /// after another, whichever process makes them.
    async fn write(&self, lock_key: &str, statements: Vec<Statement>) -> Result<Rows>;

    /// A [`Self::write`] of the statements that `decide` makes from the rows of each of `reads`. No other write with
    /// the same `lock_key` comes between.
    async fn update(&self, lock_key: &str, reads: Vec<Statement>, decide: Decide) -> Result<()>;

    /// Sends the rows of every table, as they are at one moment.
    async fn dump(&self, pieces: mpsc::Sender<Piece>) -> Result<()>;

    /// Adds all the rows that come before [`Piece::End`], or none. Those whose keys are taken are passed over.
    async fn load(&self, pieces: mpsc::Receiver<Piece>) -> Result<()>;

    /// Whether other processes can have it open too.
    fn is_shared(&self) -> bool;

    /// `None` if another process has the lock.
    async fn try_lock(&self, name: &str) -> Result<Option<Held>>;

    /// Leaves all that was written in the database's main file, and takes no more writes.
    async fn close(&self) -> Result<()> {
        Ok(())
    }
}

pub type Decide = Box<dyn FnOnce(Vec<Rows>) -> Result<Vec<Statement>> + Send>;

/// A lock, until it is dropped.
pub type Held = Box<dyn Send + Sync>;
