//! What becomes of one record: a call, more if it fails, and a record on the response topic. One that fails for
//! good goes to the error topic, or else among the tenant's dead letters.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use krafka::error::ErrorCode;
use krafka::producer::Producer;
use krafka::{CloseOptions, ConsumerRecord, KrafkaError, ProtocolErrorKind, Record};
use meitner_resources::{MessageQueueTrigger, MessageQueueTriggerSpec, Object};
use meitner_router::{FromTrigger, GivenUp};

use super::metrics::Gauges;
use super::{QueueError, Settings};
use crate::call::Reply;
use crate::shift::Shift;

const MAX_RESPONSE_BYTES: usize = 1 << 20;
/// Of a record's headers, those that would describe the request instead. The router keeps out `X-Fission-*`.
const FRAMING: [&str; 4] = ["connection", "content-length", "host", "upgrade"];
const PATIENT_ATTEMPTS: u32 = 10;
const RECYCLE_COUNTER: &str = "RecycleCounter";

pub struct Handler {
    pub shift: Arc<Shift<MessageQueueTrigger>>,
    pub gauges: Arc<Gauges>,
    /// If the trigger has a topic to publish to.
    producer: Option<Producer>,
}

impl Handler {
    pub async fn new(
        shift: Arc<Shift<MessageQueueTrigger>>,
        settings: &Settings,
        gauges: Arc<Gauges>,
    ) -> Result<Self, QueueError> {
        let mut producer = None;
        if shift.trigger.spec.topics().count() > 1 {
            // It waits for all replicas. Idempotence would need a further right on older brokers.
            let builder = settings.connect().await?.producer().idempotent(false).acks(krafka::producer::Acks::All);
            producer = Some(builder.linger(Duration::ZERO).metrics_push(false).build().await?);
        }
        Ok(Self { shift, gauges, producer })
    }

    /// `Some` means that the record's offset may be committed.
    pub async fn handle(&self, record: &ConsumerRecord) -> Option<()> {
        let (spec, _running) = (&self.shift.trigger.spec, self.gauges.run());
        let outcome = match (self.call(record).await?, spec.response_topic()) {
            (Ok(reply), Some(topic)) => {
                let status = Some(reply.status().as_u16());
                self.respond(topic, reply).await?.map_err(|reason| GivenUp { attempts: 1, status, reason })
            }
            (outcome, _) => outcome.map(drop),
        };
        if let Err(failure) = outcome {
            self.give_up(record, failure).await?;
        }
        self.gauges.count_processed();
        Some(())
    }

    pub async fn close(&self, limit: Duration) {
        if let Some(producer) = &self.producer {
            let _ = producer.close_with(CloseOptions::new().timeout(limit)).await;
        }
    }

    async fn call(&self, record: &ConsumerRecord) -> Option<Result<Reply, GivenUp>> {
        let spec = &self.shift.trigger.spec;
        let (function, request, mut retries) = (spec.functionref.as_ref()?, request(spec, record), 0);
        let keep_bytes = spec.response_topic().map_or(0, |_| MAX_RESPONSE_BYTES);
        loop {
            let (status, reason) = match self.shift.deliver(function, &request, keep_bytes).await? {
                Ok(reply) if reply.status() == StatusCode::OK => return Some(Ok(reply)),
                Ok(reply) => {
                    let status = reply.status().as_u16();
                    (Some(status), format!("request returned failure: {status}"))
                }
                Err(failure) => (None, format!("request failed: {:.1000}", failure.message)),
            };
            if i64::from(retries) >= spec.max_retries.unwrap_or(0) {
                return Some(Err(GivenUp { attempts: retries + 1, status, reason }));
            }
            self.shift.back_off(&mut retries).await?;
        }
    }

    async fn respond(&self, topic: &str, reply: Reply) -> Option<Result<(), String>> {
        let (head, Some(body)) = reply.into_parts() else {
            return Some(Err(format!("the response is over the limit of {MAX_RESPONSE_BYTES} bytes")));
        };
        let response = head.headers.iter().fold(Record::new(topic, body), |response, (name, value)| {
            response.header(capitalised(name), Bytes::copy_from_slice(value.as_bytes()))
        });
        Some(self.publish(response).await?.map_err(|error| format!("the response cannot be published: {error}")))
    }

