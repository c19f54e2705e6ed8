//! The ledger in PostgreSQL, which several consoles can share.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::{GenericClient, Hook, HookError, Manager, Object as Connection, Pool, PoolError};
use futures::TryStreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesOrdered;
use meitner_store::sqlite::OpenError;
use tokio::sync::mpsc;
use tokio_postgres::IsolationLevel;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Database, Decide, Dialect, Held, Param, Rows, Statement, Value, postgres_url, schema};
use crate::dump::{self, Batcher, Piece, TABLES};
use crate::{LedgerError, Result};

const CONNECTIONS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);
/// Waits for other transactions with the same key, and keeps later ones waiting until this one ends.
const LOCK_FOR_TRANSACTION: &str = "SELECT pg_advisory_xact_lock(1, hashtext($1))";
const TRY_LOCK: &str = "SELECT pg_try_advisory_lock(hashtextextended($1, 0))";
const UNLOCK: &str = "SELECT pg_advisory_unlock(hashtextextended($1, 0))";
/// By default the server would keep the locks of a console whose machine has vanished for two hours, and a statement
/// that was given up on would hold its connection for as long as it waits.
const SET_TIMEOUTS: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; \
    SET tcp_keepalives_count = 4; SET tcp_user_timeout = 30000; SET idle_in_transaction_session_timeout = 30000; \
    SET statement_timeout = 25000";
/// A dump goes as slowly as its reader or its sender.
const WAIT_FOR_DUMP: &str = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 300000";

pub struct Postgres {
    pool: Pool,
    /// Locks belong to a connection. One holds them all, so that holding many cannot use up the pool.
    lock_connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

impl Postgres {
    pub async fn open(url: &str, certificates: &str) -> Result<Self> {
        let set_timeouts = Hook::async_fn(|client, _| {
            Box::pin(async { client.batch_execute(SET_TIMEOUTS).await.map_err(HookError::Backend) })
        });
        let (mut config, tls) =
            postgres_url::parse(url, certificates).map_err(|error| LedgerError::Unusable(error.into()))?;
        config.connect_timeout(CONNECT_TIMEOUT).tcp_user_timeout(TIMEOUT).keepalives_idle(TIMEOUT);
        let manager = Manager::new(config, MakeRustlsConnect::new(tls));
        let pool = Pool::builder(manager).max_size(CONNECTIONS).post_create(set_timeouts).build();
        let pool = pool.map_err(|error| LedgerError::Unusable(error.into()))?;
        let database = Self { pool, lock_connection: Default::default() };

        let mut connection = with_timeout(database.connection()).await?;
        migrate(&mut connection).await?;
        Ok(database)
    }

    async fn connection(&self) -> Result<Connection> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error.into(),
            error => LedgerError::unavailable(error),
        })
    }

    async fn lock_connection(&self) -> Result<Arc<Connection>> {
        let mut kept = self.lock_connection.lock().await;
        let connection = match kept.take().filter(|connection| !connection.is_closed()) {
            Some(connection) => connection,
            None => Arc::new(with_timeout(self.connection()).await?),
        };
        *kept = Some(connection.clone());
        Ok(connection)
    }

    async fn transact(&self, lock_key: &str, statements: &[Statement]) -> Result<Rows> {
        let mut connection = self.connection().await?;
        let transaction = connection.transaction().await?;
        transaction.execute(LOCK_FOR_TRANSACTION, &[&lock_key]).await?;
        let last_rows = query_all(&transaction, statements).await?.pop();
        transaction.commit().await?;
        Ok(last_rows.unwrap_or_default())
    }
}

async fn query_all(client: &impl GenericClient, statements: &[Statement]) -> Result<Vec<Rows>> {
    let mut queries = Vec::with_capacity(statements.len());
    for statement in statements {
        let prepared = client.prepare_cached(statement.sql).await?;
        queries.push(query(client, prepared, &statement.params));
    }
    // Each is sent when it is first polled, so they go in order without waiting for each other.
    queries.into_iter().collect::<FuturesOrdered<_>>().try_collect().await
}

