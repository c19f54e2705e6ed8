//! What the operator has done, and whom it has barred.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Ledger, Result, sql, time};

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
        self.0.write(namespace, vec![sql!(insert, namespace, Timestamp::now().as_second())]).await.map(drop)
    }

    /// Says whether there was one.
    pub async fn lift_bar(&self, namespace: &str) -> Result<bool> {
        let delete = sql!("DELETE FROM bars WHERE namespace = $1 RETURNING namespace", namespace);
        Ok(!self.0.write(namespace, vec![delete]).await?.is_empty())
    }

    pub async fn is_barred(&self, namespace: &str) -> Result<bool> {
        Ok(!self.0.read(sql!("SELECT barred_at FROM bars WHERE namespace = $1", namespace)).await?.is_empty())
    }

    /// The latest first.
    pub async fn bars(&self) -> Result<Vec<Bar>> {
        let rows = self.0.read(sql!("SELECT namespace, barred_at FROM bars ORDER BY barred_at DESC")).await?.parse()?;
        Ok(rows.into_iter().map(|(namespace, at)| Bar { namespace, barred_at: time(at) }).collect())
    }

    pub async fn add_action(&self, Action { time, action, namespace, detail }: Action) -> Result<()> {
        let insert = "INSERT INTO actions VALUES ((SELECT coalesce(max(ordinal), 0) + 1 FROM actions), $1, $2, $3, $4)";
        self.0.write("actions", vec![sql!(insert, time.as_second(), action, namespace, detail)]).await.map(drop)
    }

    /// The latest first.
    pub async fn actions(&self, limit: u32) -> Result<Vec<Action>> {
        let latest =
            sql!("SELECT taken_at, action, namespace, detail FROM actions ORDER BY ordinal DESC LIMIT $1", limit);
        let rows = self.0.read(latest).await?.parse()?.into_iter();
        Ok(rows.map(|(at, action, namespace, detail)| Action { time: time(at), action, namespace, detail }).collect())
    }
}
