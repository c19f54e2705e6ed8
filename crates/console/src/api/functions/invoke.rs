//! Calls a function through the API.

use std::time::Instant;

use axum::extract::Request;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use meitner_api::ErrorCode;
use meitner_api::functions::{Headers, Invoked, Trial};
use meitner_deploy::{DeployError, explain};
use meitner_resources::{FunctionReference, Pin};
use meitner_router::{Accepted, Delivery, MayDelay};
use meitner_wire::{Failure, FailureKind};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::de::IgnoredAny;

use super::check_pin;
use super::invoked::{MAX_BODY_BYTES, describe};
use crate::api::Caller;
use crate::request::{MAX_JSON_BYTES, Name, given, json};
use crate::{ApiError, Result};

const MAX_HEADERS: usize = 100;
/// What a person may type into a path, and a browser would encode.
const NOT_IN_URLS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

/// Call a function with a POST, whatever its route's methods
#[utoipa::path(post, path = "/functions/{name}/invoke", operation_id = "invoke_function", params(("name" = String, Path)), request_body(content = Option<Object>, description = "Any body, which is passed on"), responses((status = 200, description = "Done", body = Invoked), (status = 202, description = "Queued, for `X-Fission-Invoke-Mode: async`", body = Object)))]
pub async fn invoke(caller: Caller, Name(name): Name, request: Request) -> Result<Response> {
    caller.function(&name)?;
    let (mut request, body) = request.into_parts();
    let body = caller.read_body(body, MAX_BODY_BYTES).await?;
    describe_body(&mut request.headers, &body);
    let started = Instant::now();
    let response = call(&caller, &name, "/", None, Request::from_parts(request, body.into())).await?;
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
    let trial: Trial = json::parse(&caller.read_body(body, MAX_JSON_BYTES).await?)?;
    let mut reference = FunctionReference::by_name(&name);
    reference.repin(&trial.alias, &trial.version);
    check_pin(&caller, &function, &reference)?;
    let method = given(trial.method).unwrap_or_else(|| "GET".into()).to_ascii_uppercase();
    request.method = method.parse().map_err(|_| ApiError::bad_request("method is not an HTTP method"))?;
    let uri = uri_of(&trial.path.unwrap_or_default())?;
    request.uri = uri.clone();

    let own_host = request.headers.remove(HOST);
    request.headers = headers_of(trial.headers)?;
    if let Some(host) = own_host {
        request.headers.entry(HOST).or_insert(host);
    }
    let body = body_of(trial.body, trial.body_base64)?;
    describe_body(&mut request.headers, &body);
    let started = Instant::now();
    let response = call(&caller, &name, uri.path(), reference.pin(), Request::from_parts(request, body.into())).await?;
    describe(&caller, response, started).await
}

fn uri_of(path: &str) -> Result<Uri> {
    let encoded = utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), NOT_IN_URLS);
    format!("/{encoded}").parse().map_err(|error| ApiError::bad_request(format!("path is not valid: {error}")))
}

fn body_of(text: Option<String>, base64: Option<String>) -> Result<Vec<u8>> {
    match (text, base64) {
        (Some(_), Some(_)) => Err(ApiError::bad_request("give body or body_base64, not both")),
        (None, Some(base64)) => {
            BASE64_STANDARD.decode(base64).map_err(|_| ApiError::bad_request("body_base64 is not base64"))
        }
        (text, None) => Ok(text.unwrap_or_default().into()),
    }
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
    Caller { services, tenant, .. }: &Caller,
    name: &str,
    path: &str,
    pin: Option<Pin>,
    mut request: Request,
) -> Result<Response> {
    request.extensions_mut().insert(MayDelay);
    let target =
        services.router.table.target(&tenant.name, name).ok_or_else(|| DeployError::NoFunction(name.into()))?;
    let delivery = Delivery { target: &target, route: "".into(), path, pin: pin.as_ref() };
    match services.router.call(delivery, request).await {
        Ok(response) => Ok(response),
        Err(failure) => Err(not_answered(explain(&services.catalog, &target.function, failure).await)),
    }
}

/// Sets the headers that go with this body.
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

/// The status 504 would say that the API itself has timed out.
fn not_answered(failure: Failure) -> ApiError {
    if failure.kind == FailureKind::Timeout {
        ApiError::new(ErrorCode::FunctionFailed, failure)
    } else {
        failure.into()
    }
}
