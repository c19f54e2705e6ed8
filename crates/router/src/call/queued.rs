//! Asynchronous calls: a request is written down, and made again from that for each attempt.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use meitner_resources::{ASYNC, ByteString, Function, FunctionReference, Object, Pin, rules};
use meitner_telemetry::RequestId;
use meitner_wire::{Failure, FailureKind};
use serde::{Deserialize, Serialize};

use super::{Delivery, FromTrigger, Lineage, Params, Peer, headers, read_body};
use crate::Router;

pub(crate) const MODE: HeaderName = HeaderName::from_static("x-fission-invoke-mode");
const DEDUP_KEY: &str = "x-fission-dedup-key";
pub(super) const ID: &str = "x-fission-invocation-id";
const ATTEMPT: &str = "x-fission-invocation-attempt";
pub(super) const DELAY: &str = "x-meitner-delay";
const MAX_DELAY_DAYS: u64 = 30;
/// Those of a trigger's own that a call keeps while it is queued.
const TRIGGER_HEADERS: [&str; 5] = [
    "x-fission-mqtrigger-topic",
    "x-fission-mqtrigger-resptopic",
    "x-fission-mqtrigger-errortopic",
    "x-fission-timer-name",
    "x-fission-timer-tick",
];
pub const MAX_QUEUED_BODY_BYTES: u64 = 256 * 1024;
const MAX_KEY_BYTES: usize = 256;

/// The extension of the response to a call that has been queued.
#[derive(Clone, Copy)]
pub struct Accepted;

/// The extension of a request from the tenant itself. A stranger's calls must not take room in the queue for days.
#[derive(Clone, Copy)]
pub struct MayDelay;

#[derive(Serialize, Deserialize)]
pub struct QueuedCall {
    /// For a call from outside, that of the request which brought it, so that all its attempts are logged under one.
    pub id: String,
    pub namespace: String,
    pub function: String,
    /// Empty if only the name is known.
    #[serde(default)]
    pub function_uid: String,
    pub dedup_key: Option<String>,
    pub request: KeptRequest,
    /// Makes it a dead letter from the start.
    #[serde(default)]
    pub failure: Option<GivenUp>,
}

impl QueuedCall {
    fn new(id: RequestId, function: &Function, dedup_key: Option<String>, request: KeptRequest) -> Self {
        Self {
            id: id.to_string(),
            namespace: function.namespace().into(),
            function: function.name().into(),
            function_uid: function.uid().into(),
            dedup_key,
            request,
            failure: None,
        }
    }
}

/// How a trigger's own attempts at a call ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct GivenUp {
    pub attempts: u32,
    /// The function's own, in the last attempt.
    pub status: Option<u16>,
    pub reason: String,
}

/// The ledger stores this as JSON, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub struct KeptRequest {
    pub method: String,
    /// The path and query that were asked for.
    pub url: String,
    /// The path that the function sees.
    pub path: String,
    pub pin: Option<Pin>,
    pub body: ByteString,
    route: String,
    headers: Vec<(String, ByteString)>,
    params: Vec<(String, Vec<u8>)>,
    peer: Option<Peer>,
    #[serde(default)]
    place: crate::place::Place,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    from_trigger: Vec<(String, String)>,
    /// What its attempts are logged under, if not its own id: that of the call which it has come from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    #[serde(default)]
    pub lineage: Lineage,
    #[serde(default)]
    pub terms: Terms,
}

/// What holds for one queued call, whatever its function's policy.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// Until its first attempt.
    pub delay: Duration,
    pub max_attempts: Option<u32>,
    /// The topics that get its answer, and the cause of its failure.
    pub response_topic: Option<String>,
    pub error_topic: Option<String>,
    /// How many destinations in a row have led to it.
    pub destinations: u32,
}

