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
use serde::Serialize;
use serde::de::IgnoredAny;
use utoipa::ToSchema;

use crate::Result;
use crate::api::extract::{Caller, Name};
use crate::functions::no_function;

/// Each way. Both bodies are held in memory here; `/fn` streams larger ones.
const MAX_BODY_BYTES: u64 = 16 << 20;

#[derive(Serialize, ToSchema)]
pub struct Invoked {
    /// The function's own, even 500.
    status: u16,
    latency_ms: u64,
    /// The body as text.
    response_raw: String,
    /// The body, if it is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    response_base64: Option<String>,
    headers: BTreeMap<String, String>,
    request_id: String,
    /// The call waited for an instance to load.
    cold: bool,
}

/// Call a function with a POST, whatever its route's methods
#[utoipa::path(post, path = "/functions/{name}/invoke", operation_id = "invoke_function", params(("name" = String, Path)), request_body(content = Option<Object>, description = "Any body, which is passed on"), responses((status = 200, description = "Done", body = Invoked)))]
pub async fn invoke(Caller { platform, tenant }: Caller, Name(name): Name, request: Request) -> Result<Json<Invoked>> {
    let find = || platform.router.table.target(&tenant.name, &name).ok_or_else(|| no_function(&name));
    find()?;
    let (mut request, body) = request.into_parts();
    let body = read_body(body, MAX_BODY_BYTES).await?;
    describe_body(&mut request.headers, &body);

    let (target, started) = (find()?, Instant::now());
    let delivery = Delivery { target: &target, route: "".into(), path: "/" };
    let answer = platform.router.call(delivery, Request::from_parts(request, body.into())).await;
    let (mut response, body) = match answer {
        Ok(response) => response.into_parts(),
        Err(failure) => return Err(not_answered(platform.explain(&target.function, failure).await)),
    };
    let body = collect(body).await?;
    let Answered { request_id, cold } = response.extensions.remove().unwrap_or_default();
    Ok(Json(Invoked {
        status: response.status.as_u16(),
        latency_ms: started.elapsed().as_millis() as u64,
        response_raw: String::from_utf8_lossy(&body).into(),
        response_base64: str::from_utf8(&body).is_err().then(|| BASE64_STANDARD.encode(&body)),
        headers: joined(&response.headers),
        request_id,
        cold,
    }))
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
fn joined(headers: &HeaderMap) -> BTreeMap<String, String> {
    let text =
        |name| Vec::from_iter(headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())));
    headers.keys().map(|name| (name.to_string(), text(name).join(", "))).collect()
}