#[async_trait]
impl Database for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn read(&self, statement: Statement) -> Result<Rows> {
        with_timeout(async {
            let connection = self.connection().await?;
            let prepared = connection.prepare_cached(statement.sql).await?;
            query(&connection, prepared, &statement.params).await
        })
        .await
    }

    async fn write(&self, lock_key: &str, statements: Vec<Statement>) -> Result<Rows> {
        with_timeout(self.transact(lock_key, &statements)).await
    }

    async fn update(&self, lock_key: &str, reads: Vec<Statement>, decide: Decide) -> Result<()> {
        with_timeout(async {
            let mut connection = self.connection().await?;
            // Under a stricter level, which a server may have as its default, the reads would be from before the lock.
            let builder = connection.build_transaction().isolation_level(IsolationLevel::ReadCommitted);
            let transaction = builder.start().await?;
            transaction.execute(LOCK_FOR_TRANSACTION, &[&lock_key]).await?;
            let writes = decide(query_all(&transaction, &reads).await?)?;
            query_all(&transaction, &writes).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }

    async fn dump(&self, pieces: mpsc::Sender<Piece>) -> Result<()> {
        let mut connection = with_timeout(self.connection()).await?;
        let snapshot = connection.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await?;
        snapshot.batch_execute(WAIT_FOR_DUMP).await?;
        for table in TABLES {
            let select = snapshot.prepare(&format!("SELECT * FROM {table}")).await?;
            let mut batcher = Batcher::new(table, select.columns().iter().map(|column| column.name()));
            let mut rows = std::pin::pin!(snapshot.query_raw(&select, [0_i64; 0]).await?);
            while let Some(row) = rows.try_next().await? {
                if let Some(full) = batcher.add(values(&row)?) {
                    pieces.send(full).await?;
                }
            }
            pieces.send(batcher.take()).await?;
        }
        Ok(())
    }

    async fn load(&self, mut pieces: mpsc::Receiver<Piece>) -> Result<()> {
        let mut connection = with_timeout(self.connection()).await?;
        let transaction = connection.transaction().await?;
        transaction.batch_execute(WAIT_FOR_DUMP).await?;
        while let Some(batch) = dump::batch_in(pieces.recv().await)? {
            let insert = transaction.prepare_cached(&batch.insert_statement()?).await?;
            let typed = |row: Vec<Value>| row.into_iter().zip(insert.params()).map(as_param).collect::<Vec<_>>();
            let rows: Vec<_> = batch.rows.into_iter().map(typed).collect();
            try_join_all(rows.iter().map(|params| query(&transaction, insert.clone(), params))).await?;
        }
        Ok(transaction.commit().await?)
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn try_lock(&self, name: &str) -> Result<Option<Held>> {
        let connection = self.lock_connection().await?;
        // A task, so that a lock that is granted after its caller has left is still released.
        let attempt = tokio::spawn(AdvisoryLock::try_take(connection, name.to_owned()));
        let lock = with_timeout(async { attempt.await.map_err(LedgerError::unavailable)? }).await?;
        Ok(lock.map(|lock| Box::new(lock) as Held))
    }
}

struct AdvisoryLock {
    connection: Arc<Connection>,
    name: String,
}

impl AdvisoryLock {
    async fn try_take(connection: Arc<Connection>, name: String) -> Result<Option<Self>> {
        let is_granted: bool = connection.query_one(TRY_LOCK, &[&name]).await?.try_get(0)?;
        // It must not be made unless granted, because dropping it unlocks.
        Ok(if is_granted { Some(Self { connection, name }) } else { None })
    }
}

impl Drop for AdvisoryLock {
    fn drop(&mut self) {
        let connection = self.connection.clone();
        let name = std::mem::take(&mut self.name);
        // If this fails, the connection is gone, and the lock with it.
        tokio::spawn(async move { connection.execute(UNLOCK, &[&name]).await });
    }
}

/// Takes the steps that the database has not had. Its version is the number of rows in `schema_steps`.
async fn migrate(connection: &mut Connection) -> Result<()> {
    let steps = schema::steps(Dialect::Postgres);
    let transaction = connection.transaction().await?;
    transaction.batch_execute("SET LOCAL statement_timeout = 0").await?;
    transaction.execute(LOCK_FOR_TRANSACTION, &[&"schema"]).await?;
    transaction.batch_execute("CREATE TABLE IF NOT EXISTS schema_steps (taken_at TIMESTAMPTZ DEFAULT now())").await?;
    let version: i64 = transaction.query_one("SELECT count(*) FROM schema_steps", &[]).await?.try_get(0)?;
    let Some(pending) = steps.get(version as usize..) else {
        return Err(OpenError::TooNew { found: version as u32, known: steps.len() }.into());
    };
    for step in pending {
        transaction.batch_execute(step).await?;
        transaction.batch_execute("INSERT INTO schema_steps DEFAULT VALUES").await?;
    }
    Ok(transaction.commit().await?)
}

async fn query(client: &impl GenericClient, prepared: tokio_postgres::Statement, params: &[Param]) -> Result<Rows> {
    let params: Vec<_> = params.iter().map(as_sql).collect();
    let found = client.query(&prepared, &params).await?;
    Ok(Rows {
        columns: prepared.columns().iter().map(|column| column.name().into()).collect(),
        rows: found.iter().map(values).collect::<Result<_>>()?,
    })
}

fn as_sql(param: &Param) -> &(dyn ToSql + Sync) {
    match param {
        Param::Integer(integer) => integer,
        Param::Text(text) => text,
        Param::TextSet(members) => members,
        Param::Bytes(bytes) => bytes,
    }
}

fn as_param((value, column): (Value, &Type)) -> Param {
    match value {
        Value::Null if *column == Type::TEXT => Param::Text(None),
        value => value.into(),
    }
}

fn values(row: &tokio_postgres::Row) -> Result<Vec<Value>> {
    let mut values = Vec::with_capacity(row.len());
    for (index, column) in row.columns().iter().enumerate() {
        let value = match *column.type_() {
            Type::TEXT => row.try_get::<_, Option<String>>(index)?.map(Value::Text),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(|bytes| Value::Bytes { bytes }),
            _ => row.try_get::<_, Option<i64>>(index)?.map(Value::Integer),
        };
        values.push(value.unwrap_or(Value::Null));
    }
    Ok(values)
}

async fn with_timeout<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    match tokio::time::timeout(TIMEOUT, work).await {
        Ok(outcome) => outcome,
        Err(_) => Err(LedgerError::unavailable(format!("PostgreSQL did not answer within {TIMEOUT:?}"))),
    }
}

impl From<tokio_postgres::Error> for LedgerError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::unavailable(with_cause(&error))
    }
}

/// The client's own message leaves out the cause.
pub(super) fn with_cause(error: &tokio_postgres::Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
