//! One attempt at a queued call, and what follows from it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use meitner_api::invocations::Reply;
use meitner_ledger::invocations::{Claimed, Next, Outcome, Sequels};
use meitner_records::Owner;
use meitner_resources::{Function, Object, Persistence};
use meitner_router::{KeptRequest, QueuedCall, Terms};
use meitner_telemetry::METRICS;
use meitner_wire::{Failure, FailureKind};

use crate::destinations::{Condition, Ended};
use crate::{Queue, reply};

/// An attempt that does not reach its function keeps its slot for this long, so that a backlog does not spin.
const UNREACHED_PAUSE: Duration = Duration::from_secs(1);
/// Between looks for a function that is missing. A deleted one takes its calls along, so this one may be back.
const MISSING_PAUSE: Duration = Duration::from_secs(5);

pub async fn attempt(queue: Arc<Queue>, owner: Owner, claimed: Claimed) -> Outcome {
    let namespace = owner.namespace.clone();
    let Claimed { id, function: name, function_uid, attempts, failures, queued_at, request } = claimed;
    let Ok(request) = serde_json::from_str::<KeptRequest>(&request) else {
        return counted(id, Next::Failed("unreadable"), None);
    };
    // An empty UID matches any function of that name.
    let function =
        queue.functions.function(&namespace, &name).filter(|it| function_uid.is_empty() || it.uid() == function_uid);
    let policy = policy_of(function.as_deref(), &request.terms);
    let expires_at = queued_at + request.terms.delay + policy.max_age;
    let is_expired = (queue.earliest_now)() > expires_at;
    let Some(function) = function else {
        return if is_expired {
            counted(id, Next::Failed("expired"), None)
        } else {
            postponed(id, queue.now() + MISSING_PAUSE)
        };
    };
    let call = Ended::of(&function, &id, queued_at, &request);
    if is_expired {
        let sequels =
            queue.sequels(&owner.uid, call, Condition::EventAgeExceeded, attempts - 1, &Reply::default()).await;
        return Outcome { sequels, ..counted(id, Next::Failed("expired"), None) };
    }

    let request_id = request.request_id.clone();
    let queued =
        QueuedCall { id: id.clone(), namespace, function: name, function_uid, dedup_key: None, request, failure: None };
    let reply = match queue.functions.call(queued, attempts).await {
        Ok(response) => reply::read(response).await,
        // While the platform stops, it is the likely cause of any failure.
        Err(failure) if is_unreached(&failure) || queue.closing.is_cancelled() => {
            tokio::time::sleep(UNREACHED_PAUSE).await;
            return postponed(id, queue.now());
        }
        Err(failure) => reply::of_failure(&failure),
    };
    let reply = Reply { request_id, ..reply };
    let (next, condition) = match judge(&reply, &policy, failures) {
        Verdict::Succeeded => (Next::Succeeded, Condition::Success),
        Verdict::Refused => (Next::Failed("refused"), Condition::Http4xx),
        Verdict::Exhausted => (Next::Failed("exhausted"), Condition::RetriesExhausted),
        Verdict::RetryAfter(pause) if (queue.earliest_now)() + pause > expires_at => {
            (Next::Failed("expired"), Condition::EventAgeExceeded)
        }
        Verdict::RetryAfter(pause) => return counted(id, Next::Retry(queue.now() + pause), Some(reply)),
    };
    Outcome {
        sequels: queue.sequels(&owner.uid, call, condition, attempts, &reply).await,
        ..counted(id, next, Some(reply))
    }
}

/// Admission reports a policy that breaks the rules. Its calls are still delivered, by the default one.
fn policy_of(function: Option<&Function>, terms: &Terms) -> Persistence {
    let config = function.and_then(|function| function.spec.invocation.as_ref());
    let mut policy = config.and_then(|config| config.persistence().ok()).unwrap_or_default();
    policy.max_attempts = terms.max_attempts.unwrap_or(policy.max_attempts);
    policy
}

enum Verdict {
    Succeeded,
    /// The function says that the request is wrong, so another attempt would not help.
    Refused,
    Exhausted,
    RetryAfter(Duration),
}

fn judge(reply: &Reply, policy: &Persistence, earlier_failures: u32) -> Verdict {
    let failures = earlier_failures + 1;
    let status_of_whole_answer = if reply.error.is_none() { reply.status } else { None };
    match status_of_whole_answer {
        Some(..400) => Verdict::Succeeded,
        Some(status @ 400..500) if status != 408 && status != 429 => Verdict::Refused,
        _ if failures >= policy.max_attempts => Verdict::Exhausted,
        _ => Verdict::RetryAfter(policy.backoff(failures)),
    }
}

fn is_unreached(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Unavailable | FailureKind::Overloaded | FailureKind::Suspended)
}

/// For a call that did not reach its function, which counts as no attempt.
fn postponed(id: String, until: Timestamp) -> Outcome {
    Outcome { id, next: Next::Retry(until), result: None, sequels: Sequels::default() }
}

fn counted(id: String, next: Next, reply: Option<Reply>) -> Outcome {
    let label = match next {
        Next::Succeeded => "succeeded",
        Next::Retry(_) => "retried",
        Next::Failed(_) => "failed",
    };
    METRICS.invocations.of(label).inc();
    Outcome { id, next, result: reply.as_ref().map(reply::stored), sequels: Sequels::default() }
}
