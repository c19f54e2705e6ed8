//! The seam: somewhere to run SQL.

mod postgres;
mod schema;
mod sqlite;

use async_trait::async_trait;
pub use postgres::Postgres;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use sqlite::Sqlite;

use crate::{LedgerError, Result};

#[async_trait]
pub trait Database: Send + Sync + 'static {
    async fn read(&self, statement: Statement) -> Result<Rows>;

    /// Runs all of the statements or none, and gives the rows of the last. Writes of the same `subject` take turns.
    async fn write(&self, subject: &str, statements: Vec<Statement>) -> Result<Rows>;

    fn is_shared(&self) -> bool;

    async fn try_lock(&self, name: &str) -> Result<Option<Held>>;

    /// Leaves all that was written in the database's main file, and takes no more writes.
    async fn close(&self) -> Result<()> {
        Ok(())
    }
}

/// A lock, until it is dropped.
pub type Held = Box<dyn Send + Sync>;

/// Values are whole numbers, texts or null, and stand in `sql` as `$1`, `$2` and so on.
pub struct Statement {
    sql: &'static str,
    values: Vec<Value>,
}

impl Statement {
    pub fn new(sql: &'static str, mut values: Vec<Value>) -> Self {
        for value in &mut values {
            // PostgreSQL's texts cannot hold it.
            if let Some(text) = value.as_str().filter(|text| text.contains('\0')) {
                *value = text.replace('\0', "\u{FFFD}").into();
            }
        }
        Self { sql, values }
    }
}

macro_rules! sql {
    ($sql:expr $(, $value:expr)* $(,)?) => {
        $crate::database::Statement::new($sql, vec![$(serde_json::json!($value)),*])
    };
}
pub(crate) use sql;

#[derive(Default)]
pub struct Rows(Vec<Vec<Value>>);

impl Rows {
    /// `T` is a tuple, or a struct with its fields in the order of the columns.
    pub fn parse<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.0.into_iter().map(|row| serde_json::from_value(row.into()).map_err(LedgerError::unavailable)).collect()
    }

    /// The values of rows that have one column.
    pub fn column<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        Ok(self.parse()?.into_iter().map(|(value,)| value).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
