//! Where the ledger is, how long it keeps things, and who is told of usage.

use std::time::Duration;

use clap::Args;
use meitner_console::UsageWebhook;
use url::Url;

use super::duration;

#[derive(Args)]
#[command(next_help_heading = "Logs and usage")]
pub struct Records {
    /// Keep the ledger in PostgreSQL instead of the data folder. Give it as the variable, which other users cannot see
    #[arg(long, env = "MEITNER_LEDGER_URL", hide_env_values = true, value_name = "URL")]
    ledger_url: Option<String>,
    /// How long log lines are kept
    #[arg(long, env = "MEITNER_LOG_RETENTION", default_value = "7d", value_parser = duration, value_name = "TIME")]
    pub(super) log_retention: Duration,
    /// How long usage is kept
    #[arg(long, env = "MEITNER_USAGE_RETENTION", default_value = "400d", value_parser = duration, value_name = "TIME")]
    pub(super) usage_retention: Duration,
    /// Post usage to this URL
    #[arg(
        long,
        env = "MEITNER_USAGE_WEBHOOK",
        requires = "usage_webhook_secret",
        hide_env_values = true,
        value_name = "URL"
    )]
    usage_webhook: Option<Url>,
    /// What signs those posts. Give it as the variable, which other users cannot see
    #[arg(long, env = "MEITNER_USAGE_WEBHOOK_SECRET", hide_env_values = true, value_name = "SECRET")]
    usage_webhook_secret: Option<String>,
    /// The time between those posts
    #[arg(long, env = "MEITNER_USAGE_WEBHOOK_INTERVAL", default_value = "1m", value_parser = duration, value_name = "TIME")]
    usage_webhook_interval: Duration,
}

impl Records {
    pub(super) fn ledger_url(&self) -> Option<String> {
        self.ledger_url.clone().filter(|url| !url.is_empty())
    }

    pub(super) fn usage_webhook(&self) -> Option<UsageWebhook> {
        Some(UsageWebhook {
            url: self.usage_webhook.clone()?,
            secret: self.usage_webhook_secret.clone()?,
            interval: self.usage_webhook_interval.max(Duration::from_secs(1)),
        })
    }
}
