//! `/v1/state`: Fission's protocol, and an increment.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use http::header::{CONTENT_TYPE, IF_MATCH};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use meitner_resources::{ByteString, MAX_VALUE_BYTES, rules};
use meitner_state::{Action, Keys, MAX_KEY_BYTES, MAX_PAGE_KEYS, Operation, StateError};
use meitner_wire::FailureKind;
use meitner_wire::door::Code;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::room::{Room, Share};
use crate::{Result, bad_request, decoded};

const VERSION: &str = "x-fission-state-version";
const TTL: &str = "x-fission-state-ttl";
/// The largest value in base64, and the fields around it.
const MAX_SWAP_BYTES: u64 = MAX_VALUE_BYTES * 3 / 2;
const MAX_INCREMENT_BYTES: u64 = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Swap {
    expect_version: u64,
    /// Go sends null for no bytes.
    value: Option<ByteString>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Increment {
    by: Option<i64>,
    ttl: Option<String>,
}

/// `rest` is what follows `/v1/state` in the path.
pub async fn serve(keys: &Keys, room: &Room, rest: &str, request: Request) -> Result<Response> {
    let rest = rest.strip_prefix('/');
    let (key, verb) = rest.and_then(|rest| rest.split_once('/')).unwrap_or((rest.unwrap_or_default(), ""));
    let key = decoded(key)?;
    match (request.method(), rest, verb) {
        (&Method::GET, Some(_), "") => get(keys, room, &key).await,
        // The others are boxed, to keep the future of a read small.
        (&Method::GET, None, _) => Box::pin(list(keys, room, request.uri().query().unwrap_or_default())).await,
        (&Method::PUT | &Method::DELETE, Some(_), "") | (&Method::POST, Some(_), "cas" | "increment") => {
            Box::pin(write(keys, room, &key, verb, request)).await
        }
        _ => {
            Err(bad_request("a key takes GET, PUT and DELETE, and POST at /cas and /increment; write a / in it as %2F"))
        }
    }
}

async fn get(keys: &Keys, room: &Room, key: &str) -> Result<Response> {
    let mut reserved = None;
    loop {
        let Some(entry) = keys.get(key).await? else {
            return Err(Code::NotFound.because(format!("there is no key {key:.200?}")).into());
        };
        if let Some(share) = reserved.or_else(|| room.try_reserve_answer(entry.value.len())) {
            return Ok(with_version(entry.version, Some(share.into_body(entry.value))));
        }
        // Those who wait must hold no value.
        drop(entry);
        reserved = Some(room.reserve_answer(MAX_VALUE_BYTES).await);
    }
}

async fn list(keys: &Keys, room: &Room, query: &str) -> Result<Response> {
    let (mut prefix, mut cursor, mut limit) = (String::new(), None, 0);
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
        match &*name {
            "prefix" => prefix = value.into(),
            "cursor" => cursor = Some(value),
            "limit" => limit = value.parse().map_err(|_| bad_request("limit must be a whole number"))?,
            _ => return Err(bad_request(format!("unknown parameter `{name:.64}`, expected prefix, cursor or limit"))),
        }
    }
    let share = room.reserve_answer((2 * MAX_PAGE_KEYS * MAX_KEY_BYTES) as u64).await;
    let page = keys.list(&prefix, cursor.as_deref(), limit).await?;
    let mut answer = json!({ "keys": page.keys.into_iter().map(|listed| listed.key).collect::<Vec<_>>() });
    if let Some(cursor) = page.cursor {
        answer["cursor"] = cursor.into();
    }
    Ok(as_json(share, &answer))
}

async fn write(keys: &Keys, room: &Room, key: &str, verb: &str, request: Request) -> Result<Response> {
    let (request, body) = request.into_parts();
    let mut if_version = expected_version(&request.headers)?;
    let ttl = request.headers.get(TTL).map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned());
    let (_share, action) = match verb {
        "cas" => {
            let (share, content) = read_value(keys, room, key, body, MAX_SWAP_BYTES).await?;
            let Swap { expect_version, value } = parse(&content)?;
            if_version = Some(expect_version);
            (Some(share), Action::Set { value: value.unwrap_or_default().0, ttl: duration(ttl)? })
        }
        "increment" => {
            let (_, content) = room.read(body, MAX_INCREMENT_BYTES).await?;
            let fields: Increment = if content.is_empty() { Increment::default() } else { parse(&content)? };
            (None, Action::Increment { by: fields.by.unwrap_or(1), ttl: duration(fields.ttl.or(ttl))? })
        }
        _ if request.method == Method::DELETE => (None, Action::Delete),
        _ => {
            let (share, content) = read_value(keys, room, key, body, keys.limits().max_value_bytes).await?;
            (Some(share), Action::Set { value: content.into(), ttl: duration(ttl)? })
        }
    };
    let outcome = keys.perform(Operation { key: key.into(), action, if_version }).await?;
    Ok(with_version(outcome.version, outcome.value.map(Body::from)))
}

async fn read_value(keys: &Keys, room: &Room, key: &str, body: Body, limit: u64) -> Result<(Share, bytes::Bytes)> {
    room.read(body, limit).await.map_err(|failure| match failure.kind {
        FailureKind::TooLarge => {
            StateError::ValueTooLarge { key: key.into(), limit: keys.limits().max_value_bytes }.into()
        }
        _ => failure.into(),
    })
}

fn expected_version(headers: &HeaderMap) -> Result<Option<u64>> {
    let parse = |text: &HeaderValue| text.to_str().ok()?.parse().ok();
    let version =
        |text| parse(text).ok_or_else(|| bad_request("If-Match must be a version: a whole number, with no quotes"));
    headers.get(IF_MATCH).map(version).transpose()
}

pub fn duration(ttl: Option<String>) -> Result<Option<Duration>> {
    ttl.filter(|text| !text.is_empty()).map(|text| rules::span("ttl", &text).map_err(bad_request)).transpose()
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| bad_request(format!("the body is not as expected: {:.300}", error.to_string())))
}

/// A key that is absent has no version.
fn with_version(version: u64, value: Option<Body>) -> Response {
    let has_value = value.is_some();
    let mut response = Response::new(value.unwrap_or_default());
    if has_value {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
    } else {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    if version > 0 {
        response.headers_mut().insert(VERSION, version.into());
    }
    response
}

pub fn as_json(share: Share, answer: &Value) -> Response {
    let mut response = Response::new(share.into_body(answer.to_string().into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
