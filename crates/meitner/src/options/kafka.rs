use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use meitner_triggers::kafka::{Grant, Mechanism, Settings};

#[derive(Args)]
#[command(next_help_heading = "Kafka triggers")]
pub struct Kafka {
    /// The brokers, separated by commas. Without them no Kafka trigger runs
    #[arg(long, env = "MESSAGE_QUEUE_URL", value_name = "HOST:PORT")]
    kafka_brokers: Option<String>,
    /// Reach them by TLS
    #[arg(long, env = "TLS_ENABLED", value_parser = BoolishValueParser::new())]
    kafka_tls: bool,
    /// Do not check their certificates
    #[arg(long, env = "INSECURE_SKIP_VERIFY", value_parser = BoolishValueParser::new())]
    kafka_insecure_skip_verify: bool,
    /// Sign in by PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
    #[arg(long, env = "MESSAGE_QUEUE_SASL", requires = "kafka_secrets", value_name = "MECHANISM")]
    kafka_sasl: Option<Mechanism>,
    /// A folder with those of the files caCert, userCert, userKey, username and password that are needed
    #[arg(long, env = "MESSAGE_QUEUE_SECRETS", value_name = "FOLDER")]
    kafka_secrets: Option<PathBuf>,
    /// A topic for a tenant besides those that start with its namespace and a dot, such as shop=orders or shop=billing-*
    #[arg(long, env = "MEITNER_KAFKA_GRANTS", value_delimiter = ',', value_name = "NAMESPACE=TOPIC")]
    kafka_grant: Vec<Grant>,
}

impl Kafka {
    pub fn settings(&self) -> Option<Settings> {
        Some(Settings {
            brokers: self.kafka_brokers.clone().filter(|brokers| !brokers.is_empty())?,
            tls: self.kafka_tls,
            skip_verify: self.kafka_insecure_skip_verify,
            sasl: self.kafka_sasl,
            secrets: self.kafka_secrets.clone(),
            grants: self.kafka_grant.clone(),
        })
    }
}
