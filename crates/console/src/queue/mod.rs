//! Asynchronous calls. Each is in the ledger before it is acknowledged, and each tenant that has any has a courier of
//! its own, so that no tenant's backlog is in another's way.

mod attempt;
mod courier;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use attempt::{Reply, text_or_base64};
use courier::Courier;
use jiff::Timestamp;
use meitner_ledger::LedgerError;
use meitner_ledger::invocations::{NewCall, Room};
use meitner_records::Owner;
use meitner_resources::quantity::Size;
use meitner_router::QueuedCall;
use meitner_telemetry::METRICS;
use meitner_wire::{Failure, FailureKind};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Platform;

/// Of one tenant's requests that wait or have failed.
const MAX_QUEUED_BYTES: u64 = 256 << 20;
/// Between the clocks of consoles. A call that was queued further ahead than this was queued while the clock was wrong.
const MOST_SKEW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Couriers {
    /// By the tenant's UID: tells its courier that there may be more to do.
    bells: Mutex<HashMap<String, Arc<Notify>>>,
    closing: CancellationToken,
    at_work: TaskTracker,
}

impl Couriers {
    pub(crate) async fn drain(&self) {
        self.closing.cancel();
        self.at_work.close();
        self.at_work.wait().await;
    }
}

/// Finds the calls that no courier was told of: after a restart, after a long backoff, or from another console.
pub fn start(platform: &Arc<Platform>) {
    let platform = platform.clone();
    tokio::spawn(async move {
        loop {
            let _ = platform.ledger.rewind_calls(Timestamp::now() + MOST_SKEW).await;
            let due = platform.ledger.tenants_with_calls(Timestamp::now() + platform.round()).await;
            for (uid, namespace) in due.into_iter().flatten() {
                platform.ring(Owner::new(&namespace, &uid));
            }
            tokio::time::sleep(platform.round()).await;
        }
    });
}

/// The caller may be anyone, so only the log gets the cause.
pub fn unavailable(error: LedgerError) -> Failure {
    tracing::warn!("cannot queue a call: {error}");
    FailureKind::Unavailable.because("the queue is unavailable; try again, with the same X-Fission-Dedup-Key if any")
}

impl Platform {
    /// The time between two looks for calls. Other consoles cannot ring, so with those it is short.
    fn round(&self) -> Duration {
        Duration::from_millis(if self.ledger.is_shared() { 500 } else { 5000 })
    }

    /// Gives the call's id, or that of the call which it repeats.
    pub(crate) async fn accept(self: &Arc<Self>, call: QueuedCall) -> Result<String, Failure> {
        let QueuedCall { id, namespace, function, function_uid, dedup_key, request, failure } = &call;
        let tenant = self.router.table.tenant(namespace);
        let tenant = tenant.ok_or_else(|| FailureKind::Unavailable.because("the tenant is not being served"))?;
        let request = &serde_json::json!(request).to_string();
        let result =
            failure.as_ref().map(|failure| (failure.attempts, serde_json::json!(Reply::of(failure)).to_string()));
        let new = NewCall {
            id,
            tenant: &tenant.uid,
            namespace,
            function,
            function_uid,
            dedup_key: dedup_key.as_deref(),
            request,
            failure: result.as_ref().map(|(attempts, result)| (*attempts, result.as_str())),
        };
        let room = Room { calls: self.settings.max_queued_calls, bytes: MAX_QUEUED_BYTES };

        let _turn = self.locks.queue(namespace).await;
        let Some(kept) = self.ledger.enqueue(new, room).await.map_err(unavailable)? else {
            let limit = format!("{} calls or {}", room.calls, Size(room.bytes));
            return Err(
                FailureKind::Overloaded.because(format!("the queue is full: with dead letters it holds {limit}"))
            );
        };
        if kept == *id && failure.is_some() {
            METRICS.invocations.of("failed").inc();
        } else if kept == *id {
            METRICS.invocations.of("accepted").inc();
            self.ring(Owner::new(namespace, &tenant.uid));
        }
        Ok(kept)
    }

    /// Has the tenant's courier look for calls, and starts one if there is none.
    pub(crate) fn ring(self: &Arc<Self>, owner: Owner) {
        let mut bells = self.couriers.bells.lock();
        if let Some(bell) = bells.get(&owner.uid) {
            return bell.notify_one();
        }
        let bell = bells.entry(owner.uid.clone()).or_default().clone();
        self.couriers.at_work.spawn(Courier::new(self.clone(), owner, bell).run());
    }
}
