//! A tenant's own topics. An event becomes a queued call for each trigger that reads its topic at that moment.

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use meitner_api::topics::Published;
use meitner_ledger::invocations::{Room, Sequel};
use meitner_ledger::topics::NewEvent;
use meitner_records::Owner;
use meitner_resources::admission::Admissible;
use meitner_resources::{FunctionReference, Object, rules};
use meitner_router::{FromTrigger, KeptRequest, Lineage, Terms};
use meitner_telemetry::{METRICS, RequestId};
use meitner_wire::{Failure, FailureKind};
use sha2::{Digest, Sha256};

use crate::accept::{MAX_QUEUED_BYTES, full};
use crate::{Queue, unavailable};

const MAX_CONTENT_TYPE_BYTES: usize = 256;

pub struct Message {
    pub content_type: Option<String>,
    pub body: Bytes,
}

/// What the calls that a message leads to carry on.
#[derive(Clone, Default)]
pub struct Origin {
    pub request_id: Option<String>,
    pub trace_parent: Option<HeaderValue>,
    pub lineage: Lineage,
}

impl Message {
    pub(crate) fn as_event(&self, topic: &str) -> NewEvent {
        NewEvent { topic: topic.into(), content_type: self.content_type.clone(), payload: self.body.to_vec() }
    }

    pub(crate) fn as_request(&self, origin: &Origin) -> http::Request<Bytes> {
        let mut request = http::Request::new(self.body.clone());
        *request.method_mut() = Method::POST;
        let headers = request.headers_mut();
        headers.insert(http::header::CONTENT_LENGTH, self.body.len().into());
        headers.extend(self.content_type.as_ref().and_then(|text| Some((CONTENT_TYPE, text.try_into().ok()?))));
        if let Some(trace) = &origin.trace_parent {
            headers.insert("traceparent", trace.clone());
        }
        request
    }
}

impl Queue {
    /// Returns once the event and all its calls are durable.
    pub async fn publish(
        self: &Arc<Self>,
        owner: Owner,
        topic: &str,
        message: Message,
        origin: Origin,
    ) -> Result<Published, Failure> {
        rules::topic("a topic's name", topic).map_err(|invalid| FailureKind::BadRequest.because(invalid))?;
        if message.content_type.as_ref().is_some_and(|text| text.len() > MAX_CONTENT_TYPE_BYTES) {
            return Err(FailureKind::BadRequest
                .because(format!("the content type must be at most {MAX_CONTENT_TYPE_BYTES} bytes")));
        }
        // Before the calls are made, so that those who wait hold only their message.
        let _lock = self.locks.queue(&owner.namespace).await;
        let seed = RequestId::random().to_string();
        let sequels = self.for_subscribers(&owner.namespace, topic, &message, &origin, &seed);
        let calls: Vec<_> = sequels.iter().map(|sequel| sequel.as_call(&owner.uid)).collect();
        let room = Room { calls: self.max_calls, bytes: MAX_QUEUED_BYTES };
        let seq = self.ledger.publish(&owner.uid, &message.as_event(topic), &calls, room).await;
        let seq = seq.map_err(unavailable)?.ok_or_else(|| full(room))?;
        if !sequels.is_empty() {
            METRICS.invocations.of("accepted").inc_by(sequels.len() as u64);
            self.wake(owner);
        }
        Ok(Published { seq, subscribers: sequels.len() })
    }

    /// The same `seed` gives the calls the same ids.
    pub(crate) fn for_subscribers(
        &self,
        namespace: &str,
        topic: &str,
        message: &Message,
        origin: &Origin,
        seed: &str,
    ) -> Vec<Sequel> {
        let mut sequels = Vec::new();
        for trigger in self.functions.queue_triggers(namespace) {
            let spec = &trigger.spec;
            let is_subscribed = spec.is_built_in() && spec.topic == topic && trigger.check().is_ok();
            let Some(function) = spec.functionref.as_ref().filter(|_| is_subscribed) else { continue };
            let content_type = message.content_type.clone().or(spec.content_type().map(Into::into));
            let mut request = Message { content_type, body: message.body.clone() }.as_request(origin);
            request.extensions_mut().insert(FromTrigger::of_queue(spec));
            let terms = Terms {
                max_attempts: spec
                    .max_retries
                    .and_then(|retries| u32::try_from(retries).ok())
                    .filter(|&retries| retries > 0)
                    .map(|retries| retries + 1),
                response_topic: spec.response_topic().map(Into::into),
                error_topic: spec.error_topic().map(Into::into),
                ..Terms::default()
            };
            let seed = format!("{seed} {}", trigger.uid());
            sequels.push(self.sequel((namespace, function), &request, origin, terms, &seed));
        }
        sequels
    }

    /// A function that is missing may be on its way, and else the call becomes a dead letter.
    pub(crate) fn sequel(
        &self,
        (namespace, function): (&str, &FunctionReference),
        request: &http::Request<Bytes>,
        origin: &Origin,
        terms: Terms,
        seed: &str,
    ) -> Sequel {
        let mut kept = KeptRequest::of(request, function.pin());
        kept.request_id = origin.request_id.clone();
        kept.lineage = origin.lineage.clone();
        kept.terms = terms;
        Sequel {
            id: hex::encode(&Sha256::digest(seed)[..16]),
            namespace: namespace.into(),
            function: function.name.clone(),
            function_uid: self
                .functions
                .function(namespace, &function.name)
                .map(|it| it.uid().into())
                .unwrap_or_default(),
            request: serde_json::json!(kept).to_string(),
        }
    }
}
