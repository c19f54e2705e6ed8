//! One attempt at a queued call, and what follows from it.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::StreamExt;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use meitner_ledger::invocations::{Claimed, Next, Outcome};
use meitner_resources::Object;
use meitner_router::{GivenUp, QueuedCall};
use meitner_telemetry::METRICS;
use meitner_wire::{Failure, FailureKind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Platform;

const KEPT_OF_A_SUCCESS: usize = 64 * 1024;
const KEPT_OF_A_FAILURE: usize = 4 * 1024;
/// An attempt that does not reach its function keeps its turn for this long, so that a backlog does not spin.
const UNREACHED_PAUSE: Duration = Duration::from_secs(1);
/// Between looks for a function that is missing. A deleted one takes its calls along, so this one may be back.
const MISSING_PAUSE: Duration = Duration::from_secs(5);

/// How an attempt ended. The ledger stores this as JSON.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Reply {
    /// The function's own.
    status: Option<u16>,
    /// Why the function gave no whole answer.
    error: Option<String>,
    content_type: Option<String>,
    /// The body, if it is text.
    body: Option<String>,
    body_base64: Option<String>,
    /// Only the start of the body was kept.
    truncated: bool,
}

impl Reply {
    pub(super) fn of(GivenUp { status, reason, .. }: &GivenUp) -> Self {
        Self { status: *status, error: Some(format!("{reason:.2000}")), ..Self::default() }
    }
}

pub async fn attempt(platform: Arc<Platform>, namespace: String, call: Claimed) -> Outcome {
    let Claimed { id, function, function_uid, attempts, failures, queued_at, request } = call;
    let stored = platform.catalog.functions.get(&namespace, &function);
    let stored = stored.filter(|stored| function_uid.is_empty() || stored.uid() == function_uid);
    let policy = stored.as_ref().and_then(|it| it.spec.invocation.as_ref()?.persistence().ok()).unwrap_or_default();
    let too_late = queued_at + policy.max_age;
    let (next, reply) = match serde_json::from_str(&request) {
        Err(_) => (Next::Failed("unreadable"), None),
        Ok(_) if platform.clock.earliest() > too_late => (Next::Failed("expired"), None),
        Ok(_) if stored.is_none() => {
            return Outcome { id, next: Next::Retry(Timestamp::now() + MISSING_PAUSE), result: None };
        }
        Ok(request) => {
            let call = QueuedCall {
                id: id.clone(),
                namespace,
                function,
                function_uid,
                dedup_key: None,
                request,
                failure: None,
            };
            let reply = match platform.router.deliver(call, attempts).await {
                Ok(response) => read(response).await,
                // While the platform stops, it is the likely cause.
                Err(failure) if is_unreached(&failure) || platform.couriers.closing.is_cancelled() => {
                    tokio::time::sleep(UNREACHED_PAUSE).await;
                    return Outcome { id, next: Next::Retry(Timestamp::now()), result: None };
                }
                Err(failure) => Reply { error: Some(format!("{:.1000}", failure.message)), ..Reply::default() },
            };
            let backoff = policy.backoff(failures + 1);
            let next = match reply.status.filter(|_| reply.error.is_none()) {
                Some(..400) => Next::Succeeded,
                Some(status @ 400..500) if status != 408 && status != 429 => Next::Failed("refused"),
                _ if failures + 1 >= policy.max_attempts => Next::Failed("exhausted"),
                _ if platform.clock.earliest() + backoff > too_late => Next::Failed("expired"),
                _ => Next::Retry(Timestamp::now() + backoff),
            };
            (next, Some(reply))
        }
    };
    let outcome = match next {
        Next::Succeeded => "succeeded",
        Next::Retry(_) => "retried",
        Next::Failed(_) => "failed",
    };
    METRICS.invocations.of(outcome).inc();
    Outcome { id, next, result: reply.map(|reply| serde_json::json!(reply).to_string()) }
}

fn is_unreached(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Unavailable | FailureKind::Overloaded | FailureKind::Suspended)
}

/// Reads the body to its end, because the function is not done before.
async fn read(response: Response) -> Reply {
    let (head, body) = response.into_parts();
    let (mut pieces, mut kept, mut reply) = (body.into_data_stream(), Vec::new(), Reply::default());
    let most = if head.status.as_u16() < 400 { KEPT_OF_A_SUCCESS } else { KEPT_OF_A_FAILURE };
    while reply.error.is_none()
        && let Some(piece) = pieces.next().await
    {
        match piece {
            Ok(piece) => {
                reply.truncated |= kept.len() + piece.len() > most;
                kept.extend(piece.iter().take(most - kept.len()));
            }
            Err(error) => reply.error = Some(format!("{:.1000}", error.to_string())),
        }
    }
    kept.truncate(if reply.error.is_some() { KEPT_OF_A_FAILURE } else { most });
    (reply.body, reply.body_base64) = text_or_base64(&kept, reply.truncated);
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|kind| Some(format!("{:.200}", kind.to_str().ok()?)));
    Reply { status: Some(head.status.as_u16()), content_type, ..reply }
}

/// A body that `is_cut` may end within a character.
pub fn text_or_base64(body: &[u8], is_cut: bool) -> (Option<String>, Option<String>) {
    let text = match str::from_utf8(body) {
        Err(error) if is_cut && error.error_len().is_none() => str::from_utf8(&body[..error.valid_up_to()]).ok(),
        text => text.ok(),
    };
    // JSON would spell each of these in six bytes.
    match text.filter(|text| !text.contains(|it: char| it.is_ascii_control() && !it.is_ascii_whitespace())) {
        Some(text) => (Some(text.into()), None),
        None => (None, Some(BASE64_STANDARD.encode(body))),
    }
}
