//! Makes calls durable. Those that arrive while a tenant's last write is under way share its next one.

use std::sync::Arc;

use meitner_ledger::invocations::{NewCall, Room};
use meitner_records::Owner;
use meitner_resources::quantity::Size;
use meitner_router::QueuedCall;
use meitner_telemetry::METRICS;
use meitner_wire::{Failure, FailureKind};
use tokio::sync::oneshot;

use crate::{Queue, reply, unavailable};

/// Of one tenant's requests that wait or have failed.
pub const MAX_QUEUED_BYTES: u64 = 256 << 20;
/// Every tenant's writes wait for one, so it is kept short.
const MAX_WRITE_BYTES: usize = 1 << 20;

pub struct Arrival {
    call: QueuedCall,
    request: String,
    /// For a call that a trigger has given up on: its attempts, and its last result.
    failure: Option<(u32, String)>,
    answer: oneshot::Sender<Result<String, Failure>>,
}

impl Arrival {
    fn for_ledger<'a>(&'a self, tenant: &'a str) -> NewCall<'a> {
        NewCall {
            id: &self.call.id,
            tenant,
            namespace: &self.call.namespace,
            function: &self.call.function,
            function_uid: &self.call.function_uid,
            dedup_key: self.call.dedup_key.as_deref(),
            request: &self.request,
            delay: self.call.request.terms.delay,
            failure: self.failure.as_ref().map(|(attempts, result)| (*attempts, result.as_str())),
        }
    }
}

impl Queue {
    /// Returns once the call is durable. Gives its id, or that of the call which it repeats.
    pub async fn accept(self: &Arc<Self>, call: QueuedCall) -> Result<String, Failure> {
        let Some(tenant) = self.functions.tenant(&call.namespace) else {
            return Err(FailureKind::Unavailable.because("the tenant is not being served"));
        };
        let owner = Owner::new(&call.namespace, &tenant.uid);
        let request = serde_json::json!(call.request).to_string();
        let failure = call.failure.as_ref().map(|failure| (failure.attempts, reply::of_trigger(failure)));
        let (answer, answered) = oneshot::channel();
        let is_first = {
            let mut arrivals = self.arrivals.lock();
            let waiting = arrivals.entry(tenant.uid.clone()).or_default();
            waiting.push(Arrival { call, request, failure, answer });
            waiting.len() == 1
        };
        if is_first {
            // A task, because the others must not depend on this caller's staying.
            tokio::spawn(self.clone().write_arrivals(owner));
        }
        answered.await.map_err(unavailable)?
    }

    async fn write_arrivals(self: Arc<Self>, owner: Owner) {
        let _lock = self.locks.queue(&owner.namespace).await;
        let mut arrivals = self.arrivals.lock().remove(&*owner.uid).unwrap_or_default();
        while !arrivals.is_empty() {
            let mut bytes = 0;
            let is_one_too_many = |arrival: &Arrival| {
                let is_full = bytes >= MAX_WRITE_BYTES;
                bytes += arrival.request.len();
                is_full
            };
            let rest = arrivals.split_off(arrivals.iter().position(is_one_too_many).unwrap_or(arrivals.len()));
            self.write(&owner, std::mem::replace(&mut arrivals, rest)).await;
        }
    }

    async fn write(self: &Arc<Self>, owner: &Owner, arrivals: Vec<Arrival>) {
        let calls: Vec<_> = arrivals.iter().map(|arrival| arrival.for_ledger(&owner.uid)).collect();
        let room = Room { calls: self.max_calls, bytes: MAX_QUEUED_BYTES };
        let outcomes = match self.ledger.enqueue_all(&calls, room).await {
            Ok(ids) => ids.into_iter().map(|id| id.ok_or_else(|| full(room))).collect(),
            Err(error) => vec![Err(unavailable(error)); calls.len()],
        };
        let mut has_work = false;
        for (arrival, outcome) in arrivals.into_iter().zip(outcomes) {
            // Otherwise it is a repeat, or was refused.
            if outcome.as_ref() == Ok(&arrival.call.id) {
                METRICS.invocations.of(if arrival.failure.is_some() { "failed" } else { "accepted" }).inc();
                has_work |= arrival.failure.is_none();
            }
            let _ = arrival.answer.send(outcome);
        }
        if has_work {
            self.wake(owner.clone());
        }
    }
}

pub fn full(room: Room) -> Failure {
    let limit = format!("{} calls or {}", room.calls, Size(room.bytes));
    FailureKind::Overloaded.because(format!("the queue is full: with dead letters it holds {limit}"))
}