impl KeptRequest {
    /// For a request that the platform itself makes.
    pub fn of(request: &http::Request<Bytes>, pin: Option<Pin>) -> Self {
        let own = request.extensions().get().into_iter().flat_map(|FromTrigger(headers)| headers);
        Self {
            method: request.method().to_string(),
            url: request.uri().to_string(),
            path: request.uri().path().into(),
            pin,
            body: ByteString(request.body().to_vec()),
            route: String::new(),
            headers: kept_headers(request.headers()),
            params: Vec::new(),
            peer: None,
            place: Default::default(),
            from_trigger: own.map(|(name, value)| (name.to_string(), value.clone())).collect(),
            request_id: None,
            lineage: Lineage::default(),
            terms: Terms::default(),
        }
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.0.as_slice())
    }
}

/// A trigger's own calls are never queued, whatever headers a record brings.
pub(super) fn is_asked_for(request: &Request) -> Result<bool, Failure> {
    let mode = request.headers().get(MODE).map(HeaderValue::as_bytes);
    // A call with a delay must never run at once.
    match mode.or(request.headers().contains_key(DELAY).then_some(ASYNC.as_bytes())) {
        None => Ok(false),
        Some(_) if request.extensions().get::<FromTrigger>().is_some() => Ok(false),
        Some(mode) if mode.eq_ignore_ascii_case(ASYNC.as_bytes()) => Ok(true),
        Some(mode) if mode.eq_ignore_ascii_case(b"sync") || mode.is_empty() => Ok(false),
        Some(_) => Err(FailureKind::BadRequest.because("X-Fission-Invoke-Mode must be async or sync")),
    }
}

fn dedup_key(headers: &HeaderMap) -> Result<Option<String>, Failure> {
    let Some(key) = headers.get(DEDUP_KEY).filter(|key| !key.is_empty()) else { return Ok(None) };
    match str::from_utf8(key.as_bytes()) {
        Ok(key) if key.len() <= MAX_KEY_BYTES => Ok(Some(key.into())),
        _ => {
            Err(FailureKind::BadRequest
                .because(format!("X-Fission-Dedup-Key must be up to {MAX_KEY_BYTES} bytes of text")))
        }
    }
}

fn delay(request: &http::request::Parts) -> Result<Duration, Failure> {
    let Some(text) = request.headers.get(DELAY) else { return Ok(Duration::ZERO) };
    if request.extensions.get::<MayDelay>().is_none() {
        return Err(
            FailureKind::BadRequest.because("X-Meitner-Delay is only for the tenant's own tokens and functions")
        );
    }
    let delay = text.to_str().ok().and_then(|text| rules::span(DELAY, text).ok());
    delay.filter(|delay| delay.as_secs() <= MAX_DELAY_DAYS * 24 * 3600).ok_or_else(|| {
        FailureKind::BadRequest
            .because(format!("the delay must be a time such as 90s or 10m, and at most {MAX_DELAY_DAYS}d"))
    })
}

fn no_function(name: &str) -> Failure {
    FailureKind::Load.because(format!("there is no function {name:?}"))
}

fn kept_headers(headers: &HeaderMap) -> Vec<(String, ByteString)> {
    headers::for_the_function(headers).map(|(name, value)| (name.into(), ByteString(value.as_bytes().into()))).collect()
}

