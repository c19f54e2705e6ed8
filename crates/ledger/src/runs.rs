//! The runs of schedules.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::Row;
use crate::{Ledger, Result, sql};

/// How many runs of each schedule are kept.
pub const KEPT_RUNS: usize = 100;

const INTERRUPTED: &str = "the platform stopped before the result was known";

/// What triggers need of the ledger. Schedules are known by the UID of their trigger.
#[async_trait]
pub trait Runs: Send + Sync + 'static {
    /// Says whether the tick is the claimant's to fire: no other has claimed it, or a later one. Safe to repeat.
    async fn claim(&self, claim: TickClaim) -> Result<bool>;

    /// Says how a claimed tick went. An interruption gives way to a result, whichever is told first.
    async fn finish(&self, trigger: String, run: Run) -> Result<()>;

    /// The latest first.
    async fn runs(&self, trigger: String, limit: usize) -> Result<Vec<Run>>;

    /// Drops the runs of later ticks, so that those can be claimed. They were made while the clock was ahead.
    async fn rewind(&self, trigger: String, now: Timestamp) -> Result<()>;

    /// The UID that a Kafka trigger had before its tenant was first restored, or else its own.
    async fn first_uid(&self, trigger: QueueTrigger) -> Result<String>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueTrigger {
    pub tenant: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TickClaim {
    pub trigger: String,
    pub tick: Timestamp,
    /// Random, for each attempt to own a tick.
    pub claimant: u32,
}

/// With neither a status nor an error, it is still running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub tick: Timestamp,
    pub status: Option<u16>,
    pub error: Option<String>,
    pub duration_ms: Option<u32>,
}

impl Run {
    /// What a scheduler that takes over makes of it, if the last one left it running.
    pub fn interrupted(&self) -> Option<Self> {
        let is_running = self.status.is_none() && self.error.is_none();
        is_running.then(|| Self { error: Some(INTERRUPTED.into()), ..self.clone() })
    }

    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            tick: row.seconds("tick")?,
            status: row.take("status")?,
            error: row.take("error")?,
            duration_ms: row.take("duration_ms")?,
        })
    }
}

#[async_trait]
impl Runs for Ledger {
    async fn claim(&self, TickClaim { trigger, tick, claimant }: TickClaim) -> Result<bool> {
        let interrupt_earlier =
            "UPDATE runs SET error = $3 WHERE schedule = $1 AND tick < $2 AND status IS NULL AND error IS NULL";
        let insert = "INSERT INTO runs (schedule, tick, claimant) SELECT $1, $2, $3
            WHERE NOT EXISTS (SELECT 1 FROM runs WHERE schedule = $1 AND tick >= $2)";
        let drop_oldest = "DELETE FROM runs WHERE schedule = $1 AND tick <=
            (SELECT tick FROM runs WHERE schedule = $1 ORDER BY tick DESC LIMIT 1 OFFSET $2)";
        let select_latest = "SELECT tick, claimant FROM runs WHERE schedule = $1 ORDER BY tick DESC LIMIT 1";
        let tick = tick.as_second();
        let statements = vec![
            sql!(interrupt_earlier, trigger, tick, INTERRUPTED),
            sql!(insert, trigger, tick, claimant),
            sql!(drop_oldest, trigger, KEPT_RUNS),
            sql!(select_latest, trigger),
        ];
        let latest = self.database.write(&trigger, statements).await?;
        let is_this_claim =
            latest.optional(|row| Ok(row.take::<i64>("tick")? == tick && row.take::<u32>("claimant")? == claimant))?;
        Ok(is_this_claim.unwrap_or(false))
    }

    async fn finish(&self, trigger: String, Run { tick, status, error, duration_ms }: Run) -> Result<()> {
        // An interruption has no duration, which is how a result can replace it.
        let update = "UPDATE runs SET status = $3, error = $4, duration_ms = $5
            WHERE schedule = $1 AND tick = $2 AND duration_ms IS NULL";
        let update = sql!(update, trigger, tick.as_second(), status, error, duration_ms);
        self.execute(&trigger, vec![update]).await
    }

    async fn runs(&self, trigger: String, limit: usize) -> Result<Vec<Run>> {
        let latest =
            "SELECT tick, status, error, duration_ms FROM runs WHERE schedule = $1 ORDER BY tick DESC LIMIT $2";
        self.database.read(sql!(latest, trigger, limit.min(KEPT_RUNS))).await?.all(Run::read)
    }

    async fn rewind(&self, trigger: String, now: Timestamp) -> Result<()> {
        let delete = sql!("DELETE FROM runs WHERE schedule = $1 AND tick > $2", trigger, now.as_second());
        self.execute(&trigger, vec![delete]).await
    }

    async fn first_uid(&self, QueueTrigger { tenant, name, uid, .. }: QueueTrigger) -> Result<String> {
        match self.known_object(&tenant, "MessageQueueTrigger", &name).await? {
            Some(known) if known.uid == uid || known.is_restored() => Ok(known.first_uid().into()),
            // It is new, or only has the name of one that was deleted.
            _ => Ok(uid),
        }
    }
}
