//! Calls a function through the API.

use std::collections::BTreeMap;
use std::time::Instant;

use axum::extract::Request;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use meitner_api::ErrorCode;
use meitner_resources::{FunctionReference, Pin};
use meitner_router::{Accepted, Delivery, read_body};
use meitner_wire::{Failure, FailureKind};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use utoipa::ToSchema;

use super::invoked::{Invoked, MAX_BODY_BYTES, describe};
use crate::api::extract::{Caller, MAX_JSON_BYTES, Name, given, parse};
use crate::functions::no_function;
use crate::{ApiError, Result};

const MAX_HEADERS: usize = 100;
/// What a person may type into a path, and a browser would encode.
const NOT_IN_URLS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// Default GET.
    method: Option<String>,
    /// What the function sees, with any query. Default `/`.
    path: Option<String>,
    /// An object, or an array of names and values.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    headers: Option<Headers>,
    body: Option<String>,
    body_base64: Option<String>,
    /// An alias to call instead of the latest code.
    alias: Option<String>,
    /// Or a version.
    version: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an object of texts, or an array of [name, value]")]
enum Headers {
    Object(BTreeMap<String, String>),
    Pairs(Vec<(String, String)>),
}

/// Call a function with a POST, whatever its route's methods
#[utoipa::path(post, path = "/functions/{name}/invoke", operation_id = "invoke_function", params(("name" = String, Path)), request_body(content = Option<Object>, description = "Any body, which is passed on"), responses((status = 200, description = "Done", body = Invoked), (status = 202, description = "Queued, for `X-Fission-Invoke-Mode: async`", body = Object)))]
pub async fn invoke(caller: Caller, Name(name): Name, request: Request) -> Result<Response> {
    caller.function(&name)?;
    let (mut request, body) = request.into_parts();
    let body = read_body(body, MAX_BODY_BYTES).await?;
    describe_body(&mut request.headers, &body);
    let started = Instant::now();
    let response = call(&caller, &name, ("/", None), Request::from_parts(request, body.into())).await?;
    if response.extensions().get::<Accepted>().is_some() {
        return Ok(response);
    }
    describe(&caller, response, started).await
}

/// Call a function with any method, path, headers and body
#[utoipa::path(post, path = "/functions/{name}/test", operation_id = "test_function", params(("name" = String, Path)), request_body = Trial, responses((status = 200, description = "Done", body = Invoked)))]
pub async fn test(caller: Caller, Name(name): Name, request: Request) -> Result<Response> {
    let function = caller.function(&name)?;
    let (mut request, body) = request.into_parts();
    let trial: Trial = parse(&read_body(body, MAX_JSON_BYTES).await?)?;
    let mut reference = FunctionReference::by_name(&name);
    reference.repin(&trial.alias, &trial.version);
    caller.check_pin(&function, &reference)?;
    let method = given(trial.method).unwrap_or_else(|| "GET".into()).to_ascii_uppercase();
    request.method = method.parse().map_err(|_| ApiError::bad_request("method is not an HTTP method"))?;
    let path = trial.path.unwrap_or_default();
    let path = format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(&path), NOT_IN_URLS));
    let uri: Uri = path.parse().map_err(|error| ApiError::bad_request(format!("path is not valid: {error}")))?;
    request.uri = uri.clone();

    let host = std::mem::replace(&mut request.headers, headers_of(trial.headers)?).remove(HOST);
    if !request.headers.contains_key(HOST) {
        request.headers.extend(host.map(|host| (HOST, host)));
    }
    let body = match (trial.body, trial.body_base64) {
        (Some(_), Some(_)) => return Err(ApiError::bad_request("give body or body_base64, not both")),
        (_, Some(text)) => {
            BASE64_STANDARD.decode(text).map_err(|_| ApiError::bad_request("body_base64 is not base64"))?
        }
        (text, _) => text.unwrap_or_default().into(),
    };
    describe_body(&mut request.headers, &body);
    let (started, request) = (Instant::now(), Request::from_parts(request, body.into()));
    describe(&caller, call(&caller, &name, (uri.path(), reference.pin()), request).await?, started).await
}

fn headers_of(headers: Option<Headers>) -> Result<HeaderMap> {
    let pairs = match headers {
        Some(Headers::Object(headers)) => headers.into_iter().collect(),
        Some(Headers::Pairs(pairs)) => pairs,
        None => Vec::new(),
    };
    if pairs.len() > MAX_HEADERS {
        return Err(ApiError::bad_request(format!("headers has more than {MAX_HEADERS} entries")));
    }
    let header = |(name, value): (String, String)| {
        let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_bytes(value.trim().as_bytes()).ok());
        header.ok_or_else(|| ApiError::bad_request(format!("headers has an invalid name or value at {name:.100?}")))
    };
    pairs.into_iter().map(header).collect()
}

async fn call(
    Caller { platform, tenant }: &Caller,
    name: &str,
    (path, pin): (&str, Option<Pin>),
    request: Request,
) -> Result<Response> {
    let target = platform.router.table.target(&tenant.name, name).ok_or_else(|| no_function(name))?;
    match platform.router.call(Delivery { target: &target, route: "".into(), path, pin: pin.as_ref() }, request).await {
        Ok(response) => Ok(response),
        Err(failure) => Err(not_answered(platform.explain(&target.function, failure).await)),
    }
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

fn not_answered(failure: Failure) -> ApiError {
    if failure.kind == FailureKind::Timeout {
        ApiError::new(ErrorCode::FunctionFailed, failure)
    } else {
        failure.into()
    }
}
