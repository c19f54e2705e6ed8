use clap::{Args, Subcommand};
use meitner_resources::{Function, MessageQueueTrigger, MessageQueueTriggerSpec, Object};

use super::common::{Delete, List, Tabular, called, cells, change, or_random, set, text};
use super::flags::{Pair, Pinning, pair};
use super::target::{SpecFlags, warn_if_missing};
use crate::{Global, Result, examples, fail, output};

#[derive(Subcommand)]
pub enum Command {
    /// Create a queue trigger
    #[command(mut_arg("function", |flag| flag.required(true)), mut_arg("topic", |flag| flag.required(true)), after_help = examples![
        "mqt create --function ship --mqtype statestore --topic orders",
        "mqt create --name orders --function ship --mqtkind fission --topic orders",
        "mqt create --function ship --mqtype rabbitmq --topic in --metadata queueName=in",
    ])]
    Create {
        /// Its name [default: a UUID]
        #[arg(long)]
        name: Option<String>,
        /// The kind of queue: statestore for the tenant's own topics, kafka or, with KEDA, also aws-sqs-queue, aws-kinesis-stream, gcp-pubsub, stan, nats-jetstream, rabbitmq or redis
        #[arg(long, value_name = "TYPE", default_value = "kafka")]
        mqtype: String,
        #[command(flatten)]
        settings: Settings,
        #[command(flatten)]
        spec: SpecFlags,
    },
    /// List queue triggers
    #[command(after_help = examples!["mqt list"])]
    List(List),
    /// Change what is given, and leave the rest
    #[command(after_help = examples!["mqt update --name orders --maxretries 3"])]
    Update {
        /// Its name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Delete a queue trigger
    #[command(after_help = examples!["mqt delete --name orders"])]
    Delete(Delete),
}

#[derive(Args)]
pub struct Settings {
    /// The function to call
    #[arg(long)]
    function: Option<String>,
    #[command(flatten)]
    pinning: Pinning,
    /// The topic to read
    #[arg(long)]
    topic: Option<String>,
    /// Who reads it: keda, or fission for the platform's own Kafka client [default: keda]
    #[arg(long, value_name = "KIND", value_parser = ["keda", "fission"], hide_possible_values = true)]
    mqtkind: Option<String>,
    /// The topic that gets the responses
    #[arg(long, value_name = "TOPIC")]
    resptopic: Option<String>,
    /// The topic that gets the failures
    #[arg(long, value_name = "TOPIC")]
    errortopic: Option<String>,
    /// How often a call that fails is tried again [default: 0]
    #[arg(long, value_name = "COUNT")]
    maxretries: Option<i64>,
    /// The calls' content type [default: application/json]
    #[arg(long, short, value_name = "TYPE")]
    contenttype: Option<String>,
    /// The time between looks at the queue [default: 30]
    #[arg(long, value_name = "SECONDS", help_heading = "KEDA")]
    pollinginterval: Option<i32>,
    /// How long the queue is empty before the last consumer stops [default: 300]
    #[arg(long, value_name = "SECONDS", help_heading = "KEDA")]
    cooldownperiod: Option<i32>,
    /// The fewest consumers [default: 0]
    #[arg(long, value_name = "COUNT", help_heading = "KEDA")]
    minreplicacount: Option<i32>,
    /// The most consumers [default: 100]
    #[arg(long, value_name = "COUNT", help_heading = "KEDA")]
    maxreplicacount: Option<i32>,
    /// A setting of the scaler
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair, help_heading = "KEDA")]
    metadata: Vec<Pair>,
    /// The Secret with the queue's credentials
    #[arg(long, value_name = "NAME", help_heading = "KEDA")]
    secret: Option<String>,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Create { name, mqtype, settings, spec } => {
                let name = or_random(name);
                let target = spec.open(global, &format!("mqtrigger-{name}")).await?;
                let mut spec = MessageQueueTriggerSpec {
                    mqtkind: Some("keda".into()),
                    message_queue_type: Some(mqtype),
                    max_retries: Some(0),
                    content_type: Some("application/json".into()),
                    polling_interval: Some(30),
                    cooldown_period: Some(300),
                    min_replica_count: Some(0),
                    max_replica_count: Some(100),
                    ..MessageQueueTriggerSpec::default()
                };
                settings.apply(&mut spec)?;
                target.warn_if_missing::<Function>(text(&settings.function)).await;
                let trigger = MessageQueueTrigger::new(target.namespace(), &name, spec);
                target.create("trigger", trigger).await
            }
            Self::List(list) => list.run::<MessageQueueTrigger>(global).await,
            Self::Update { name, settings } => {
                let connection = global.connect().await?;
                change(&connection, &name, |trigger: &mut MessageQueueTrigger| settings.apply(&mut trigger.spec))
                    .await?;
                if let Some(function) = &settings.function {
                    warn_if_missing::<Function>(&connection, function).await;
                }
                output::done(format_args!("message queue trigger '{name}' updated"));
                Ok(())
            }
            Self::Delete(delete) => delete.run::<MessageQueueTrigger>(global, "trigger").await,
        }
    }
}

impl Settings {
    fn apply(&self, spec: &mut MessageQueueTriggerSpec) -> Result<()> {
        self.pinning.apply(self.function.as_deref(), spec.functionref.get_or_insert_default());
        if let Some(topic) = &self.topic {
            spec.topic.clone_from(topic);
        }
        set(&mut spec.mqtkind, &self.mqtkind);
        set(&mut spec.resp_topic, &self.resptopic);
        set(&mut spec.error_topic, &self.errortopic);
        set(&mut spec.max_retries, &self.maxretries);
        set(&mut spec.content_type, &self.contenttype);
        set(&mut spec.polling_interval, &self.pollinginterval);
        set(&mut spec.cooldown_period, &self.cooldownperiod);
        set(&mut spec.min_replica_count, &self.minreplicacount);
        set(&mut spec.max_replica_count, &self.maxreplicacount);
        set(&mut spec.secret, &self.secret);
        if !self.metadata.is_empty() {
            spec.metadata.get_or_insert_default().extend(self.metadata.iter().cloned());
        }
        if spec.response_topic() == Some(&spec.topic) {
            fail!("--resptopic must differ from --topic, or the function would be called with its own responses");
        }
        Ok(())
    }
}

impl Tabular for MessageQueueTrigger {
    const COLUMNS: &[&str] = &[
        "NAME",
        "FUNCTION_NAME",
        "MESSAGE_QUEUE_TYPE",
        "TOPIC",
        "RESPONSE_TOPIC",
        "ERROR_TOPIC",
        "MAX_RETRIES",
        "PUB_MSG_CONTENT_TYPE",
        "NAMESPACE",
    ];

    fn row(&self) -> Vec<String> {
        let spec = &self.spec;
        cells![
            self.name(),
            spec.functionref.as_ref().map(called).unwrap_or_default(),
            text(&spec.message_queue_type),
            spec.topic,
            text(&spec.resp_topic),
            text(&spec.error_topic),
            spec.max_retries.unwrap_or(0),
            text(&spec.content_type),
            self.namespace(),
        ]
    }
}
