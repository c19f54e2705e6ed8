//! Functions' logs in the ledger: storing them, reading them, and following them.
//!
//! It must not know who may read a log, nor how its lines are sent. It trusts no line, since a tenant can forge its own.

mod followers;
mod reader;
mod receipts;

use std::sync::Arc;
use std::time::Duration;

use followers::Followers;
pub use followers::{Subscription, TooManyFollowers};
use jiff::Timestamp;
use meitner_ledger::logs::Addition;
use meitner_ledger::{Ledger, LedgerError};
use meitner_records::Pages;
use meitner_telemetry::METRICS;
use meitner_wire::logs::{BatchId, Line, MAX_LINE_BYTES};
pub use reader::{NumberedLine, Pending, Reader};
use receipts::Receipts;

/// A byte that is not UTF-8 has become three.
const MAX_MESSAGE_BYTES: usize = 3 * MAX_LINE_BYTES;
const MAX_ID_BYTES: usize = 64;

/// Gives how many bytes of logs the tenant in a namespace may keep.
pub type LogQuota = Box<dyn Fn(&str) -> u64 + Send + Sync>;

pub struct LogStore {
    ledger: Arc<Ledger>,
    quota: LogQuota,
    retention: Duration,
    receipts: Receipts,
    followers: Followers,
}

impl LogStore {
    pub fn new(ledger: Arc<Ledger>, quota: LogQuota, retention: Duration) -> Self {
        Self { ledger, quota, retention, receipts: Receipts::default(), followers: Followers::default() }
    }

    /// Notes a batch from a cell, and says whether it comes for the first time. Only one that `is_resent` costs a read.
    pub async fn is_new_batch(&self, tenant_uid: &str, batch: BatchId, is_resent: bool) -> Result<bool, LedgerError> {
        self.receipts.is_new(&self.ledger, tenant_uid, batch, is_resent).await
    }

    /// A `batch` that is repeated is stored once.
    pub async fn add(&self, pages: &Pages, batch: &BatchId) -> Result<(), LedgerError> {
        let receipts: Vec<Vec<BatchId>> = pages.iter().map(|(owner, _)| self.receipts.unstored(&owner.uid)).collect();
        let mut additions = Vec::new();
        for ((owner, lines), receipts) in pages.iter().zip(&receipts) {
            additions.push(Addition {
                tenant: &owner.uid,
                lines,
                kept_bytes: (self.quota)(&owner.namespace),
                receipts,
            });
        }
        self.ledger.add_lines(&additions, Some(batch)).await?;
        for added in additions {
            self.receipts.note_stored(added.tenant, added.receipts);
            self.followers.wake(added.tenant);
            METRICS.log_lines.inc_by(added.lines.len() as u64);
        }
        Ok(())
    }

    /// Tells when a tenant's log may have grown.
    pub fn subscribe(&self, tenant_uid: &str) -> Result<Subscription, TooManyFollowers> {
        self.followers.subscribe(tenant_uid, self.ledger.is_shared())
    }

    pub async fn expire(&self, now: Timestamp) -> Result<(), LedgerError> {
        self.ledger.expire_lines(self.oldest_kept(now)).await
    }

    fn oldest_kept(&self, now: Timestamp) -> Timestamp {
        now.checked_sub(self.retention).unwrap_or_default()
    }
}

/// Drops the lines that are over a limit, and lets none be from the future.
pub fn sanitize(lines: Vec<Line>) -> impl Iterator<Item = Line> {
    let now = Timestamp::now();
    lines.into_iter().filter(is_within_limits).map(move |line| Line { time: line.time.min(now), ..line })
}

fn is_within_limits(line: &Line) -> bool {
    line.message.len() <= MAX_MESSAGE_BYTES
        && line.function_uid.len() <= MAX_ID_BYTES
        && line.request_id.as_ref().is_none_or(|id| id.len() <= MAX_ID_BYTES)
}
