//! Sends usage to a billing system, signed as Standard Webhooks says.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use meitner_ledger::usage::{DELIVERY_RECORDS, Delivery};
use meitner_ledger::{Ledger, LedgerError};
use meitner_telemetry::METRICS;
use reqwest::{Certificate, Client, redirect};
use sha2::Sha256;
use url::Url;

use super::usage::Row;
use crate::Platform;

const MIN_SECRET_BYTES: usize = 24;
const TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

pub struct Billing {
    client: Client,
    url: Url,
    signer: Hmac<Sha256>,
    interval: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum BillingError {
    #[error("its URL must start with http:// or https://")]
    Scheme,
    #[error("its secret must be {MIN_SECRET_BYTES} bytes or more, as text or as whsec_ and base64")]
    Secret,
    #[error("{0}")]
    Unreachable(String),
    #[error("it answered {0}")]
    Refused(StatusCode),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

impl From<reqwest::Error> for BillingError {
    fn from(error: reqwest::Error) -> Self {
        // The URL may hold a credential.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Unreachable(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
    }
}

impl Billing {
    pub fn new(url: Url, secret: &str, interval: Duration, certificates: &str) -> Result<Self, BillingError> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(BillingError::Scheme);
        }
        let secret = secret.trim();
        let key = secret.strip_prefix("whsec_").map_or(Some(secret.into()), |text| BASE64_STANDARD.decode(text).ok());
        let signer = key.filter(|key| key.len() >= MIN_SECRET_BYTES).and_then(|key| Hmac::new_from_slice(&key).ok());
        let client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).user_agent("meitner");
        let client = client.tls_certs_merge(Certificate::from_pem_bundle(certificates.as_bytes())?).build()?;
        Ok(Self { client, url, signer: signer.ok_or(BillingError::Secret)?, interval })
    }

    /// Until nothing is left but what has come meanwhile.
    async fn send_all(&self, ledger: &Ledger) -> Result<(), BillingError> {
        while let Some(delivery) = ledger.next_delivery(&format!("{:032x}", fastrand::u128(..))).await? {
            self.send(&delivery).await?;
            ledger.confirm_delivery(&delivery).await?;
            if delivery.records.len() < DELIVERY_RECORDS {
                break;
            }
        }
        Ok(())
    }

    async fn send(&self, Delivery { id, records }: &Delivery) -> Result<(), BillingError> {
        let rows = Vec::from_iter(records.iter().cloned().map(Row::from));
        let body = serde_json::json!({ "type": "usage", "id": id, "rows": rows }).to_string();
        let now = Timestamp::now().as_second();
        let signature = self.signer.clone().chain_update(format!("{id}.{now}.{body}")).finalize().into_bytes();
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", now);
        let request = request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        let status = request.body(body).send().await?.status();
        status.is_success().then_some(()).ok_or(BillingError::Refused(status))
    }
}

pub async fn deliver(platform: Arc<Platform>) {
    let Some(billing) = &platform.settings.records.billing else { return };
    let mut retry = FIRST_RETRY;
    loop {
        let (backlog, pause) = match billing.send_all(&platform.ledger).await {
            Ok(()) => {
                retry = FIRST_RETRY;
                (0, billing.interval)
            }
            Err(error) => {
                tracing::warn!("cannot deliver usage to the webhook, and will try again in {retry:?}: {error}");
                let next = LONGEST_RETRY.min(retry * 2);
                (platform.ledger.undelivered_records().await.unwrap_or(1), std::mem::replace(&mut retry, next))
            }
        };
        METRICS.usage_webhook_backlog.set(backlog.cast_signed());
        tokio::time::sleep(pause).await;
    }
}
