use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use meitner_store::sqlite::{OpenError, open_migrated};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{Claim, INTERRUPTED, KEPT_RUNS, Ledger, LedgerError, Result, Run, Runs, Token};

/// Times are Unix seconds. A released step never changes.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE tokens (
        id         TEXT NOT NULL,
        hash       TEXT NOT NULL UNIQUE,
        tenant     TEXT NOT NULL,
        namespace  TEXT NOT NULL,
        name       TEXT NOT NULL,
        created_at INTEGER NOT NULL,
        expires_at INTEGER,
        UNIQUE (tenant, id)
    ) STRICT;
    CREATE TABLE runs (
        schedule    TEXT NOT NULL,
        tick        INTEGER NOT NULL,
        claimant    INTEGER NOT NULL,
        status      INTEGER,
        error       TEXT,
        duration_ms INTEGER,
        PRIMARY KEY (schedule, tick)
    ) STRICT, WITHOUT ROWID;
"];

pub struct Sqlite(Arc<Mutex<Connection>>);

impl Sqlite {
    pub fn open(path: &Path) -> std::result::Result<Self, OpenError> {
        Ok(Self(Arc::new(Mutex::new(open_migrated(path, &MIGRATIONS)?))))
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&mut connection.lock())).await;
        done.map_err(|error| LedgerError(error.into()))?.map_err(|error| LedgerError(error.into()))
    }
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

fn token(row: &Row<'_>) -> rusqlite::Result<Token> {
    Ok(Token {
        id: row.get("id")?,
        hash: row.get("hash")?,
        tenant: row.get("tenant")?,
        namespace: row.get("namespace")?,
        name: row.get("name")?,
        created_at: time(row.get("created_at")?),
        expires_at: row.get::<_, Option<_>>("expires_at")?.map(time),
    })
}

#[async_trait]
impl Runs for Sqlite {
    async fn claim(&self, Claim { trigger, tick, claimant }: Claim) -> Result<bool> {
        self.with(move |connection| {
            let (transaction, tick) = (connection.transaction()?, tick.as_second());
            let sql = "SELECT tick, claimant FROM runs WHERE schedule = ?1 ORDER BY tick DESC LIMIT 1";
            let latest = transaction.query_row(sql, [&trigger], |row| <(i64, u32)>::try_from(row)).optional()?;
            if let Some(latest) = latest.filter(|&(latest, _)| latest >= tick) {
                return Ok(latest == (tick, claimant));
            }
            let sql = "UPDATE runs SET error = ?2 WHERE schedule = ?1 AND status IS NULL AND error IS NULL";
            transaction.execute(sql, [&trigger, INTERRUPTED])?;
            let sql = "INSERT INTO runs (schedule, tick, claimant) VALUES (?1, ?2, ?3)";
            transaction.execute(sql, params![trigger, tick, claimant])?;
            let sql = "DELETE FROM runs WHERE schedule = ?1 AND tick <=
                (SELECT tick FROM runs WHERE schedule = ?1 ORDER BY tick DESC LIMIT 1 OFFSET ?2)";
            transaction.execute(sql, params![trigger, KEPT_RUNS as u32])?;
            transaction.commit().map(|()| true)
        })
        .await
    }

    async fn finish(&self, trigger: String, Run { tick, status, error, duration_ms }: Run) -> Result<()> {
        let sql = "UPDATE runs SET status = ?3, error = ?4, duration_ms = ?5
            WHERE schedule = ?1 AND tick = ?2 AND duration_ms IS NULL";
        let tick = tick.as_second();
        self.with(move |connection| {
            connection.execute(sql, params![trigger, tick, status, error, duration_ms]).map(drop)
        })
        .await
    }

    async fn runs(&self, trigger: String, limit: usize) -> Result<Vec<Run>> {
        self.with(move |connection| {
            let sql =
                "SELECT tick, status, error, duration_ms FROM runs WHERE schedule = ?1 ORDER BY tick DESC LIMIT ?2";
            let run = |row: &Row<'_>| {
                Ok(Run { tick: time(row.get(0)?), status: row.get(1)?, error: row.get(2)?, duration_ms: row.get(3)? })
            };
            connection.prepare_cached(sql)?.query_map(params![trigger, limit.min(KEPT_RUNS) as u32], run)?.collect()
        })
        .await
    }
}

#[async_trait]
impl Ledger for Sqlite {
    async fn add_token(
        &self,
        Token { id, hash, tenant, namespace, name, created_at, expires_at }: Token,
    ) -> Result<()> {
        self.with(move |connection| {
            let values =
                (id, hash, tenant, namespace, name, created_at.as_second(), expires_at.map(Timestamp::as_second));
            connection.execute("INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", values).map(drop)
        })
        .await
    }

    async fn token(&self, hash: String) -> Result<Option<Token>> {
        let sql = "SELECT * FROM tokens WHERE hash = ?1";
        self.with(move |connection| connection.prepare_cached(sql)?.query_row([hash], token).optional()).await
    }

    async fn tokens(&self, tenant: String) -> Result<Vec<Token>> {
        let sql = "SELECT * FROM tokens WHERE tenant = ?1 ORDER BY rowid";
        self.with(move |connection| connection.prepare_cached(sql)?.query_map([tenant], token)?.collect()).await
    }

    async fn revoke_token(&self, tenant: String, id: String) -> Result<bool> {
        let sql = "DELETE FROM tokens WHERE tenant = ?1 AND id = ?2";
        self.with(move |connection| Ok(connection.execute(sql, [tenant, id])? > 0)).await
    }

    async fn owners(&self) -> Result<Vec<String>> {
        let sql = "SELECT tenant FROM tokens UNION SELECT schedule FROM runs";
        self.with(move |connection| connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()).await
    }

    async fn forget(&self, owner: String) -> Result<()> {
        self.with(move |connection| {
            connection.execute("DELETE FROM tokens WHERE tenant = ?1", [&owner])?;
            connection.execute("DELETE FROM runs WHERE schedule = ?1", [&owner]).map(drop)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tick_has_one_owner_and_only_the_latest_runs_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Sqlite::open(&folder.path().join("ledger.db")).unwrap();
        let claim = async |second, claimant| {
            ledger.claim(Claim { trigger: "a".into(), tick: time(second), claimant }).await.unwrap()
        };
        assert_eq!(
            [claim(2, 7).await, claim(2, 7).await, claim(2, 8).await, claim(1, 7).await],
            [true, true, false, false]
        );
        for second in 3..200 {
            assert!(claim(second, 8).await);
        }
        let runs = ledger.runs("a".into(), usize::MAX).await.unwrap();
        assert_eq!((runs.len(), runs[0].tick), (KEPT_RUNS, time(199)));
        assert_eq!([runs[0].error.as_deref(), runs[1].error.as_deref()], [None, Some(INTERRUPTED)]);

        let (cut, done) =
            (runs[0].interrupted().unwrap(), Run { status: Some(200), duration_ms: Some(1), ..runs[0].clone() });
        for (told, kept) in [(&cut, &cut), (&done, &done), (&cut, &done)] {
            ledger.finish("a".into(), told.clone()).await.unwrap();
            assert_eq!(&ledger.runs("a".into(), 1).await.unwrap()[0], kept);
        }

        assert_eq!(ledger.owners().await.unwrap(), ["a"]);
        ledger.forget("a".into()).await.unwrap();
        assert_eq!(ledger.owners().await.unwrap(), [""; 0]);
    }
}
