//! The ledger in one file, which one process has open.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use meitner_store::sqlite::{OpenError, close, connect, open_migrated};
use parking_lot::Mutex;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tokio::sync::{Semaphore, mpsc};

use super::{Database, Decide, Dialect, Held, Param, Rows, Statement, Value, schema};
use crate::dump::{self, Batcher, Piece, TABLES};
use crate::{LedgerError, Result};

/// Reads have connections of their own, so that checking a token does not wait for logs to reach the disk.
const READERS: u32 = 4;
/// Every write empties a reader's cache, so a large one only holds memory.
const READER_CACHE_KIB: i32 = 256;

pub struct Sqlite {
    path: PathBuf,
    writer: Arc<tokio::sync::Mutex<Connection>>,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    read_permits: Arc<Semaphore>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let writer = open_migrated(path, &schema::steps(Dialect::Sqlite))?;
        Ok(Self {
            path: path.into(),
            writer: Arc::new(writer.into()),
            idle_readers: Arc::default(),
            read_permits: Arc::new(Semaphore::new(READERS as usize)),
        })
    }
}

#[async_trait]
impl Database for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn read(&self, statement: Statement) -> Result<Rows> {
        let permit = self.read_permits.clone().acquire_owned().await.map_err(LedgerError::unavailable)?;
        let idle_readers = self.idle_readers.clone();
        let path = self.path.clone();
        blocking(move || {
            // The thread holds it, because the read goes on if its caller leaves.
            let _permit = permit;
            let idle = idle_readers.lock().pop();
            let reader = match idle {
                Some(reader) => reader,
                None => open_reader(&path)?,
            };
            let rows = run(&reader, &statement);
            idle_readers.lock().push(reader);
            Ok(rows?)
        })
        .await
    }

    /// There is one writer, so all writes run one after another whatever their key.
    async fn write(&self, _lock_key: &str, statements: Vec<Statement>) -> Result<Rows> {
        let mut writer = self.writer.clone().lock_owned().await;
        blocking(move || {
            let transaction = writer.transaction()?;
            let mut rows = Rows::default();
            for statement in &statements {
                rows = run(&transaction, statement)?;
            }
            transaction.commit()?;
            Ok(rows)
        })
        .await
    }

    async fn update(&self, _lock_key: &str, reads: Vec<Statement>, decide: Decide) -> Result<()> {
        let mut writer = self.writer.clone().lock_owned().await;
        blocking(move || {
            let transaction = writer.transaction()?;
            let found = reads.iter().map(|statement| run(&transaction, statement)).collect::<rusqlite::Result<_>>()?;
            for statement in decide(found)? {
                run(&transaction, &statement)?;
            }
            Ok(transaction.commit()?)
        })
        .await
    }

    async fn dump(&self, pieces: mpsc::Sender<Piece>) -> Result<()> {
        let path = self.path.clone();
        blocking(move || {
            let mut reader = open_reader(&path)?;
            let snapshot = reader.transaction()?;
            TABLES.into_iter().try_for_each(|table| dump_table(&snapshot, table, &pieces))
        })
        .await
    }

    async fn load(&self, mut pieces: mpsc::Receiver<Piece>) -> Result<()> {
        let mut writer = self.writer.clone().lock_owned().await;
        blocking(move || {
            let transaction = writer.transaction()?;
            while let Some(batch) = dump::batch_in(pieces.blocking_recv())? {
                let mut insert = transaction.prepare_cached(&batch.insert_statement()?)?;
                for row in batch.rows {
                    bind(&mut insert, &row.into_iter().map(Param::from).collect::<Vec<_>>())?;
                    insert.raw_execute()?;
                }
            }
            Ok(transaction.commit()?)
        })
        .await
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn try_lock(&self, _name: &str) -> Result<Option<Held>> {
        Ok(Some(Box::new(())))
    }

    async fn close(&self) -> Result<()> {
        // SQLite removes its log only when no other connection is open.
        let _all_permits = self.read_permits.acquire_many(READERS).await.map_err(LedgerError::unavailable)?;
        self.idle_readers.lock().clear();
        let writer = self.writer.clone().lock_owned().await;
        blocking(move || Ok(close(&writer)?)).await
    }
}

fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let reader = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    reader.pragma_update(None, "cache_size", -READER_CACHE_KIB)?;
    Ok(reader)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(LedgerError::unavailable)?
}

fn dump_table(snapshot: &Connection, table: &'static str, pieces: &mpsc::Sender<Piece>) -> Result<()> {
    let mut select = snapshot.prepare(&format!("SELECT * FROM {table}"))?;
    let mut batcher = Batcher::new(table, select.column_names());
    let mut rows = select.raw_query();
    while let Some(row) = rows.next()? {
        if let Some(full) = batcher.add(values(row)?) {
            pieces.blocking_send(full)?;
        }
    }
    Ok(pieces.blocking_send(batcher.take())?)
}

fn run(connection: &Connection, statement: &Statement) -> rusqlite::Result<Rows> {
    let mut prepared = connection.prepare_cached(statement.sql)?;
    bind(&mut prepared, &statement.params)?;
    let columns: Vec<String> = prepared.column_names().map(String::from).collect();
    let mut rows = Vec::new();
    let mut found = prepared.raw_query();
    while let Some(row) = found.next()? {
        rows.push(values(row)?);
    }
    Ok(Rows { columns, rows })
}

/// To SQLite, `$2` is a name and not a position: it numbers parameters in the order in which they first appear.
fn bind(prepared: &mut rusqlite::Statement<'_>, params: &[Param]) -> rusqlite::Result<()> {
    if params.len() != prepared.parameter_count() {
        return Err(rusqlite::Error::InvalidParameterCount(params.len(), prepared.parameter_count()));
    }
    for (number, param) in (1..).zip(params) {
        let name = format!("${number}");
        match param {
            Param::Integer(integer) => prepared.raw_bind_parameter(name.as_str(), integer)?,
            Param::Text(text) => prepared.raw_bind_parameter(name.as_str(), text)?,
            Param::Bytes(bytes) => prepared.raw_bind_parameter(name.as_str(), bytes)?,
            Param::TextSet(members) => {
                prepared.raw_bind_parameter(name.as_str(), serde_json::json!(members).to_string())?;
            }
        }
    }
    Ok(())
}

fn values(row: &rusqlite::Row<'_>) -> rusqlite::Result<Vec<Value>> {
    (0..row.as_ref().column_count()).map(|index| row.get_ref(index).map(value)).collect()
}

fn value(found: ValueRef<'_>) -> Value {
    match found {
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Bytes { bytes: bytes.into() },
        // The tables are strict, and have no column of real numbers.
        ValueRef::Null | ValueRef::Real(_) => Value::Null,
    }
}

impl From<rusqlite::Error> for LedgerError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Unusable(error.into()),
            _ => Self::Unavailable(error.into()),
        }
    }
}

impl From<OpenError> for LedgerError {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Sqlite(error) => error.into(),
            OpenError::TooNew { .. } | OpenError::Damaged(_) => Self::Unusable(error.into()),
        }
    }
}
