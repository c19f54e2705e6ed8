//! Delivers one tenant's calls for as long as any are due. Among several consoles, one at a time does.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use meitner_ledger::Result;
use meitner_ledger::invocations::{LEAST_RESULT_BYTES, Outcome};
use meitner_records::Owner;
use meitner_tasks::Backoff;
use meitner_telemetry::METRICS;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::Queue;
use crate::attempt::attempt;

pub const CALLS_AT_ONCE: usize = 32;
/// How long a worker's write is put off while callers wait for theirs. It then also records more outcomes at once.
const GIVE_WAY: Duration = Duration::from_millis(5);
const KEPT_RESULT_BYTES: u64 = 64 << 20;
/// Results are trimmed after so many bytes of them on average. A worker's life is too short to count them.
const TRIM_BYTES: u64 = 4 << 20;

pub struct Worker {
    queue: Arc<Queue>,
    owner: Owner,
    waker: Arc<Notify>,
    running: JoinSet<Outcome>,
    /// The ids of the calls that it has claimed, until their outcomes are recorded.
    claimed: HashSet<String>,
    /// Those that the ledger does not have yet.
    outcomes: Vec<Outcome>,
}

impl Worker {
    pub fn new(queue: Arc<Queue>, owner: Owner, waker: Arc<Notify>) -> Self {
        Self { queue, owner, waker, running: JoinSet::new(), claimed: HashSet::new(), outcomes: Vec::new() }
    }

    pub async fn run(mut self) {
        loop {
            let mut backoff = Backoff::default();
            while let Err(error) = self.deliver_due_calls().await
                && !self.queue.closing.is_cancelled()
            {
                METRICS.ledger_failures.inc();
                tracing::warn!(tenant = self.owner.namespace, "cannot deliver queued calls: {error}");
                backoff.wait().await;
            }
            // Under the lock, so that a new call either wakes this worker or starts another.
            let mut wakers = self.queue.wakers.lock();
            if self.waker.notified().now_or_never().is_none() {
                wakers.remove(&self.owner.uid);
                return;
            }
        }
    }

    /// A suspended tenant's calls wait.
    fn may_deliver(&self) -> bool {
        let Some(tenant) = self.queue.functions.tenant(&self.owner.namespace) else { return false };
        tenant.uid == self.owner.uid && !tenant.is_suspended && !self.queue.closing.is_cancelled()
    }

    async fn deliver_due_calls(&mut self) -> Result<()> {
        if !self.outcomes.is_empty() {
            self.record_and_claim(0).await?;
        }
        if !self.may_deliver() {
            return Ok(());
        }
        // Consoles know the lock by this name, so it must stay the same from one release to the next.
        let lock_name = format!("courier {}", self.owner.uid);
        let Some(_lock) = self.queue.ledger.try_lock(&lock_name).await? else { return Ok(()) };
        // Any others that the ledger has as running are an earlier worker's, or claims whose answer was lost.
        let own: Vec<&str> = self.claimed.iter().map(String::as_str).collect();
        self.queue.ledger.recover_calls(&self.owner.uid, &own).await?;

        loop {
            let free_slots = if self.may_deliver() { CALLS_AT_ONCE - self.running.len() } else { 0 };
            let has_free_slot = self.record_and_claim(free_slots).await? < free_slots;
            let until_next = if has_free_slot { self.time_until_next_call().await? } else { None };
            if self.running.is_empty() && until_next.is_none_or(|time| time > self.queue.scan_interval()) {
                return Ok(());
            }
            tokio::select! {
                Some(ended) = self.running.join_next() => self.outcomes.extend(ended),
                () = self.waker.notified(), if has_free_slot => {}
                () = self.queue.closing.cancelled(), if has_free_slot => {}
                () = tokio::time::sleep(until_next.unwrap_or_default()), if until_next.is_some() => {}
            }
            if self.queue.arrivals.lock().contains_key(&*self.owner.uid) {
                tokio::time::sleep(GIVE_WAY).await;
            }
            while let Some(ended) = self.running.try_join_next() {
                self.outcomes.extend(ended);
            }
        }
    }

    async fn time_until_next_call(&self) -> Result<Option<Duration>> {
        let Some(due) = self.queue.ledger.next_call(&self.owner.uid).await? else { return Ok(None) };
        // One that is overdue has a negative time.
        Ok(Some(due.duration_since(self.queue.now()).try_into().unwrap_or_default()))
    }

    /// Records the outcomes, and starts up to `most` calls. Says how many it started.
    async fn record_and_claim(&mut self, most: usize) -> Result<usize> {
        let calls = self.queue.ledger.turn_calls(&self.owner.uid, &self.outcomes, most).await?;
        let mut result_bytes = 0;
        for outcome in self.outcomes.drain(..) {
            self.claimed.remove(&outcome.id);
            if let Some(result) = outcome.result {
                result_bytes += LEAST_RESULT_BYTES.max(result.len() as u64);
            }
        }
        let started = calls.len();
        for call in calls {
            self.claimed.insert(call.id.clone());
            self.running.spawn(attempt(self.queue.clone(), self.owner.clone(), call));
        }
        if fastrand::u64(..TRIM_BYTES) < result_bytes {
            self.queue.ledger.trim_results(&self.owner.uid, KEPT_RESULT_BYTES).await?;
        }
        Ok(started)
    }
}
