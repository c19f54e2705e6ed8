//! Native Kafka triggers. Each is a consumer group, named by its UID, with connections of its own: a broker answers
//! one request of a connection at a time, and a fetch waits for records.

mod grants;
mod handler;
mod lane;
mod metrics;
mod settings;
mod subscription;

use std::sync::Arc;

pub use grants::Grant;
use meitner_resources::MessageQueueTrigger;
use meitner_resources::admission::Admissible;
pub use metrics::Metrics;
pub use settings::{Mechanism, Settings};

use crate::shift::Shift;
use crate::tasks::Duty;

#[derive(Debug, thiserror::Error)]
enum QueueError {
    #[error("cannot read {0} among the platform's Kafka secrets: {1}")]
    Secret(&'static str, #[source] std::io::Error),
    #[error("topic {0} does not exist")]
    NoTopic(String),
    #[error(transparent)]
    Ledger(#[from] meitner_ledger::LedgerError),
    #[error(transparent)]
    Kafka(#[from] krafka::KrafkaError),
}

pub(crate) fn is_due(trigger: &MessageQueueTrigger) -> bool {
    trigger.spec.is_native() && trigger.check().is_ok()
}

pub(crate) async fn run(duty: Duty<MessageQueueTrigger>) {
    duty.in_shifts(|trigger| &trigger.spec, consume).await;
}

async fn consume(shift: Arc<Shift<MessageQueueTrigger>>) -> Option<()> {
    let (means, namespace) = (&shift.shared.means, &shift.tenant.name);
    let gauges = means.metrics.add(&shift.trigger);
    let Some(settings) = &means.kafka else {
        return refuse(&shift, "Unsupported", "the operator has not set up Kafka on this platform").await;
    };
    if let Some(topic) = shift.trigger.spec.topics().find(|topic| !grants::allow(&settings.grants, namespace, topic)) {
        let rule =
            format!("a tenant has the topics that start with \"{namespace}.\", and those that the operator grants");
        return refuse(&shift, "TopicRefused", &format!("topic {topic} is not this tenant's: {rule}")).await;
    }
    let (mut failures, mut is_new_topic) = (0, false);
    loop {
        // Boxed, so that a trigger that is refused stays small.
        let error = Box::pin(subscription::follow(&shift, settings, &gauges, is_new_topic)).await.err()?;
        is_new_topic |= matches!(error, QueueError::NoTopic(_));
        if gauges.unsubscribe() {
            failures = 0;
        }
        // A topic that the broker creates on demand is missing at first.
        if failures >= 3 {
            shift.warn("CannotConsume", error);
        }
        shift.back_off(&mut failures).await?;
    }
}

/// It waits, so that the trigger's metrics stay and show that it is not subscribed.
async fn refuse(shift: &Shift<MessageQueueTrigger>, reason: &'static str, message: &str) -> Option<()> {
    shift.warn(reason, message);
    shift.ending.cancelled().await;
    None
}
