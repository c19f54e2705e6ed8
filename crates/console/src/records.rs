//! Connects logs, usage, keys and queued calls to what stores them and to what prunes them.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use meitner_archives::Entry;
use meitner_deploy::Versions;
use meitner_ledger::{Ledger, LedgerError};
use meitner_logs::LogStore;
use meitner_pruning::Retention;
use meitner_queue::Queue;
use meitner_records::{Pages, Sink};
use meitner_state::State;
use meitner_telemetry::METRICS;
use meitner_usage::UsageStore;
use meitner_wire::logs::BatchId;
use meitner_wire::usage::Batch;

pub struct LedgerSink {
    pub logs: Arc<LogStore>,
    pub usage: Arc<UsageStore>,
}

#[async_trait]
impl Sink for LedgerSink {
    async fn store_lines(&self, pages: &Pages, batch: &BatchId) -> io::Result<()> {
        self.logs.add(pages, batch).await.map_err(count_failure)
    }

    async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
        self.usage.add(batch).await.map_err(count_failure)
    }
}

fn count_failure(error: LedgerError) -> io::Error {
    METRICS.ledger_failures.inc();
    io::Error::other(error)
}

pub struct RetentionRules {
    pub ledger: Arc<Ledger>,
    pub versions: Versions,
    pub logs: Arc<LogStore>,
    pub queue: Arc<Queue>,
    pub state: Arc<State>,
    pub usage: Arc<UsageStore>,
}

#[async_trait]
impl Retention for RetentionRules {
    async fn trim_versions(&self, archives: &[Entry]) {
        self.versions.prune(archives).await;
    }

    async fn expire_records(&self, now: Timestamp) -> Result<(), LedgerError> {
        self.ledger.note_pruning(now).await?;
        self.logs.expire(now).await?;
        self.queue.expire(now).await?;
        self.state.expire(now).await?;
        self.usage.expire(now).await
    }
}
