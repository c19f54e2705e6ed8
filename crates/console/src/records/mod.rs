//! Logs and usage in the ledger: storing them, reading them, and letting them expire.

mod billing;
pub(crate) mod logs;
mod receipts;
pub(crate) mod usage;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use billing::Billing;
use jiff::Timestamp;
pub use logs::Followers;
use meitner_ledger::LedgerError;
use meitner_ledger::invocations::State;
use meitner_ledger::logs::Addition;
use meitner_records::{Pages, Sink};
use meitner_telemetry::METRICS;
use meitner_wire::logs::BatchId;
use meitner_wire::usage::Batch;
pub use receipts::Receipts;

use crate::Platform;

/// How long usage is kept by the minute.
const KEPT_MINUTES: Duration = Duration::from_secs(48 * 3600);
const KEPT_RESULTS: Duration = Duration::from_secs(24 * 3600);
const KEPT_DEAD_LETTERS: Duration = Duration::from_secs(14 * 24 * 3600);

pub struct RecordSettings {
    pub log_retention: Duration,
    pub usage_retention: Duration,
    pub billing: Option<Billing>,
}

pub(crate) fn start(platform: &Arc<Platform>) {
    tokio::spawn(billing::deliver(platform.clone()));
}

fn ago(time: Duration) -> Timestamp {
    Timestamp::now().checked_sub(time).unwrap_or_default()
}

impl Platform {
    pub(crate) async fn expire_records(&self, now: Timestamp) -> Result<(), LedgerError> {
        let ago = |time: Duration| now.checked_sub(time).unwrap_or_default();
        self.ledger.note_pruning(now).await?;
        let RecordSettings { log_retention, usage_retention, .. } = self.settings.records;
        self.ledger.expire_lines(ago(log_retention)).await?;
        self.ledger.expire_calls(State::Succeeded, ago(KEPT_RESULTS)).await?;
        self.ledger.expire_calls(State::Failed, ago(KEPT_DEAD_LETTERS)).await?;
        self.ledger.expire_usage(ago(KEPT_MINUTES), ago(usage_retention)).await
    }
}

fn failure(error: LedgerError) -> io::Error {
    METRICS.ledger_failures.inc();
    io::Error::other(error)
}

impl Platform {
    pub(crate) async fn add_lines(&self, pages: &Pages, batch: Option<&BatchId>) -> io::Result<()> {
        let receipts = Vec::from_iter(pages.iter().map(|(owner, _)| self.receipts.unstored(&owner.uid)));
        let additions = Vec::from_iter(pages.iter().zip(&receipts).map(|((owner, lines), receipts)| Addition {
            tenant: &owner.uid,
            lines,
            kept_bytes: self.quota(&owner.namespace).log_bytes,
            receipts,
        }));
        self.ledger.add_lines(&additions, batch).await.map_err(failure)?;
        additions.iter().for_each(|added| self.receipts.note_stored(added.tenant, added.receipts));
        METRICS.log_lines.inc_by(pages.iter().map(|(_, lines)| lines.len() as u64).sum());
        Ok(())
    }
}

#[async_trait]
impl Sink for Platform {
    async fn store_lines(&self, pages: &Pages, batch: &BatchId) -> io::Result<()> {
        self.add_lines(pages, Some(batch)).await
    }

    async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
        self.ledger.add_usage(batch, self.settings.records.billing.is_some()).await.map_err(failure)
    }
}
