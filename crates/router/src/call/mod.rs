//! One call: an HTTP request becomes frames, and frames become the response.

mod body;
mod headers;
mod job;
mod lineage;
mod load;
mod observed;
mod queued;
mod release;
mod socket;
mod usage;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use body::{Download, too_large};
pub use body::{read_body, read_body_within};
use bytes::Bytes;
pub(crate) use headers::Params;
use http::header::CONTENT_LENGTH;
use http::{HeaderValue, Method, StatusCode};
pub use job::{Job, Log, VolumeJob};
pub use lineage::{DEPTH, Lineage, TooDeep};
use meitner_resources::{ASYNC, MessageQueueTriggerSpec, Object, Pin};
use meitner_telemetry::RequestId;
use meitner_wire::{Failure, FailureKind, Frame, HeadWriter, Kind, REQUEST_WINDOW_BYTES};
use observed::Observed;
pub(crate) use queued::MODE;
pub use queued::{Accepted, GivenUp, KeptRequest, MAX_QUEUED_BODY_BYTES, MayDelay, QueuedCall, Terms};
use serde::{Deserialize, Serialize};
pub(crate) use socket::Sockets;
use tokio::sync::OwnedSemaphorePermit;
use usage::CallUsage;
pub(crate) use usage::Stopwatch;

use crate::link::Call;
use crate::place::{Place, Redirects};
use crate::table::Placement;
use crate::{Matched, Router, Target, error};

/// How many cells that serve only one call may turn out to be used up, before the call fails.
const MAX_SPENT_CELLS: u32 = 5;

/// The extension of a request that says who connected.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Peer {
    pub address: SocketAddr,
    pub has_tls: bool,
}

