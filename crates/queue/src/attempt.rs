//! One attempt at a queued call, and what follows from it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use meitner_api::invocations::Reply;
use meitner_ledger::invocations::{Claimed, Next, Outcome};
use meitner_resources::Persistence;
use meitner_router::QueuedCall;
use meitner_telemetry::METRICS;
use meitner_wire::{Failure, FailureKind};

use crate::{Queue, reply};

/// An attempt that does not reach its function keeps its slot for this long, so that a backlog does not spin.
const UNREACHED_PAUSE: Duration = Duration::from_secs(1);
/// Between looks for a function that is missing. A deleted one takes its calls along, so this one may be back.
const MISSING_PAUSE: Duration = Duration::from_secs(5);

pub async fn attempt(queue: Arc<Queue>, namespace: String, claimed: Claimed) -> Outcome {
    let Claimed { id, function, function_uid, attempts, failures, queued_at, request } = claimed;
    let Ok(request) = serde_json::from_str(&request) else { return counted(id, Next::Failed("unreadable"), None) };
    let policy = queue.functions.retry_policy(&namespace, &function, &function_uid);
    let expires_at = queued_at + policy.unwrap_or_default().max_age;
    if (queue.earliest_now)() > expires_at {
        return counted(id, Next::Failed("expired"), None);
    }
    let Some(policy) = policy else { return postponed(id, queue.now() + MISSING_PAUSE) };

    let call =
        QueuedCall { id: id.clone(), namespace, function, function_uid, dedup_key: None, request, failure: None };
    let reply = match queue.functions.call(call, attempts).await {
        Ok(response) => reply::read(response).await,
        // While the platform stops, it is the likely cause of any failure.
        Err(failure) if is_unreached(&failure) || queue.closing.is_cancelled() => {
            tokio::time::sleep(UNREACHED_PAUSE).await;
            return postponed(id, queue.now());
        }
        Err(failure) => reply::of_failure(&failure),
    };
    let next = match judge(&reply, &policy, failures) {
        Verdict::Succeeded => Next::Succeeded,
        Verdict::Refused => Next::Failed("refused"),
        Verdict::Exhausted => Next::Failed("exhausted"),
        Verdict::RetryAfter(pause) if (queue.earliest_now)() + pause > expires_at => Next::Failed("expired"),
        Verdict::RetryAfter(pause) => Next::Retry(queue.now() + pause),
    };
    counted(id, next, Some(reply))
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
    Outcome { id, next: Next::Retry(until), result: None }
}

fn counted(id: String, next: Next, reply: Option<Reply>) -> Outcome {
    let label = match next {
        Next::Succeeded => "succeeded",
        Next::Retry(_) => "retried",
        Next::Failed(_) => "failed",
    };
    METRICS.invocations.of(label).inc();
    Outcome { id, next, result: reply.as_ref().map(reply::stored) }
}
