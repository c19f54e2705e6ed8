//! The client of the console's API for other roles.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, StatusCode};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use meitner_archives::{Archives, Digest, Sources};
use meitner_ledger::{LedgerError, QueueTrigger, Run, Runs, TickClaim};
use meitner_records::{Pages, Sink};
use meitner_resources::ArchiveUrl;
use meitner_router::{Deploy, QueuedCall, Registrar};
use meitner_store::Stamp;
use meitner_wire::logs::BatchId;
use meitner_wire::traffic::{Count, Traffic};
use meitner_wire::usage::Batch;
use meitner_wire::{Failure, FailureKind, Stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LEDGER_TIMEOUT: Duration = Duration::from_secs(10);
const ARCHIVE_TIMEOUT: Duration = Duration::from_secs(300);

/// Makes a connection on which both ends have proven the platform's key.
pub type Dial = Box<dyn Fn() -> BoxFuture<'static, io::Result<Box<dyn Stream>>> + Send + Sync>;

pub struct Remote(pub Dial);

impl Remote {
    async fn post(&self, path: &str, body: Bytes, limit: Duration) -> io::Result<Bytes> {
        let exchange = async {
            let (mut sender, connection) = http1::handshake(TokioIo::new((self.0)().await?)).await?;
            tokio::spawn(connection);
            let request = Request::post(path).header(HOST, "console").header(CONTENT_TYPE, "application/json");
            let (head, body) = sender.send_request(request.body(Body::from(body))?).await?.into_parts();
            Ok::<_, axum::BoxError>((head.status, axum::body::to_bytes(Body::new(body), usize::MAX).await?))
        };
        let answer = tokio::time::timeout(limit, exchange).await?;
        let (status, body) = answer.map_err(|error| io::Error::other(format!("cannot reach the console: {error}")))?;
        let kind = match status {
            StatusCode::OK => return Ok(body),
            StatusCode::GONE => io::ErrorKind::NotFound,
            StatusCode::FORBIDDEN => io::ErrorKind::QuotaExceeded,
            _ => io::ErrorKind::Other,
        };
        let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(io::Error::new(kind, answer["error"].as_str().unwrap_or(status.as_str())))
    }

    pub async fn count(&self, traffic: &Traffic) -> io::Result<Option<Count>> {
        let answer = self.post("/count", serde_json::to_vec(traffic)?.into(), LEDGER_TIMEOUT).await?;
        Ok(serde_json::from_slice(&answer)?)
    }

    /// Returns when the console has seen these changes.
    pub async fn reach(&self, stamps: &[Stamp], limit: Duration) -> io::Result<()> {
        self.post("/reach", serde_json::to_vec(stamps)?.into(), limit).await.map(drop)
    }

    async fn ask<T: DeserializeOwned>(&self, path: &str, question: impl Serialize) -> meitner_ledger::Result<T> {
        let answer = self.post(path, serde_json::json!(question).to_string().into(), LEDGER_TIMEOUT).await;
        answer.and_then(|answer| Ok(serde_json::from_slice(&answer)?)).map_err(LedgerError::unavailable)
    }
}

#[async_trait]
impl Archives for Remote {
    async fn put(&self, tenant: &str, content: Bytes) -> io::Result<Digest> {
        let answer = self.post(&format!("/archives/{tenant}"), content, ARCHIVE_TIMEOUT).await?;
        str::from_utf8(&answer).ok().and_then(Digest::parse).ok_or(io::ErrorKind::InvalidData.into())
    }

    async fn get(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Bytes>> {
        match self.post(&format!("/archives/{tenant}/{digest}"), Bytes::new(), ARCHIVE_TIMEOUT).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            answer => answer.map(Some),
        }
    }
}

#[async_trait]
impl Sources for Remote {
    async fn fetch(&self, tenant: &str, link: ArchiveUrl<'_>) -> io::Result<Bytes> {
        let link = serde_json::json!((link.url, link.sha256)).to_string();
        self.post(&format!("/links/{tenant}"), link.into(), ARCHIVE_TIMEOUT).await
    }
}

#[async_trait]
impl Runs for Remote {
    async fn claim(&self, claim: TickClaim) -> meitner_ledger::Result<bool> {
        self.ask("/runs/claim", claim).await
    }

    async fn finish(&self, trigger: String, run: Run) -> meitner_ledger::Result<()> {
        self.ask("/runs/finish", (trigger, run)).await
    }

    async fn runs(&self, trigger: String, limit: usize) -> meitner_ledger::Result<Vec<Run>> {
        self.ask("/runs", (trigger, limit)).await
    }

    async fn rewind(&self, trigger: String, now: jiff::Timestamp) -> meitner_ledger::Result<()> {
        self.ask("/runs/rewind", (trigger, now)).await
    }

    async fn first_uid(&self, trigger: QueueTrigger) -> meitner_ledger::Result<String> {
        self.ask("/first-uid", trigger).await
    }
}

#[async_trait]
impl Registrar for Remote {
    async fn enqueue(&self, call: QueuedCall) -> Result<String, Failure> {
        self.ask("/calls", call).await.map_err(crate::queue::unavailable)?
    }

    async fn register(&self, deploy: Deploy) -> Result<(), Failure> {
        self.ask("/deploys", deploy).await.map_err(|error| FailureKind::Unavailable.because(error))?
    }
}

#[async_trait]
impl Sink for Remote {
    async fn store_lines(&self, pages: &Pages, batch: &BatchId) -> io::Result<()> {
        self.post(&format!("/lines?{}", batch.query()), serde_json::to_vec(pages)?.into(), LEDGER_TIMEOUT)
            .await
            .map(drop)
    }

    async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
        self.post("/usage", serde_json::to_vec(batch)?.into(), LEDGER_TIMEOUT).await.map(drop)
    }
}