/// The extension of a request that a trigger makes: headers that no client could send.
#[derive(Clone, Debug)]
pub struct FromTrigger(pub Vec<(&'static str, String)>);

impl FromTrigger {
    pub fn of_queue(spec: &MessageQueueTriggerSpec) -> Self {
        Self(vec![
            ("x-fission-mqtrigger-topic", spec.topic.clone()),
            ("x-fission-mqtrigger-resptopic", spec.response_topic().unwrap_or_default().into()),
            ("x-fission-mqtrigger-errortopic", spec.error_topic().unwrap_or_default().into()),
        ])
    }
}

/// The extension of a function's response.
#[derive(Clone, Debug, Default)]
pub struct Answered {
    pub request_id: String,
    /// The call waited for its instance to load.
    pub cold: bool,
}

fn was_cold(response: &Response) -> bool {
    response.extensions().get::<Answered>().is_some_and(|answered| answered.cold)
}

/// Where a request goes.
pub struct Delivery<'a> {
    pub target: &'a Target,
    /// What the call is usage under.
    pub route: Arc<str>,
    /// The path that the function sees.
    pub path: &'a str,
    pub pin: Option<&'a Pin>,
}

impl Router {
    /// Calls the function that a lookup found.
    pub async fn call_route(&self, matched: &Matched, mut request: Request) -> Result<Response, Failure> {
        if !matched.params.is_empty() {
            request.extensions_mut().insert(matched.params.clone());
        }
        if matched.is_async {
            request.headers_mut().insert(MODE, HeaderValue::from_static(ASYNC));
        }
        let Matched { target, route, path, pin, .. } = matched;
        // The server sends no body in answer to it anyway.
        if request.method() == Method::HEAD && !matched.lists_head {
            *request.method_mut() = Method::GET;
        }
        let place = Place::of(&mut request, path);
        let mut redirects = None;
        if target.is_app {
            if let Some(redirect) = place.redirect_to_slash(&request, path) {
                return Ok(redirect);
            }
            redirects = Redirects::new(&place, request.headers());
        }
        request.extensions_mut().insert(place);
        let mut response =
            self.call(Delivery { target, route: route.clone(), path, pin: pin.as_deref() }, request).await?;
        if let Some(redirects) = redirects {
            redirects.mend(response.headers_mut());
        }
        Ok(response)
    }

    /// Returns when the head of the response has come, or an asynchronous call is queued. A call is never sent twice.
    pub async fn call(&self, delivery: Delivery<'_>, mut request: Request) -> Result<Response, Failure> {
        // A target that gets the call in place of the delivery's own: a version, or the function once it is built.
        let mut other = delivery.pin.map(|pin| self.table.pinned(delivery.target, pin)).transpose()?;
        if queued::is_asked_for(&request)? {
            return Box::pin(self.enqueue(&delivery, request)).await;
        }
        let permit = delivery.target.take_permit();
        if let Some(patience) = delivery.target.successor_wait().filter(|_| other.is_none() && permit.is_ok()) {
            let successor = self.table.successor(delivery.target, |next| next.successor_wait().is_none());
            // Boxed, to keep the future of a warm call small.
            other = Box::pin(tokio::time::timeout(patience, successor)).await.ok().flatten();
        }
        let target = other.as_deref().unwrap_or(delivery.target);
        // Before it is usage: a suspended tenant has no calls to pay for.
        if let Some(suspension) = target.suspension() {
            return Err(suspension.clone());
        }
        let observed = Observed::begin(target, &delivery.route, &mut request);
        let mut in_flight = target.counts.begin(delivery.route, request.method());
        let mut usage = CallUsage { account: &target.account, is_error: false, is_cold: false };
        let answer = match permit {
            Ok(permit) => self.exchange(target, delivery.path, request, permit).await,
            Err(refusal) => Err(refusal),
        };
        let cold = answer.as_ref().is_ok_and(was_cold);
        let status = answer.as_ref().map_or_else(error::status_of, Response::status);
        in_flight.status = Some(status);
        in_flight.was_cold = cold;
        in_flight.failed_to_load = answer.as_ref().is_err_and(|failure| failure.kind == FailureKind::Load);
        usage.is_error = answer.is_err() || status.as_u16() >= 500;
        usage.is_cold = cold;
        match &answer {
            Ok(_) if cold => target.note_load(Ok(())),
            Err(failure) if failure.kind == FailureKind::Load => {
                target.note_load(Err(failure.clone()));
                self.sight_call(target, Some(failure));
            }
            _ => {}
        }
        if answer.is_ok() {
            self.register(target);
            self.sight_call(target, None);
        }
        observed.end(&answer);
        answer
    }

    async fn exchange(
        &self,
        target: &Target,
        path: &str,
        request: Request,
        permit: OwnedSemaphorePermit,
    ) -> Result<Response, Failure> {
        let (mut request, body) = request.into_parts();
        let socket =
            if body.is_end_stream() { self.sockets.admit(target.function.namespace(), &mut request)? } else { None };
        let is_socket = socket.is_some();
        let request_id = RequestId::current_or_new().to_string();
        let report = |failure: &Failure| self.report(target, &request_id, failure);
        target.placement().inspect_err(report)?;

        // A small body goes with the head, so that a slow client holds no instance.
        let (first, mut rest) = match body.size_hint().exact() {
            Some(0) => (Bytes::new(), None),
            Some(length) if length > self.max_body_bytes => return Err(too_large(self.max_body_bytes)),
            Some(length) if length <= REQUEST_WINDOW_BYTES as u64 => (read_body(body, length).await?, None),
            _ => (Bytes::new(), Some(body)),
        };
        let last = rest.is_none() && !is_socket;
        let mut attempts = 0;
        let (mut call, upload, reply) = loop {
            let (mut call, successor) = self.open(target).await.inspect_err(report)?;
            let target = successor.as_deref().unwrap_or(target);
            let placement = target.placement()?;
            let head = headers::call_head(placement.head(), &request_id, &request, path, target, is_socket)?;
            call.stopwatch = Some(Stopwatch::start(target));
            call.begin(Frame { head, body: first.clone(), last, ..Frame::new(Kind::Call, 0) }).await;
            let upload = rest.take().map(|body| body::upload(&call, body, self.max_body_bytes));
            attempts += 1;
            match call.reply().await {
                // Another router has spent the cell first.
                Err(Failure { kind: FailureKind::Unavailable, .. })
                    if placement.spends_cell && (last || is_socket) && attempts < MAX_SPENT_CELLS => {}
                Err(failure) if call.is_cut_off() => return Err(failure).inspect_err(report),
                reply => break (call, upload, reply?),
            }
        };
        let mut response = headers::response(&reply.head, is_socket)?;
        response.extensions_mut().insert(Answered { request_id, cold: reply.cold });
        if let Some(socket) = socket.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
            call.slot.is_endless.store(true, Ordering::Relaxed);
            if let Some(stopwatch) = &mut call.stopwatch {
                stopwatch.stop();
            }
            tokio::spawn(socket.carry(call, reply.whole));
            return Ok(response);
        }
        match reply.whole {
            Some(_) if request.method == Method::HEAD && response.headers().contains_key(CONTENT_LENGTH) => {}
            Some(whole) => {
                response.headers_mut().remove(CONTENT_LENGTH);
                *response.body_mut() = whole.into();
            }
            None => *response.body_mut() = Body::new(Download { call, _upload: upload, _permit: permit }),
        }
        Ok(response)
    }

    /// A call that waits for a cell follows its function to other cells, because the old ones will not come. It then
    /// also gives the target that it has followed.
    async fn open(&self, target: &Target) -> Result<(Call, Option<Arc<Target>>), Failure> {
        if let Some(call) = self.directory.open_now(target.placement()?) {
            return Ok((call, None));
        }
        // Boxed, to keep the future of a warm call small.
        Box::pin(async {
            let mut successor = None::<Arc<Target>>;
            loop {
                let placement = successor.as_deref().unwrap_or(target).placement()?;
                let has_moved = |new: &Target| {
                    new.suspension().is_some()
                        || target.version.is_none() && new.placement().is_ok_and(|new| new.group != placement.group)
                };
                let next = tokio::select! {
                    Some(next) = self.table.successor(target, has_moved) => next,
                    call = self.directory.open(placement) => break call.map(|call| (call, successor.clone())),
                };
                successor = Some(next);
            }
        })
        .await
    }
}

impl Placement {
    fn head(&self) -> HeadWriter {
        HeadWriter::new(&self.revision, self.timeout)
    }
}