impl Router {
    pub(super) async fn enqueue(&self, delivery: &Delivery<'_>, request: Request) -> Result<Response, Failure> {
        let Delivery { target, route, path, pin } = delivery;
        if let Some(suspension) = target.suspension() {
            return Err(suspension.clone());
        }
        let _permit = target.take_permit()?;
        let (mut request, body) = request.into_parts();
        let dedup_key = dedup_key(&request.headers)?;
        let terms = Terms { delay: delay(&request)?, ..Terms::default() };
        let lineage = request.extensions.remove::<Lineage>();
        // One request can lead to many calls, each of which needs an id.
        let (id, request_id) = match lineage {
            Some(_) => (RequestId::random(), RequestId::current()),
            None => (RequestId::current_or_new(), None),
        };
        let body = read_body(body, MAX_QUEUED_BODY_BYTES.min(self.max_body_bytes)).await?;
        if !body.is_empty() {
            request.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        // The result is to be read as text.
        request.headers.remove(ACCEPT_ENCODING);
        let request = KeptRequest {
            method: request.method.to_string(),
            url: request.uri.path_and_query().map_or("/", |url| url.as_str()).into(),
            path: path.to_string(),
            pin: pin.cloned(),
            body: ByteString(body.into()),
            route: route.to_string(),
            headers: kept_headers(&request.headers),
            params: request.extensions.get().cloned().map(|Params(params)| params).unwrap_or_default(),
            peer: request.extensions.get().copied(),
            place: request.extensions.remove().unwrap_or_default(),
            from_trigger: Vec::new(),
            request_id: request_id.map(|id| id.to_string()),
            lineage: lineage.unwrap_or_default(),
            terms,
        };
        let call = QueuedCall::new(id, &target.function, dedup_key, request);
        let id = self.submit(call).await?;
        let answer = Json(serde_json::json!({ "invocationId": id }));
        Ok((StatusCode::ACCEPTED, [(ID, id)], axum::Extension(Accepted), answer).into_response())
    }

    /// Puts a call that a trigger has given up on among the tenant's dead letters. Repeats with one key are kept once.
    pub async fn keep_dead_letter(
        &self,
        (namespace, function): (&str, &FunctionReference),
        request: &http::Request<Bytes>,
        key: Option<String>,
        failure: GivenUp,
    ) -> Result<String, Failure> {
        let target = self.table.target(namespace, &function.name).ok_or_else(|| no_function(&function.name))?;
        let call =
            QueuedCall::new(RequestId::random(), &target.function, key, KeptRequest::of(request, function.pin()));
        self.submit(QueuedCall { failure: Some(failure), ..call }).await
    }

    /// Queues a trigger's call. Repeats with one id are queued once.
    pub async fn queue_for_trigger(
        &self,
        (namespace, function): (&str, &FunctionReference),
        request: &http::Request<Bytes>,
        id: RequestId,
        terms: Terms,
    ) -> Result<String, Failure> {
        let target = self.table.target(namespace, &function.name).ok_or_else(|| no_function(&function.name))?;
        let request = KeptRequest { terms, ..KeptRequest::of(request, function.pin()) };
        self.submit(QueuedCall::new(id, &target.function, None, request)).await
    }

    async fn submit(&self, call: QueuedCall) -> Result<String, Failure> {
        let registrar = self.registrar.get();
        registrar.ok_or_else(|| FailureKind::Unavailable.because("there is no queue yet"))?.enqueue(call).await
    }

    /// Makes one attempt at a queued call.
    pub async fn deliver(&self, call: QueuedCall, attempt: u32) -> Result<Response, Failure> {
        let QueuedCall { id, namespace, function, function_uid, request: kept, .. } = call;
        let target = self.table.target(&namespace, &function);
        let target = target.filter(|target| function_uid.is_empty() || target.function.uid() == function_uid);
        let target = target.ok_or_else(|| no_function(&function))?;
        let request_id = RequestId::parse(kept.request_id.as_ref().unwrap_or(&id)).unwrap_or_else(RequestId::random);

        let mut own_headers = Vec::new();
        for (name, value) in kept.from_trigger {
            if let Some(known) = TRIGGER_HEADERS.into_iter().find(|known| *known == name) {
                own_headers.push((known, value));
            }
        }
        own_headers.push((ID, id));
        own_headers.push((ATTEMPT, attempt.to_string()));

        let mut request = Request::builder()
            .method(kept.method.as_str())
            .uri(kept.url)
            .extension(kept.place)
            .extension(kept.lineage)
            .extension(Params(kept.params))
            .extension(FromTrigger(own_headers));
        if let Some(peer) = kept.peer {
            request = request.extension(peer);
        }
        for (name, value) in kept.headers {
            request = request.header(name, value.0);
        }
        let request = request.body(Body::from(kept.body.0)).map_err(|error| FailureKind::BadRequest.because(error))?;
        let delivery = Delivery { target: &target, route: kept.route.into(), path: &kept.path, pin: kept.pin.as_ref() };
        request_id.scope(self.call(delivery, request)).await
    }
}
