//! One partition's records, handled in order by a task of their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use krafka::{ConsumerRecord, Offset};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::handler::Handler;

/// With this many records or bytes waiting, no more are fetched.
const FULL_RECORDS: i64 = 64;
const FULL_BYTES: i64 = 1 << 20;

/// Dropping it abandons its running call.
pub struct Lane {
    pub committed: Option<Offset>,
    /// The offset after the last record that it was given.
    pub fetched: Offset,
    /// When the broker was last asked where the partition ends, and its answer.
    pub end: (Instant, Offset),
    records: mpsc::UnboundedSender<ConsumerRecord>,
    progress: Arc<Progress>,
    task: AbortOnDropHandle<Option<()>>,
}

#[derive(Default)]
struct Progress {
    /// All before it has been handled, and its results published.
    next_offset: AtomicI64,
    waiting: AtomicI64,
    waiting_bytes: AtomicI64,
}

impl Progress {
    fn count(&self, record: &ConsumerRecord, sign: i64) {
        let bytes = record.value.as_ref().map_or(0, |value| value.len() as i64);
        self.waiting.fetch_add(sign, Ordering::Relaxed);
        self.waiting_bytes.fetch_add(sign * bytes, Ordering::Relaxed);
    }
}

impl Lane {
    pub fn new(handler: &Arc<Handler>, start: Offset) -> Self {
        let (records, mut queued) = mpsc::unbounded_channel();
        let progress = Arc::new(Progress { next_offset: start.into(), ..Progress::default() });
        let (handler, shared) = (handler.clone(), progress.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(record) = handler.shift.ending.run_until_cancelled(queued.recv()).await? {
                handler.handle(&record).await?;
                shared.next_offset.store(record.offset.saturating_add(1), Ordering::Relaxed);
                shared.count(&record, -1);
            }
            Some(())
        }));
        Self { committed: None, fetched: start, end: (Instant::now(), start), records, progress, task }
    }

    pub fn push(&mut self, record: ConsumerRecord) {
        self.fetched = record.offset.saturating_add(1);
        self.progress.count(&record, 1);
        // It fails only when the lane has ended, and then nothing more is committed.
        let _ = self.records.send(record);
    }

    pub fn is_full(&self) -> bool {
        self.waiting() >= FULL_RECORDS || self.progress.waiting_bytes.load(Ordering::Relaxed) >= FULL_BYTES
    }

    pub fn has_ended(&self) -> bool {
        self.task.is_finished()
    }

    pub fn waiting(&self) -> i64 {
        self.progress.waiting.load(Ordering::Relaxed)
    }

    pub fn next_offset(&self) -> Offset {
        self.progress.next_offset.load(Ordering::Relaxed)
    }

    /// Waits for the running call of a shift that is ending.
    pub async fn ended(&mut self) {
        let _ = (&mut self.task).await;
    }
}
