//! Calls a function with a POST, and describes its answer as JSON.

use std::collections::BTreeMap;
use std::time::Instant;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::StreamExt;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use meitner_resources::quantity::Size;
use meitner_router::{Answered, Delivery, HttpError, read_body};
use meitner_wire::{Failure, FailureKind};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Result;
use crate::api::extract::{Caller, Name, no_function};

/// Each way. Both bodies are held in memory here; `/fn` streams larger ones.
const MAX_BODY_BYTES: u64 = 16 << 20;

pub async fn invoke(Caller { platform, tenant }: Caller, Name(name): Name, request: Request) -> Result<Json<Value>> {
    let find = || platform.router.table.target(&tenant.name, &name).ok_or_else(|| no_function(&name));
    find()?;
    let (mut request, body) = request.into_parts();
    let body = read_body(body, MAX_BODY_BYTES).await?;
    describe_body(&mut request.headers, &body);

    let (target, started) = (find()?, Instant::now());
    let delivery = Delivery { target: &target, route: "".into(), path: "/" };
    let answer = platform.router.call(delivery, Request::from_parts(request, body.into())).await;
    let (response, body) = answer.map_err(not_answered)?.into_parts();
    let body = collect(body).await?;

    let mut answer = json!({
        "status": response.status.as_u16(),
        "latency_ms": started.elapsed().as_millis(),
        "response_raw": String::from_utf8_lossy(&body),
        "headers": joined(&response.headers),
    });
    if let Some(Answered { request_id, cold }) = response.extensions.get() {
        (answer["request_id"], answer["cold"]) = (json!(request_id), json!(cold));
    }
    if str::from_utf8(&body).is_err() {
        answer["response_base64"] = BASE64_STANDARD.encode(body).into();
    }
    Ok(Json(answer))
}

fn describe_body(headers: &mut HeaderMap, body: &[u8]) {
    headers.insert(CONTENT_LENGTH, body.len().into());
    // The answer is to be read as text.
    headers.remove(ACCEPT_ENCODING);
    // What `curl -d` calls any body.
    let is_unnamed = headers.get(CONTENT_TYPE).is_none_or(|kind| kind == "application/x-www-form-urlencoded");
    if is_unnamed
        && matches!(body.trim_ascii_start(), [b'{' | b'[', ..])
        && serde_json::from_slice::<IgnoredAny>(body).is_ok()
    {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
}

fn not_answered(failure: Failure) -> HttpError {
    if failure.kind == FailureKind::Timeout { HttpError::new(StatusCode::BAD_GATEWAY, failure) } else { failure.into() }
}

async fn collect(body: Body) -> Result<Vec<u8>> {
    let (mut pieces, mut whole) = (body.into_data_stream(), Vec::new());
    while let Some(piece) = pieces.next().await {
        whole.extend_from_slice(&piece.map_err(|error| HttpError::new(StatusCode::BAD_GATEWAY, error))?);
        if whole.len() as u64 > MAX_BODY_BYTES {
            let message =
                format!("the response is over {}, the most for invoke; call the function at /fn", Size(MAX_BODY_BYTES));
            return Err(HttpError::new(StatusCode::BAD_GATEWAY, message));
        }
    }
    Ok(whole)
}

/// One text for each name.
fn joined(headers: &HeaderMap) -> BTreeMap<&str, String> {
    let text =
        |name| Vec::from_iter(headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())));
    headers.keys().map(|name| (name.as_str(), text(name).join(", "))).collect()
}
