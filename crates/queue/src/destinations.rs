//! Who is told how a queued call has ended: its function's destination, and the topics of the trigger that made it.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use jiff::Timestamp;
use meitner_api::invocations::{Content, Reply};
use meitner_ledger::invocations::{Room, Sequels};
use meitner_resources::quantity::Size;
use meitner_resources::{Destination, Function, Object};
use meitner_router::{KeptRequest, Lineage, Terms};
use serde::Serialize;
use serde_json::json;

use crate::accept::MAX_QUEUED_BYTES;
use crate::{Message, Origin, Queue};

/// The most destinations in a row, so that a function which is its own does not run for ever.
const MAX_DESTINATIONS: u32 = 3;
/// Of all the calls that one end leads to. They are in memory until the ledger has them.
const MAX_FAN_OUT_BYTES: u64 = 2 << 20;
const MAX_PAYLOAD_BYTES: usize = 64 * 1024;

/// In Fission's words.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Condition {
    Success,
    RetriesExhausted,
    EventAgeExceeded,
    Http4xx,
}

/// What is needed of a call once it has ended.
pub struct Ended {
    function: Arc<Function>,
    id: String,
    /// It tells one end of this call from another, after a redrive.
    queued_at: Timestamp,
    /// `None` if it is too large to pass on.
    payload: Option<Vec<u8>>,
    terms: Terms,
    origin: Origin,
}

impl Ended {
    pub fn of(function: &Arc<Function>, id: &str, queued_at: Timestamp, request: &KeptRequest) -> Self {
        let origin = Origin {
            request_id: Some(request.request_id.as_deref().unwrap_or(id).into()),
            trace_parent: request.header("traceparent").and_then(|value| HeaderValue::from_bytes(value).ok()),
            lineage: request.lineage.clone(),
        };
        let payload = Some(&request.body.0).filter(|body| body.len() <= MAX_PAYLOAD_BYTES).cloned();
        Self { function: function.clone(), id: id.into(), queued_at, payload, terms: request.terms.clone(), origin }
    }

    fn destination(&self, condition: Condition) -> Option<&Destination> {
        let config = self.function.spec.invocation.as_ref()?;
        if condition == Condition::Success { config.on_success.as_ref() } else { config.on_failure.as_ref() }
    }

    fn envelope(&self, condition: Condition, attempts: u32, reply: &Reply) -> Message {
        let mut envelope = json!({
            "version": "1.0",
            "requestContext": {
                "invocationId": self.id,
                "functionRef": format!("{}/{}", self.function.namespace(), self.function.name()),
                "condition": condition,
                "attempts": attempts,
                "depth": self.origin.lineage.depth,
            },
            "responseContext": { "statusCode": reply.status.unwrap_or(0), "truncated": reply.truncated },
            "responsePayload": BASE64_STANDARD.encode(body_of(&reply.content)),
        });
        match &self.payload {
            Some(payload) => envelope["requestPayload"] = BASE64_STANDARD.encode(payload).into(),
            None => envelope["requestPayloadOmitted"] = true.into(),
        }
        if let Some(error) = &reply.error {
            envelope["responseContext"]["error"] = error.as_str().into();
        }
        Message { content_type: Some("application/json".into()), body: envelope.to_string().into() }
    }
}

fn body_of(content: &Content) -> Vec<u8> {
    let binary = || BASE64_STANDARD.decode(content.body_base64.as_ref()?).ok();
    content.body.clone().map(String::into_bytes).or_else(binary).unwrap_or_default()
}

impl Queue {
    /// One call may follow another whatever the queue holds. More must have room, or topics could multiply for ever.
    pub(crate) async fn sequels(
        &self,
        tenant: &str,
        call: Ended,
        condition: Condition,
        attempts: u32,
        reply: &Reply,
    ) -> Sequels {
        let mut sequels = self.all_sequels(&call, condition, attempts, reply);
        if sequels.calls.len() <= 1 {
            return sequels;
        }
        let calls: Vec<_> = sequels.calls.iter().map(|sequel| sequel.as_call(tenant)).collect();
        let room = Room { calls: self.max_calls, bytes: MAX_QUEUED_BYTES };
        let cause = if calls.iter().map(|call| call.request.len() as u64).sum::<u64>() > MAX_FAN_OUT_BYTES {
            format!("their calls would take over {}", Size(MAX_FAN_OUT_BYTES))
        // If the ledger is away, the outcome waits for it too.
        } else if self.ledger.has_room_for(tenant, &calls, room, 1).await.is_ok_and(|has_room| !has_room) {
            "the tenant's queue is full".into()
        } else {
            return sequels;
        };
        let message = format!("the triggers of its topic are not told how this call has ended: {cause}");
        self.functions.log(&call.function, call.origin.request_id.as_deref().unwrap_or_default(), &message);
        sequels.calls = Vec::new();
        sequels
    }

    fn all_sequels(&self, call: &Ended, condition: Condition, attempts: u32, reply: &Reply) -> Sequels {
        let is_success = condition == Condition::Success;
        let destination = call.destination(condition);
        let of_trigger = if is_success { &call.terms.response_topic } else { &call.terms.error_topic };
        let mut sequels = Sequels::default();
        if destination.is_none() && of_trigger.is_none() {
            return sequels;
        }
        let request_id = call.origin.request_id.as_deref().unwrap_or_default();
        let skip = |what: &str, cause: &dyn std::fmt::Display| {
            self.functions.log(
                &call.function,
                request_id,
                &format!("{what} is not told how this call has ended: {cause}"),
            );
        };
        let origin = match Lineage::below(call.origin.lineage.depth, call.function.name()) {
            Ok(lineage) => Origin { lineage, ..call.origin.clone() },
            Err(too_deep) => {
                skip("its destination or topic", &too_deep);
                return sequels;
            }
        };
        let namespace = call.function.namespace();
        let seed = |purpose: &str| format!("{} {} {purpose}", call.id, call.queued_at);
        let publish = |sequels: &mut Sequels, topic: &str, message: &Message, purpose: &str| {
            sequels.calls.extend(self.for_subscribers(namespace, topic, message, &origin, &seed(purpose)));
            sequels.events.push(message.as_event(topic));
        };

        match destination {
            Some(Destination { topic: Some(topic), .. }) => {
                publish(&mut sequels, &topic.topic, &call.envelope(condition, attempts, reply), "destination");
            }
            Some(Destination { function: Some(function), .. }) if call.terms.destinations < MAX_DESTINATIONS => {
                let request = call.envelope(condition, attempts, reply).as_request(&origin);
                let terms = Terms { destinations: call.terms.destinations + 1, ..Terms::default() };
                sequels.calls.push(self.sequel((namespace, function), &request, &origin, terms, &seed("destination")));
            }
            Some(_) => skip("its destination", &format_args!("a chain of destinations ends after {MAX_DESTINATIONS}")),
            None => {}
        }
        match of_trigger {
            Some(topic) if is_success && reply.truncated => {
                skip(&format!("the topic {topic}"), &"its answer is over 64 KiB")
            }
            Some(topic) => {
                let body = reply.error.clone().map_or_else(|| body_of(&reply.content), String::into_bytes);
                let content_type = reply.content_type.clone().filter(|_| reply.error.is_none());
                publish(&mut sequels, topic, &Message { content_type, body: body.into() }, "trigger");
            }
            None => {}
        }
        sequels
    }
}
