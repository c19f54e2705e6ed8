//! What pruning goes by: the archives whose last use was deleted, and since when other data is unaccounted for.

use jiff::Timestamp;

use crate::database::Statement;
use crate::{Ledger, Result, sql};

/// Data whose object is missing, though no deletion of it was recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct SetAside {
    pub tenant: String,
    pub kind: String,
    pub name: String,
    pub since: Timestamp,
    /// Of archives.
    pub bytes: u64,
}

const LOCK_KEY: &str = "pruning";

impl Ledger {
    /// Records that nothing names these archives any more, because what did was deleted or changed.
    pub async fn release_archives(&self, tenant: &str, digests: &[String]) -> Result<()> {
        let insert = "INSERT INTO released_archives VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let statements = digests.iter().map(|digest| sql!(insert, tenant, digest)).collect();
        self.execute(LOCK_KEY, statements).await
    }

    /// Takes that back, for archives that are in use again or gone. Each is a tenant and a digest.
    pub async fn withdraw_releases(&self, archives: &[(String, String)]) -> Result<()> {
        let delete = "DELETE FROM released_archives WHERE tenant = $1 AND digest = $2";
        let statements = archives.iter().map(|(tenant, digest)| sql!(delete, tenant, digest)).collect();
        self.execute_if_any(statements).await
    }

    /// Each is a tenant and a digest.
    pub async fn released_archives(&self) -> Result<Vec<(String, String)>> {
        let rows = self.database.read(sql!("SELECT tenant, digest FROM released_archives")).await?;
        rows.all(|row| Ok((row.take("tenant")?, row.take("digest")?)))
    }

    /// The oldest first.
    pub async fn set_aside(&self) -> Result<Vec<SetAside>> {
        let all = "SELECT tenant, kind, name, since, bytes FROM set_aside ORDER BY since, tenant, kind, name";
        self.database.read(sql!(all)).await?.all(|row| {
            Ok(SetAside {
                tenant: row.take("tenant")?,
                kind: row.take("kind")?,
                name: row.take("name")?,
                since: row.seconds("since")?,
                bytes: row.take("bytes")?,
            })
        })
    }

    /// What is set aside already keeps its time.
    pub async fn update_set_aside(&self, added: &[SetAside], removed: &[SetAside]) -> Result<()> {
        let insert = "INSERT INTO set_aside VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        let delete = "DELETE FROM set_aside WHERE tenant = $1 AND kind = $2 AND name = $3";
        let mut statements = Vec::new();
        for SetAside { tenant, kind, name, since, bytes } in added {
            statements.push(sql!(insert, tenant, kind, name, since.as_second(), bytes));
        }
        for SetAside { tenant, kind, name, .. } in removed {
            statements.push(sql!(delete, tenant, kind, name));
        }
        self.execute_if_any(statements).await
    }

    /// Dates all that is set aside of a tenant back to the epoch, so that the next pruning deletes it.
    pub async fn discard_set_aside(&self, tenant: &str) -> Result<()> {
        self.execute(LOCK_KEY, vec![sql!("UPDATE set_aside SET since = 0 WHERE tenant = $1", tenant)]).await
    }

    /// The time that the last pruning went by.
    pub async fn pruned_at(&self) -> Result<Option<Timestamp>> {
        let select = sql!("SELECT pruned_at FROM installation WHERE pruned_at IS NOT NULL");
        self.database.read(select).await?.optional(|row| row.seconds("pruned_at"))
    }

    pub async fn note_pruning(&self, time: Timestamp) -> Result<()> {
        self.execute(LOCK_KEY, vec![sql!("UPDATE installation SET pruned_at = $1", time.as_second())]).await
    }

    async fn execute_if_any(&self, statements: Vec<Statement>) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        self.execute(LOCK_KEY, statements).await
    }
}
