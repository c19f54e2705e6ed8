use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use meitner_store::sqlite::{close, connect, open_migrated};
use parking_lot::Mutex;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, params_from_iter};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{Database, Held, Rows, Statement, schema};
use crate::{LedgerError, Result};

/// Reads have connections of their own, so that checking a token does not wait for logs to reach the disk.
const READERS: usize = 4;

pub struct Sqlite {
    path: PathBuf,
    writer: Arc<tokio::sync::Mutex<Connection>>,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reads: Arc<Semaphore>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let writer = open_migrated(path, &schema::STEPS).map_err(LedgerError::unavailable)?;
        Ok(Self {
            path: path.into(),
            writer: Arc::new(writer.into()),
            idle_readers: Arc::default(),
            reads: Arc::new(Semaphore::new(READERS)),
        })
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn read(&self, statement: Statement) -> Result<Rows> {
        let turn = self.reads.clone().acquire_owned().await.map_err(LedgerError::unavailable)?;
        let (idle, path) = (self.idle_readers.clone(), self.path.clone());
        blocking(move || {
            let found = idle.lock().pop();
            let reader = found.map_or_else(|| connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY), Ok)?;
            let rows = run(&reader, &statement);
            idle.lock().push(reader);
            drop(turn);
            rows
        })
        .await
    }

    async fn write(&self, _: &str, statements: Vec<Statement>) -> Result<Rows> {
        let mut writer = self.writer.clone().lock_owned().await;
        blocking(move || {
            let transaction = writer.transaction()?;
            let rows = statements.iter().try_fold(Rows::default(), |_, statement| run(&transaction, statement))?;
            transaction.commit().map(|()| rows)
        })
        .await
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn try_lock(&self, _: &str) -> Result<Option<Held>> {
        Ok(Some(Box::new(())))
    }

    async fn close(&self) -> Result<()> {
        // SQLite removes its log only when no other connection is open.
        let _no_reads = self.reads.acquire_many(READERS as u32).await.map_err(LedgerError::unavailable)?;
        self.idle_readers.lock().clear();
        let writer = self.writer.clone().lock_owned().await;
        blocking(move || close(&writer).map(|()| Rows::default())).await.map(drop)
    }
}

async fn blocking(work: impl FnOnce() -> rusqlite::Result<Rows> + Send + 'static) -> Result<Rows> {
    tokio::task::spawn_blocking(work).await.map_err(LedgerError::unavailable)?.map_err(LedgerError::unavailable)
}

fn run(connection: &Connection, Statement { sql, values }: &Statement) -> rusqlite::Result<Rows> {
    // SQLite would number `$2` by where it first stands.
    let mut statement = connection.prepare_cached(&sql.replace('$', "?"))?;
    let columns = statement.column_count();
    let values = values.iter().map(|value| match (value.as_str(), value.as_i64()) {
        (Some(text), _) => ValueRef::Text(text.as_bytes()),
        (_, Some(number)) => ValueRef::Integer(number),
        _ => ValueRef::Null,
    });
    let rows = statement.query_map(params_from_iter(values), |row| {
        (0..columns).map(|column| row.get_ref(column).map(value)).collect()
    })?;
    rows.collect::<rusqlite::Result<_>>().map(Rows)
}

fn value(found: ValueRef<'_>) -> Value {
    match found {
        ValueRef::Integer(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        _ => Value::Null,
    }
}
