//! What is kept of a function's answer. The ledger stores it as the JSON of a [`Reply`].

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::StreamExt;
use http::header::CONTENT_TYPE;
use meitner_api::invocations::{Content, Reply};
use meitner_router::GivenUp;
use meitner_wire::Failure;

const KEPT_OF_A_SUCCESS: usize = 64 * 1024;
const KEPT_OF_A_FAILURE: usize = 4 * 1024;

pub fn stored(reply: &Reply) -> String {
    serde_json::json!(reply).to_string()
}

/// The last result of a call that a trigger has given up on, as it is stored.
pub fn of_trigger(given_up: &GivenUp) -> String {
    let error = format!("{:.2000}", given_up.reason);
    stored(&Reply { status: given_up.status, error: Some(error), ..Reply::default() })
}

pub fn of_failure(failure: &Failure) -> Reply {
    Reply { error: Some(format!("{:.1000}", failure.message)), ..Reply::default() }
}

/// Reads the body to its end, because the function is not done before.
pub async fn read(response: Response) -> Reply {
    let (head, body) = response.into_parts();
    let limit = if head.status.as_u16() < 400 { KEPT_OF_A_SUCCESS } else { KEPT_OF_A_FAILURE };
    let mut chunks = body.into_data_stream();
    let mut kept = Vec::new();
    let mut truncated = false;
    let mut error = None;
    while let Some(chunk) = chunks.next().await {
        match chunk {
            Ok(chunk) => {
                truncated |= kept.len() + chunk.len() > limit;
                kept.extend(chunk.iter().take(limit - kept.len()));
            }
            Err(cause) => {
                error = Some(format!("{:.1000}", cause.to_string()));
                truncated |= kept.len() > KEPT_OF_A_FAILURE;
                kept.truncate(KEPT_OF_A_FAILURE);
                break;
            }
        }
    }
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    Reply {
        status: Some(head.status.as_u16()),
        error,
        content_type: content_type.map(|value| format!("{value:.200}")),
        content: text_or_base64(&kept, truncated),
        truncated,
        request_id: None,
    }
}

/// A body that `is_truncated` may end within a character.
pub fn text_or_base64(body: &[u8], is_truncated: bool) -> Content {
    let text = match str::from_utf8(body) {
        Err(error) if is_truncated && error.error_len().is_none() => str::from_utf8(&body[..error.valid_up_to()]).ok(),
        text => text.ok(),
    };
    // JSON would spell each of these in six bytes.
    let is_binary = |character: char| character.is_ascii_control() && !character.is_ascii_whitespace();
    match text {
        Some(text) if !text.contains(is_binary) => Content { body: Some(text.into()), body_base64: None },
        _ => Content { body: None, body_base64: Some(BASE64_STANDARD.encode(body)) },
    }
}
