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
use meitner_resources::{FunctionReference, MessageQueueTrigger, MessageQueueTriggerSpec, Object};
use meitner_router::{FromTrigger, GivenUp};

use super::metrics::Gauges;
use super::{KafkaError, Settings};
use crate::call::Reply;
use crate::worker::{Failures, Interrupted, Worker};

const MAX_RESPONSE_BYTES: usize = 1 << 20;
/// Of a record's headers, those that would describe the request instead. The router keeps out `X-Fission-*`.
const FRAMING: [&str; 4] = ["connection", "content-length", "host", "upgrade"];
/// After this many, an error that the client calls fatal ends the subscription.
const MAX_FATAL_FAILURES: u32 = 10;
const RECYCLE_COUNTER: &str = "RecycleCounter";

#[derive(Debug, thiserror::Error)]
enum ResponseError {
    #[error("the response is over the limit of {MAX_RESPONSE_BYTES} bytes")]
    TooLarge,
    #[error("the response cannot be published: {0}")]
    Rejected(#[source] KrafkaError),
}

pub struct Handler {
    pub worker: Arc<Worker<MessageQueueTrigger>>,
    pub gauges: Arc<Gauges>,
    /// If the trigger has a topic to publish to.
    producer: Option<Producer>,
}

impl Handler {
    pub async fn new(
        worker: Arc<Worker<MessageQueueTrigger>>,
        settings: &Settings,
        gauges: Arc<Gauges>,
    ) -> Result<Self, KafkaError> {
        let mut producer = None;
        if worker.trigger.spec.topics().count() > 1 {
            // It waits for all replicas. Idempotence would need a further right on older brokers.
            let builder = settings.connect().await?.producer().idempotent(false).acks(krafka::producer::Acks::All);
            producer = Some(builder.linger(Duration::ZERO).metrics_push(false).build().await?);
        }
        Ok(Self { worker, gauges, producer })
    }

    /// Unless it is interrupted, the record's offset may be committed.
    pub async fn handle(&self, record: &ConsumerRecord) -> Result<(), Interrupted> {
        let _running = self.gauges.run();
        match self.call(record).await? {
            Ok(reply) => {
                let status = Some(reply.status().as_u16());
                if let Some(topic) = self.worker.trigger.spec.response_topic()
                    && let Err(error) = self.respond(topic, reply).await?
                {
                    self.give_up(record, GivenUp { attempts: 1, status, reason: error.to_string() }).await?;
                }
            }
            Err(failure) => self.give_up(record, failure).await?,
        }
        self.gauges.count_processed();
        Ok(())
    }

    pub async fn close(&self, limit: Duration) {
        if let Some(producer) = &self.producer {
            let _ = producer.close_with(CloseOptions::new().timeout(limit)).await;
        }
    }

    /// Every trigger that gets a task has one.
    fn function(&self) -> Result<&FunctionReference, Interrupted> {
        self.worker.trigger.spec.functionref.as_ref().ok_or(Interrupted)
    }

    /// Calls until the function answers 200, or the trigger's retries are used up.
    async fn call(&self, record: &ConsumerRecord) -> Result<Result<Reply, GivenUp>, Interrupted> {
        let spec = &self.worker.trigger.spec;
        let request = request(spec, record);
        let keep_bytes = if spec.response_topic().is_some() { MAX_RESPONSE_BYTES } else { 0 };
        let mut failures = Failures::default();
        loop {
            let (status, reason) = match self.worker.deliver(self.function()?, &request, keep_bytes).await? {
                Ok(reply) if reply.status() == StatusCode::OK => return Ok(Ok(reply)),
                Ok(reply) => {
                    let status = reply.status().as_u16();
                    (Some(status), format!("request returned failure: {status}"))
                }
                Err(failure) => (None, format!("request failed: {:.1000}", failure.message)),
            };
            if i64::from(failures.count()) >= spec.max_retries.unwrap_or(0) {
                return Ok(Err(GivenUp { attempts: failures.count() + 1, status, reason }));
            }
            self.worker.back_off(&mut failures).await?;
        }
    }

