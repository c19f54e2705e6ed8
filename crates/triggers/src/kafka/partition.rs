//! One partition's records, handled in order by a task of their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use krafka::{ConsumerRecord, Offset};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::handler::Handler;
use crate::worker::Interrupted;

/// With this many records or bytes waiting, no more are fetched.
const FULL_RECORDS: i64 = 64;
const FULL_BYTES: i64 = 1 << 20;

/// Dropping it abandons its running call.
pub struct Partition {
    pub committed: Option<Offset>,
    /// The offset after the last record that it was given.
    pub fetched: Offset,
    /// Where the partition ended when the broker was last asked.
    pub end: Offset,
    pub end_asked_at: Instant,
    records: mpsc::UnboundedSender<ConsumerRecord>,
    progress: Arc<Progress>,
    task: AbortOnDropHandle<Result<(), Interrupted>>,
}

#[derive(Default)]
struct Progress {
    /// Every record before this offset has been handled, and its result published.
    next_offset: AtomicI64,
    waiting: AtomicI64,
    waiting_bytes: AtomicI64,
}

impl Progress {
    /// `sign` is 1 for a record that begins to wait, and -1 for one that has been handled.
    fn count(&self, record: &ConsumerRecord, sign: i64) {
        let bytes = record.value.as_ref().map_or(0, |value| value.len() as i64);
        self.waiting.fetch_add(sign, Ordering::Relaxed);
        self.waiting_bytes.fetch_add(sign * bytes, Ordering::Relaxed);
    }
}

impl Partition {
    pub fn new(handler: &Arc<Handler>, start: Offset) -> Self {
        let (records, queued) = mpsc::unbounded_channel();
        let progress = Arc::new(Progress { next_offset: start.into(), ..Progress::default() });
        // The subscription sees when this task ends, also by a panic, and then starts afresh.
        let task = AbortOnDropHandle::new(tokio::spawn(handle_all(handler.clone(), queued, progress.clone())));
        Self { committed: None, fetched: start, end: start, end_asked_at: Instant::now(), records, progress, task }
    }

    pub fn push(&mut self, record: ConsumerRecord) {
        self.fetched = record.offset.saturating_add(1);
        self.progress.count(&record, 1);
        // It fails only when the task has ended, and then nothing more is committed.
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

    /// Waits for the running call of a worker that is ending.
    pub async fn finish(&mut self) {
        let _ = (&mut self.task).await;
    }
}

async fn handle_all(
    handler: Arc<Handler>,
    mut queued: mpsc::UnboundedReceiver<ConsumerRecord>,
    progress: Arc<Progress>,
) -> Result<(), Interrupted> {
    while let Some(record) = handler.worker.unless_ending(queued.recv()).await? {
        handler.handle(&record).await?;
        progress.next_offset.store(record.offset.saturating_add(1), Ordering::Relaxed);
        progress.count(&record, -1);
    }
    Ok(())
}
