//! Asynchronous calls. Each is in the ledger before it is acknowledged, and each tenant that has any has a worker of
//! its own, so that no tenant's backlog is in another's way.
//!
//! It must not know who queued a call, nor how one reaches a cell: it sees functions only through [`Functions`].

mod accept;
mod attempt;
mod destinations;
mod functions;
mod reply;
#[cfg(test)]
mod tests;
mod topics;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use functions::{Functions, RoutedFunctions};
use jiff::Timestamp;
use meitner_ledger::invocations::{Selection, State};
use meitner_ledger::{Ledger, LedgerError};
use meitner_locks::Locks;
use meitner_records::Owner;
use meitner_wire::{Failure, FailureKind};
use parking_lot::Mutex;
pub use reply::text_or_base64;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use topics::{Message, Origin};
use worker::Worker;

/// Between the clocks of consoles. A call that was queued further ahead than this was queued while the clock was wrong.
const MAX_SKEW: Duration = Duration::from_secs(60);
const SCAN_INTERVAL: Duration = Duration::from_secs(5);
/// Another console cannot wake this one's workers, so its calls are only found by a scan.
const SHARED_SCAN_INTERVAL: Duration = Duration::from_millis(500);
const KEPT_RESULTS: Duration = Duration::from_secs(24 * 3600);
const KEPT_DEAD_LETTERS: Duration = Duration::from_secs(14 * 24 * 3600);

/// Gives a time that has certainly been reached, even if the wall clock has just jumped. Calls expire by it.
pub type SafeClock = Box<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Queue {
    ledger: Arc<Ledger>,
    locks: Arc<Locks>,
    functions: Arc<dyn Functions>,
    earliest_now: SafeClock,
    /// Of one tenant's calls that wait or have failed.
    max_calls: u64,
    /// By the tenant's UID: tells its worker that there may be more to do.
    wakers: Mutex<HashMap<String, Arc<Notify>>>,
    /// By the tenant's UID: the calls that wait for the next write.
    arrivals: Mutex<HashMap<String, Vec<accept::Arrival>>>,
    workers: TaskTracker,
    closing: CancellationToken,
}

impl Queue {
    pub fn start(
        ledger: Arc<Ledger>,
        locks: Arc<Locks>,
        functions: Arc<dyn Functions>,
        earliest_now: SafeClock,
        max_calls: u64,
    ) -> Arc<Self> {
        let queue = Arc::new(Self {
            ledger,
            locks,
            functions,
            earliest_now,
            max_calls,
            wakers: Mutex::default(),
            arrivals: Mutex::default(),
            workers: TaskTracker::new(),
            closing: CancellationToken::new(),
        });
        let scanner = queue.clone();
        meitner_tasks::spawn_restarting("scan for queued calls", move || scanner.clone().scan());
        queue
    }

    /// Queues dead letters as if they were new, and says how many.
    pub async fn redrive(self: &Arc<Self>, owner: Owner, selection: &Selection) -> Result<usize, LedgerError> {
        let count = self.ledger.redrive(&owner.uid, selection).await;
        // After an error too: the write may have been made all the same.
        self.wake(owner);
        count
    }

    /// Deletes the results and dead letters that have been kept for long enough.
    pub async fn expire(&self, now: Timestamp) -> Result<(), LedgerError> {
        let ago = |time: Duration| now.checked_sub(time).unwrap_or_default();
        self.ledger.expire_calls(State::Succeeded, ago(KEPT_RESULTS)).await?;
        self.ledger.expire_calls(State::Failed, ago(KEPT_DEAD_LETTERS)).await
    }

    /// Starts no more calls, and waits for those that run.
    pub async fn drain(&self) {
        self.closing.cancel();
        self.workers.close();
        self.workers.wait().await;
    }

    /// Finds the calls that no worker was told of: after a restart, after a long backoff, or from another console.
    async fn scan(self: Arc<Self>) {
        loop {
            // While the ledger is away, the workers report that. The next scan makes up for this one.
            let _ = self.ledger.rewind_calls(self.now() + MAX_SKEW).await;
            let tenants = self.ledger.tenants_with_calls(self.now() + self.scan_interval()).await;
            for (uid, namespace) in tenants.unwrap_or_default() {
                self.wake(Owner::new(&namespace, &uid));
            }
            tokio::time::sleep(self.scan_interval()).await;
        }
    }

    fn scan_interval(&self) -> Duration {
        if self.ledger.is_shared() { SHARED_SCAN_INTERVAL } else { SCAN_INTERVAL }
    }

    /// The time by which calls are due.
    fn now(&self) -> Timestamp {
        self.ledger.now()
    }

    /// Has the tenant's worker look for calls, and starts one if there is none.
    fn wake(self: &Arc<Self>, owner: Owner) {
        let mut wakers = self.wakers.lock();
        if let Some(waker) = wakers.get(&owner.uid) {
            waker.notify_one();
            return;
        }
        let waker = Arc::new(Notify::new());
        wakers.insert(owner.uid.clone(), waker.clone());
        let queue = self.clone();
        let tracked = self.workers.token();
        meitner_tasks::spawn_restarting("deliver queued calls", move || {
            // The closure lives for as long as the task, restarts included, and draining waits for that.
            let _tracked = &tracked;
            Worker::new(queue.clone(), owner.clone(), waker.clone()).run()
        });
    }
}

/// The caller may be anyone, so only the log gets the cause.
pub fn unavailable(cause: impl std::fmt::Display) -> Failure {
    tracing::warn!("cannot queue a call: {cause}");
    FailureKind::Unavailable.because("the queue is unavailable; try again, with the same X-Fission-Dedup-Key if any")
}
