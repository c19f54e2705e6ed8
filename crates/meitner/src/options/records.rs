//! Where the ledger is, how long it keeps things, and who is told of usage.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use meitner_console::{Billing, RecordSettings};
use meitner_ledger::Ledger;
use url::Url;

use super::duration;
use crate::standalone::data_dir::LEDGER;

#[derive(Args)]
#[command(next_help_heading = "Logs and usage")]
pub struct Records {
    /// Keep the ledger in PostgreSQL instead of the data folder. Give it as the variable, which other users cannot see
    #[arg(long, env = "MEITNER_LEDGER_URL", hide_env_values = true, value_name = "URL")]
    ledger_url: Option<String>,
    /// How long log lines are kept
    #[arg(long, env = "MEITNER_LOG_RETENTION", default_value = "7d", value_parser = duration, value_name = "TIME")]
    log_retention: Duration,
    /// How long usage is kept
    #[arg(long, env = "MEITNER_USAGE_RETENTION", default_value = "400d", value_parser = duration, value_name = "TIME")]
    usage_retention: Duration,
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
    pub(super) fn settings(&self, certificates: &str) -> anyhow::Result<RecordSettings> {
        let interval = self.usage_webhook_interval.max(Duration::from_secs(1));
        let billing = self.usage_webhook.clone().zip(self.usage_webhook_secret.as_ref());
        let billing = billing.map(|(url, secret)| Billing::new(url, secret, interval, certificates));
        let billing = billing.transpose().context("cannot use --usage-webhook")?;
        Ok(RecordSettings { log_retention: self.log_retention, usage_retention: self.usage_retention, billing })
    }

    /// Also gives its file, if it has one.
    pub(super) async fn ledger(
        &self,
        data_dir: &Path,
        certificates: &str,
    ) -> anyhow::Result<(Ledger, Option<PathBuf>)> {
        if let Some(url) = self.ledger_url.as_deref().filter(|url| !url.is_empty()) {
            return Ok((Ledger::postgres(url, certificates).await.context("cannot use --ledger-url")?, None));
        }
        let path = data_dir.join(LEDGER);
        let open = || {
            crate::process::private_file(&path)?;
            anyhow::Ok(Ledger::sqlite(&path)?)
        };
        Ok((open().with_context(|| format!("cannot open {}", path.display()))?, Some(path)))
    }
}
