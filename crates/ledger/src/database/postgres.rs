use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::{GenericClient, Hook, HookError, Manager, Object, Pool};
use futures::future::try_join_all;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Database, Held, Rows, Statement, schema};
use crate::{LedgerError, Result};

const CONNECTIONS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(1, hashtext($1))";
/// By default the server would keep the locks of a console whose machine has vanished for two hours, and a statement
/// that was given up on would hold its connection for as long as it waits.
const LIMITS: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; \
    SET tcp_user_timeout = 30000; SET idle_in_transaction_session_timeout = 30000; SET statement_timeout = 25000";

type Outcome<T> = std::result::Result<T, tokio_postgres::Error>;

pub struct Postgres {
    pool: Pool,
    /// Locks belong to a connection. One holds them all, so that holding many cannot use up the pool.
    locker: tokio::sync::Mutex<Option<Arc<Object>>>,
}

impl Postgres {
    pub async fn open(url: &str, certificates: &str) -> Result<Self> {
        // Every connection with TLS is verified in full, and the client knows that only as `require`.
        let url = url.trim().replace("sslmode=verify-full", "sslmode=require");
        let mut config: Config = url.parse().map_err(explained)?;
        config.connect_timeout(CONNECT_TIMEOUT).tcp_user_timeout(TIMEOUT).keepalives_idle(TIMEOUT);
        let limit = Hook::async_fn(|client, _| {
            Box::pin(async { client.batch_execute(LIMITS).await.map_err(HookError::Backend) })
        });
        let pool = Pool::builder(Manager::new(config, tls(certificates)?)).max_size(CONNECTIONS).post_create(limit);
        let database = Self { pool: pool.build().map_err(LedgerError::unavailable)?, locker: Default::default() };
        let found = migrate(&mut in_time(database.connection()).await?).await.map_err(explained)?;
        let known = schema::STEPS.len();
        if found > known {
            return Err(LedgerError::unavailable(meitner_store::sqlite::OpenError::TooNew {
                found: found as u32,
                known,
            }));
        }
        Ok(database)
    }

    async fn connection(&self) -> Result<Object> {
        self.pool.get().await.map_err(|error| match error {
            deadpool_postgres::PoolError::Backend(error) => explained(error),
            error => LedgerError::unavailable(error),
        })
    }
}

#[async_trait]
impl Database for Postgres {
    async fn read(&self, statement: Statement) -> Result<Rows> {
        in_time(async { run(&self.connection().await?, &statement).await.map_err(explained) }).await
    }

    async fn write(&self, subject: &str, statements: Vec<Statement>) -> Result<Rows> {
        let transact = async |mut connection: Object| {
            let transaction = connection.transaction().await?;
            transaction.execute(TAKE_TURN, &[&subject]).await?;
            let mut prepared = Vec::with_capacity(statements.len());
            for statement in &statements {
                prepared.push(transaction.prepare_cached(statement.sql).await?);
            }
            // Each is sent when it is first polled, so they go in order without waiting for each other.
            let queries = prepared.iter().zip(&statements).map(|(it, all)| query(&transaction, it, &all.values));
            let rows = try_join_all(Vec::from_iter(queries)).await?.pop();
            transaction.commit().await.map(|()| rows.unwrap_or_default())
        };
        in_time(async { transact(self.connection().await?).await.map_err(explained) }).await
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn try_lock(&self, name: &str) -> Result<Option<Held>> {
        let connection = {
            let mut locker = self.locker.lock().await;
            match locker.take().filter(|connection| !connection.is_closed()) {
                Some(connection) => locker.insert(connection).clone(),
                None => locker.insert(Arc::new(in_time(self.connection()).await?)).clone(),
            }
        };
        let name = name.to_owned();
        // A task, so that a lock that is granted after its caller has left is still let go.
        let attempt = tokio::spawn(async move {
            let granted =
                connection.query_one("SELECT pg_try_advisory_lock(hashtextextended($1, 0))", &[&name]).await?;
            Ok(granted.try_get::<_, bool>(0)?.then(|| Box::new(Lock { connection, name }) as Held))
        });
        in_time(async { attempt.await.map_err(LedgerError::unavailable)?.map_err(explained) }).await
    }
}

struct Lock {
    connection: Arc<Object>,
    name: String,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let (connection, name) = (self.connection.clone(), std::mem::take(&mut self.name));
        // If this fails, the connection is gone, and the lock with it.
        tokio::spawn(async move {
            connection.execute("SELECT pg_advisory_unlock(hashtextextended($1, 0))", &[&name]).await
        });
    }
}

fn tls(certificates: &str) -> Result<MakeRustlsConnect> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(certificates.as_bytes()).flatten());
    #[expect(deprecated, reason = "the rest of the platform uses it, and one TLS stack is enough")]
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().map_err(LedgerError::unavailable)?;
    Ok(MakeRustlsConnect::new(config.with_root_certificates(roots).with_no_client_auth()))
}

/// Gives the version that it found.
async fn migrate(connection: &mut Object) -> Outcome<usize> {
    let transaction = connection.transaction().await?;
    transaction.batch_execute("SET LOCAL statement_timeout = 0").await?;
    transaction.execute(TAKE_TURN, &[&"schema"]).await?;
    transaction.batch_execute("CREATE TABLE IF NOT EXISTS schema_steps (taken_at TIMESTAMPTZ DEFAULT now())").await?;
    let found = transaction.query_one("SELECT count(*) FROM schema_steps", &[]).await?.try_get::<_, i64>(0)? as usize;
    for step in schema::STEPS.iter().skip(found) {
        transaction.batch_execute(&schema::for_postgres(step)).await?;
        transaction.batch_execute("INSERT INTO schema_steps DEFAULT VALUES").await?;
    }
    transaction.commit().await.map(|()| found)
}

async fn run(connection: &Object, statement: &Statement) -> Outcome<Rows> {
    query(connection, &connection.prepare_cached(statement.sql).await?, &statement.values).await
}

async fn query(client: &impl GenericClient, statement: &tokio_postgres::Statement, values: &[Value]) -> Outcome<Rows> {
    let typed = values.iter().zip(statement.params()).map(|(value, kind)| -> Box<dyn ToSql + Send + Sync> {
        if *kind == Type::TEXT { Box::new(value.as_str()) } else { Box::new(value.as_i64()) }
    });
    let typed = Vec::from_iter(typed);
    let typed = Vec::from_iter(typed.iter().map(|value| value.as_ref() as &(dyn ToSql + Sync)));
    client.query(statement, &typed).await?.iter().map(row).collect::<Outcome<_>>().map(Rows)
}

fn row(row: &Row) -> Outcome<Vec<Value>> {
    let value = |(index, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::TEXT => row.try_get::<_, Option<String>>(index).map(Value::from),
        _ => row.try_get::<_, Option<i64>>(index).map(Value::from),
    };
    row.columns().iter().enumerate().map(value).collect()
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| LedgerError::unavailable(format!("PostgreSQL did not answer within {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, work).await.map_err(late)?
}

/// The client's own message leaves out the cause.
fn explained(error: tokio_postgres::Error) -> LedgerError {
    LedgerError::unavailable(error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")))
}