    async fn give_up(&self, record: &ConsumerRecord, failure: GivenUp) -> Option<()> {
        let (trigger, ConsumerRecord { topic, partition, offset, timestamp, .. }) = (&self.shift.trigger, record);
        let (place, reason) = (format!("offset {offset} of partition {partition}"), &failure.reason);
        if let Some(error_topic) = trigger.spec.error_topic() {
            self.shift.warn("RecordFailed", format_args!("{place} goes to {error_topic}: {reason}"));
            if self.publish_failure(error_topic, record, reason).await? {
                return Some(());
            }
        }
        self.shift.warn("RecordFailed", format_args!("{place} goes to the dead letters: {reason}"));
        // A record may come again, and a topic that is made anew has the same offsets.
        let key = format!("{} {topic} {partition} {offset} {timestamp}", trigger.uid());
        let failure = GivenUp { reason: format!("{place} of {topic}: {reason}"), ..failure };
        let (function, request) = (trigger.spec.functionref.as_ref()?, request(&trigger.spec, record));
        self.shift.keep_dead_letter(function, &request, Some(key), failure).await
    }

    /// Puts the record on the error topic, with the reason. Says whether the topic took all of it.
    async fn publish_failure(&self, topic: &str, record: &ConsumerRecord, reason: &str) -> Option<bool> {
        let rounds = record.header_str(RECYCLE_COUNTER).and_then(|count| count.parse::<u32>().ok()).unwrap_or(0);
        let note = Record::new(topic, Bytes::new())
            .header("ErrorReason", reason.to_owned())
            .header("MessageSource", record.topic.to_string())
            .header("MessagePartition", record.partition.to_string())
            .header("MessageOffset", record.offset.to_string())
            .header(RECYCLE_COUNTER, rounds.saturating_add(1).to_string());
        let mut whole = note.clone();
        (whole.key, whole.value) = (record.key.clone(), record.value.clone());
        let own = record.headers.iter().filter(|(name, _)| note.headers.iter().all(|(taken, _)| taken != name));
        whole.headers.extend(own.cloned());
        let is_whole = self.publish(whole).await?.is_ok();
        if !is_whole {
            // The note alone still says where the record is.
            let _ = self.publish(note.header("MessageOmitted", "true")).await?;
        }
        Some(is_whole)
    }

    /// Tries until the broker has the record, unless it is one that the topic will never take.
    async fn publish(&self, record: Record) -> Option<Result<(), KrafkaError>> {
        let (producer, mut failures) = (self.producer.as_ref()?, 0);
        loop {
            match self.shift.outdated.run_until_cancelled(producer.send(record.clone())).await? {
                // Only a new subscription reads the secrets again.
                Err(error) if error.is_fatal() && failures >= PATIENT_ATTEMPTS => return None,
                Err(error) if !is_unfit(&error) => {
                    self.shift.warn("CannotPublish", format_args!("topic {}: {error}", record.topic));
                }
                outcome => return Some(outcome.map(drop)),
            }
            self.shift.back_off(&mut failures).await?;
        }
    }
}

/// Whether the fault is the record's own, such as its size.
fn is_unfit(error: &KrafkaError) -> bool {
    use {ErrorCode as Code, ProtocolErrorKind as Kind};
    matches!(
        error,
        KrafkaError::Broker { code: Code::MessageTooLarge | Code::RecordListTooLarge | Code::InvalidRecord, .. }
            | KrafkaError::Protocol { kind: Kind::FrameTooLarge | Kind::InvalidLength, .. }
            | KrafkaError::Config { .. }
    )
}

fn request(spec: &MessageQueueTriggerSpec, record: &ConsumerRecord) -> Request<Bytes> {
    let mut request = Request::new(record.value.clone().unwrap_or_default());
    *request.method_mut() = Method::POST;
    for (name, value) in &record.headers {
        let value = HeaderValue::from_bytes(value.as_deref().unwrap_or_default());
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value)
            && !FRAMING.contains(&name.as_str().replace('_', "-").as_str())
        {
            let _ = request.headers_mut().try_append(name, value);
        }
    }
    if let Some(Ok(content_type)) = spec.content_type().map(HeaderValue::from_str) {
        let _ = request.headers_mut().try_insert(CONTENT_TYPE, content_type);
    }
    request.extensions_mut().insert(FromTrigger(vec![
        ("x-fission-mqtrigger-topic", spec.topic.clone()),
        ("x-fission-mqtrigger-resptopic", spec.response_topic().unwrap_or_default().into()),
        ("x-fission-mqtrigger-errortopic", spec.error_topic().unwrap_or_default().into()),
    ]));
    request
}

/// Kafka's header names have a case, and Fission's are written like `Content-Type`.
fn capitalised(name: &HeaderName) -> String {
    let before = std::iter::once('-').chain(name.as_str().chars());
    name.as_str()
        .chars()
        .zip(before)
        .map(|(it, before)| if before == '-' { it.to_ascii_uppercase() } else { it })
        .collect()
}
