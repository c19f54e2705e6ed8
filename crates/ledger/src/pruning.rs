//! What pruning goes by: the archives whose last use was deleted, and since when other data is unaccounted for.

use jiff::Timestamp;
use serde::Deserialize;

use crate::database::Statement;
use crate::{Ledger, Result, sql};

/// Data whose object is missing, though no deletion of it was recorded.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SetAside {
    pub tenant: String,
    pub kind: String,
    pub name: String,
    #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
    pub since: Timestamp,
    /// Of archives.
    pub bytes: u64,
}

const SUBJECT: &str = "pruning";

impl Ledger {
    /// Records that nothing names these archives any more, because what did was deleted or changed.
    pub async fn release_archives(&self, tenant: &str, digests: &[String]) -> Result<()> {
        let insert = "INSERT INTO released_archives VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.0.write(SUBJECT, digests.iter().map(|digest| sql!(insert, tenant, digest)).collect()).await.map(drop)
    }

    /// Takes that back, for archives that are in use again or gone. Each is a tenant and a digest.
    pub async fn withdraw_releases(&self, archives: &[(String, String)]) -> Result<()> {
        let delete = "DELETE FROM released_archives WHERE tenant = $1 AND digest = $2";
        let statements = archives.iter().map(|(tenant, digest)| sql!(delete, tenant, digest));
        self.write_if_any(statements.collect()).await
    }

    pub async fn released_archives(&self) -> Result<Vec<(String, String)>> {
        self.0.read(sql!("SELECT tenant, digest FROM released_archives")).await?.parse()
    }

    /// The oldest first.
    pub async fn set_aside(&self) -> Result<Vec<SetAside>> {
        let all = "SELECT tenant, kind, name, since, bytes FROM set_aside ORDER BY since, tenant, kind, name";
        self.0.read(sql!(all)).await?.parse()
    }

    /// What is set aside already keeps its time.
    pub async fn update_set_aside(&self, added: &[SetAside], removed: &[SetAside]) -> Result<()> {
        let insert = "INSERT INTO set_aside VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        let delete = "DELETE FROM set_aside WHERE tenant = $1 AND kind = $2 AND name = $3";
        let added = added.iter().map(|it| sql!(insert, it.tenant, it.kind, it.name, it.since.as_second(), it.bytes));
        let removed = removed.iter().map(|it| sql!(delete, it.tenant, it.kind, it.name));
        self.write_if_any(added.chain(removed).collect()).await
    }

    /// Dates all that is set aside of a tenant back to the epoch.
    pub async fn discard_set_aside(&self, tenant: &str) -> Result<()> {
        self.0.write(SUBJECT, vec![sql!("UPDATE set_aside SET since = 0 WHERE tenant = $1", tenant)]).await.map(drop)
    }

    /// The time that the last pruning went by.
    pub async fn pruned_at(&self) -> Result<Option<Timestamp>> {
        let times = self.0.read(sql!("SELECT pruned_at FROM installation WHERE pruned_at IS NOT NULL")).await?;
        Ok(times.column()?.pop().map(crate::time))
    }

    pub async fn note_pruning(&self, time: Timestamp) -> Result<()> {
        self.0.write(SUBJECT, vec![sql!("UPDATE installation SET pruned_at = $1", time.as_second())]).await.map(drop)
    }

    async fn write_if_any(&self, statements: Vec<Statement>) -> Result<()> {
        if statements.is_empty() { Ok(()) } else { self.0.write(SUBJECT, statements).await.map(drop) }
    }
}