    async fn respond(&self, topic: &str, reply: Reply) -> Result<Result<(), ResponseError>, Interrupted> {
        let (head, Some(body)) = reply.into_parts() else { return Ok(Err(ResponseError::TooLarge)) };
        let mut response = Record::new(topic, body);
        for (name, value) in &head.headers {
            response = response.header(capitalised(name), Bytes::copy_from_slice(value.as_bytes()));
        }
        Ok(self.publish(response).await?.map_err(ResponseError::Rejected))
    }

    async fn give_up(&self, record: &ConsumerRecord, failure: GivenUp) -> Result<(), Interrupted> {
        let trigger = &self.worker.trigger;
        let ConsumerRecord { topic, partition, offset, timestamp, .. } = record;
        let position = format!("offset {offset} of partition {partition}");
        let reason = &failure.reason;
        if let Some(error_topic) = trigger.spec.error_topic() {
            self.worker.warn("RecordFailed", format_args!("{position} goes to {error_topic}: {reason}"));
            if self.publish_failure(error_topic, record, reason).await? {
                return Ok(());
            }
        }
        self.worker.warn("RecordFailed", format_args!("{position} goes to the dead letters: {reason}"));
        // The key keeps a record that comes again from being kept twice. It has the timestamp, because a topic that is
        // made anew has the same offsets.
        let key = format!("{} {topic} {partition} {offset} {timestamp}", trigger.uid());
        let failure = GivenUp { reason: format!("{position} of {topic}: {reason}"), ..failure };
        self.worker.keep_dead_letter(self.function()?, &request(&trigger.spec, record), Some(key), failure).await
    }

    /// Puts the record on the error topic, with the reason. Says whether the topic took all of it.
    async fn publish_failure(&self, topic: &str, record: &ConsumerRecord, reason: &str) -> Result<bool, Interrupted> {
        let rounds = record.header_str(RECYCLE_COUNTER).and_then(|count| count.parse::<u32>().ok()).unwrap_or(0);
        let note = Record::new(topic, Bytes::new())
            .header("ErrorReason", reason.to_owned())
            .header("MessageSource", record.topic.to_string())
            .header("MessagePartition", record.partition.to_string())
            .header("MessageOffset", record.offset.to_string())
            .header(RECYCLE_COUNTER, rounds.saturating_add(1).to_string());
        let mut whole = note.clone();
        whole.key = record.key.clone();
        whole.value = record.value.clone();
        let own = record.headers.iter().filter(|(name, _)| note.headers.iter().all(|(taken, _)| taken != name));
        whole.headers.extend(own.cloned());
        let is_whole = self.publish(whole).await?.is_ok();
        if !is_whole {
            // The note alone still says where the record is.
            let _ = self.publish(note.header("MessageOmitted", "true")).await?;
        }
        Ok(is_whole)
    }

    /// Tries until the broker has the record, unless it is one that the topic will never take.
    async fn publish(&self, record: Record) -> Result<Result<(), KrafkaError>, Interrupted> {
        let producer = self.producer.as_ref().ok_or(Interrupted)?;
        let mut failures = Failures::default();
        loop {
            match self.worker.unless_outdated(producer.send(record.clone())).await? {
                Ok(_) => return Ok(Ok(())),
                // Only a new subscription reads the secrets again.
                Err(error) if error.is_fatal() && failures.count() >= MAX_FATAL_FAILURES => return Err(Interrupted),
                Err(error) if is_rejection(&error) => return Ok(Err(error)),
                Err(error) => self.worker.warn("CannotPublish", format_args!("topic {}: {error}", record.topic)),
            }
            self.worker.back_off(&mut failures).await?;
        }
    }
}

/// Whether the fault is the record's own, such as its size.
fn is_rejection(error: &KrafkaError) -> bool {
    use ErrorCode as Code;
    use ProtocolErrorKind as Kind;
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
    request.extensions_mut().insert(FromTrigger::of_queue(spec));
    request
}

/// Kafka's header names have a case, and Fission's are written like `Content-Type`.
fn capitalised(name: &HeaderName) -> String {
    let mut text = String::new();
    for letter in name.as_str().chars() {
        let starts_word = text.is_empty() || text.ends_with('-');
        text.push(if starts_word { letter.to_ascii_uppercase() } else { letter });
    }
    text
}
