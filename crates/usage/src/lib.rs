//! Usage in the ledger: storing it, reporting it, and sending it to a billing system.
//!
//! It must not know how usage is measured, which routers and the controller do, nor who may read whose.

mod report;
mod rows;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use meitner_ledger::{Ledger, LedgerError};
use meitner_wire::usage::Batch;
pub use report::{Report, ReportError, ReportRange};
pub use webhook::{Webhook, WebhookError};

/// How long usage is kept by the minute. After that it is kept by the hour.
const KEPT_BY_MINUTE: Duration = Duration::from_secs(48 * 3600);

pub struct UsageStore {
    ledger: Arc<Ledger>,
    retention: Duration,
    has_webhook: bool,
}

impl UsageStore {
    /// Also starts sending to the webhook.
    pub fn start(ledger: Arc<Ledger>, retention: Duration, webhook: Option<Webhook>) -> Self {
        let has_webhook = webhook.is_some();
        if let Some(webhook) = webhook {
            let ledger = ledger.clone();
            meitner_tasks::spawn_restarting("usage webhook", move || webhook.clone().run(ledger.clone()));
        }
        Self { ledger, retention, has_webhook }
    }

    /// A batch that is repeated counts once.
    pub async fn add(&self, batch: &Batch) -> Result<(), LedgerError> {
        self.ledger.add_usage(batch, self.has_webhook).await
    }

    pub async fn expire(&self, now: Timestamp) -> Result<(), LedgerError> {
        let ago = |time: Duration| now.checked_sub(time).unwrap_or_default();
        self.ledger.expire_usage(ago(KEPT_BY_MINUTE), ago(self.retention)).await
    }
}
