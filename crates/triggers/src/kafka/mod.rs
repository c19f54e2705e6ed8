//! Native Kafka triggers. Each is a consumer group, named by its UID, with connections of its own: a broker answers
//! one request of a connection at a time, and a fetch waits for records.

mod grants;
mod handler;
mod metrics;
mod partition;
mod settings;
mod subscription;

use std::sync::Arc;

pub use grants::{Grant, InvalidGrant};
use meitner_resources::MessageQueueTrigger;
use meitner_resources::admission::Admissible;
pub use metrics::Metrics;
pub use settings::{Mechanism, Settings, UnknownMechanism};

use crate::tasks::TriggerTask;
use crate::worker::{Failures, Worker};

#[derive(Debug, thiserror::Error)]
enum KafkaError {
    #[error("cannot read {0} among the platform's Kafka secrets: {1}")]
    Secret(&'static str, #[source] std::io::Error),
    #[error("topic {0} does not exist")]
    NoTopic(String),
    #[error(transparent)]
    Ledger(#[from] meitner_ledger::LedgerError),
    #[error(transparent)]
    Client(#[from] krafka::KrafkaError),
}

pub(crate) fn needs_task(trigger: &MessageQueueTrigger) -> bool {
    trigger.spec.is_native() && !trigger.spec.is_built_in() && trigger.check().is_ok()
}

pub(crate) async fn run(task: TriggerTask<MessageQueueTrigger>) {
    task.for_each_spec(|trigger| &trigger.spec, consume).await;
}

async fn consume(worker: Arc<Worker<MessageQueueTrigger>>) {
    let gauges = worker.dependencies().metrics.add(&worker.trigger);
    let Some(settings) = &worker.dependencies().kafka else {
        return refuse(&worker, "Unsupported", "the operator has not set up Kafka on this platform").await;
    };
    let namespace = &worker.tenant.name;
    if let Some(topic) = worker.trigger.spec.topics().find(|topic| !grants::allow(&settings.grants, namespace, topic)) {
        let rule =
            format!("a tenant has the topics that start with \"{namespace}.\", and those that the operator grants");
        return refuse(&worker, "TopicRefused", &format!("topic {topic} is not this tenant's: {rule}")).await;
    }
    worker.begin("Subscribing", "its topic is not being consumed yet");
    let mut failures = Failures::default();
    let mut is_new_topic = false;
    // Boxed, so that a trigger that is refused stays small.
    while let Err(error) = Box::pin(subscription::follow(&worker, settings, &gauges, is_new_topic)).await {
        is_new_topic |= matches!(error, KafkaError::NoTopic(_));
        let was_subscribed = gauges.unsubscribe();
        if was_subscribed {
            failures.reset();
        }
        // A topic that the broker creates on demand is missing at first.
        if failures.count() >= 3 {
            worker.fail("CannotConsume", error);
        }
        if worker.back_off(&mut failures).await.is_err() {
            return;
        }
    }
}

/// It waits, so that the trigger's metrics stay and show that it is not subscribed.
async fn refuse(worker: &Worker<MessageQueueTrigger>, reason: &'static str, message: &str) {
    worker.fail(reason, message);
    worker.ending.cancelled().await;
}
