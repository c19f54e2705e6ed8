//! A function's answer as a tool's result. A failure is a result too, so that the model can read it and try again.

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::CONTENT_TYPE;
use meitner_resources::quantity::Size;
use meitner_router::{HttpError, read_body_within};
use meitner_wire::{Failure, FailureKind};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

const MAX_RESULT_BYTES: u64 = 1 << 20;
const MAX_ERROR_CHARACTERS: usize = 4000;
/// For an answer that comes in pieces.
const READ_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(600);

fn failed(message: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

pub async fn of(answer: Result<Response, Failure>) -> CallToolResult {
    let (head, body) = match answer {
        Ok(response) => response.into_parts(),
        // What a model reads may be sent anywhere.
        Err(failure) => return failed(HttpError::for_anyone(failure).message),
    };
    let content = match read_body_within(body, MAX_RESULT_BYTES, READ_TIMEOUT).await {
        Ok(content) => content,
        Err(failure) if failure.kind == FailureKind::TooLarge => {
            return failed(format!(
                "the function has run, but its answer is over the limit of {}",
                Size(MAX_RESULT_BYTES)
            ));
        }
        Err(failure) => return failed(format!("the function's answer broke off: {failure}")),
    };
    if !head.status.is_success() {
        return failed(format!(
            "the function answered {}: {:.MAX_ERROR_CHARACTERS$}",
            head.status,
            String::from_utf8_lossy(&content)
        ));
    }

    let kind = head.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    let kind = kind.unwrap_or_default().trim().to_ascii_lowercase();
    let block = match kind.split_once('/') {
        Some(("image", _)) => ContentBlock::image(BASE64_STANDARD.encode(&content), &kind),
        Some(("audio", _)) => ContentBlock::audio(BASE64_STANDARD.encode(&content), &kind),
        _ => match str::from_utf8(&content) {
            Ok(text) => ContentBlock::text(text),
            Err(_) => return failed("the function has run, but its answer is not text in UTF-8, an image or audio"),
        },
    };
    let mut result = CallToolResult::success(vec![block]);
    if kind == "application/json" {
        result.structured_content = serde_json::from_slice(&content).ok().filter(Value::is_object);
    }
    result
}
