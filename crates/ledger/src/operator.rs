//! What the operator has done, and whom it has barred.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Ledger, Result, sql};

/// The identity that maps to this namespace may not become a tenant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    pub namespace: String,
    pub barred_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub time: Timestamp,
    pub action: String,
    pub namespace: String,
    pub detail: String,
}

impl Ledger {
    /// Safe to repeat.
    pub async fn bar(&self, namespace: &str) -> Result<()> {
        let insert = "INSERT INTO bars VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(namespace, vec![sql!(insert, namespace, Timestamp::now().as_second())]).await
    }

    /// Says whether there was one.
    pub async fn lift_bar(&self, namespace: &str) -> Result<bool> {
        let delete = sql!("DELETE FROM bars WHERE namespace = $1 RETURNING namespace", namespace);
        let deleted = self.database.write(namespace, vec![delete]).await?;
        Ok(!deleted.is_empty())
    }

    pub async fn is_barred(&self, namespace: &str) -> Result<bool> {
        self.exists(sql!("SELECT barred_at FROM bars WHERE namespace = $1", namespace)).await
    }

    /// The latest first.
    pub async fn bars(&self) -> Result<Vec<Bar>> {
        let rows = self.database.read(sql!("SELECT namespace, barred_at FROM bars ORDER BY barred_at DESC")).await?;
        rows.all(|row| Ok(Bar { namespace: row.take("namespace")?, barred_at: row.seconds("barred_at")? }))
    }

    pub async fn add_action(&self, Action { time, action, namespace, detail }: Action) -> Result<()> {
        let insert = "INSERT INTO actions VALUES ((SELECT coalesce(max(ordinal), 0) + 1 FROM actions), $1, $2, $3, $4)";
        self.execute("actions", vec![sql!(insert, time.as_second(), action, namespace, detail)]).await
    }

    /// The latest first.
    pub async fn actions(&self, limit: u32) -> Result<Vec<Action>> {
        let latest = "SELECT taken_at, action, namespace, detail FROM actions ORDER BY ordinal DESC LIMIT $1";
        self.database.read(sql!(latest, limit)).await?.all(|row| {
            Ok(Action {
                time: row.seconds("taken_at")?,
                action: row.take("action")?,
                namespace: row.take("namespace")?,
                detail: row.take("detail")?,
            })
        })
    }
}
