//! The archives, the ledger and the counts of calls, for a role in another process: the server, and its client.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Json;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::routing::post;
use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, StatusCode};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use meitner_archives::{Archives, Digest, Sources};
use meitner_ledger::{Claim, LedgerError, Run, Runs};
use meitner_records::{Pages, Sink};
use meitner_resources::{Link, Object, marks};
use meitner_router::{Deploy, HttpError, QueuedCall, Registrar};
use meitner_store::Revision;
use meitner_tenancy::{Tenant, is_barred, is_suspended};
use meitner_wire::traffic::{Count, Traffic};
use meitner_wire::usage::Batch;
use meitner_wire::{Failure, FailureKind, Stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::registrar::Desk;
use crate::{Platform, Result, Routes, stock};

const LEDGER_TIMEOUT: Duration = Duration::from_secs(10);
const ARCHIVE_TIMEOUT: Duration = Duration::from_secs(300);

type Served = State<Arc<Platform>>;

pub fn routes() -> Routes {
    let put = async |State(platform): Served, Path(tenant): Path<String>, content: Bytes| {
        platform.archives.put(&tenant, content).await.map(|digest| digest.to_string()).map_err(stock::refusal)
    };
    let get = async |State(platform): Served, Path((tenant, digest)): Path<(String, String)>| {
        let digest = Digest::parse(&digest).ok_or_else(|| HttpError::bad_request("the digest is malformed"))?;
        let found = platform.archives.get(&tenant, &digest).await.map_err(stock::refusal)?;
        found.ok_or_else(|| HttpError::new(StatusCode::GONE, "there is no such archive"))
    };
    let fetch =
        async |State(platform): Served, Path(tenant): Path<String>, Json(link): Json<(String, Option<String>)>| {
            let fetched = platform.archives.fetch(&tenant, Link { url: &link.0, sha256: link.1.as_deref() }).await;
            fetched.map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => HttpError::new(StatusCode::GONE, error),
                _ => stock::refusal(error),
            })
        };
    let claim = async |State(platform): Served, Json(claim)| answer(platform.ledger.claim(claim).await);
    let finish =
        async |State(platform): Served, Json((trigger, run))| answer(platform.ledger.finish(trigger, run).await);
    let runs =
        async |State(platform): Served, Json((trigger, limit))| answer(platform.ledger.runs(trigger, limit).await);
    let count =
        async |State(platform): Served, Json(traffic): Json<Traffic>| Json(platform.router.table.count(&traffic));
    let lines = async |State(platform): Served, Json(pages): Json<Pages>| {
        pages.into_iter().for_each(|(owner, lines)| platform.take_lines(owner, lines));
    };
    let usage =
        async |State(platform): Served, Json(batch)| platform.store_usage(&batch).await.map_err(HttpError::unavailable);
    let enqueue = async |State(platform): Served, Json(call)| Json(Desk(platform).enqueue(call).await);
    let register = async |State(platform): Served, Json(deploy)| Json(Desk(platform).register(deploy).await);
    Routes::new()
        .route("/calls", post(enqueue))
        .route("/deploys", post(register))
        .route("/lines", post(lines))
        .route("/usage", post(usage))
        .route("/reach", post(reach))
        .route("/count", post(count))
        .route("/archives/{tenant}", post(put))
        .route("/archives/{tenant}/{digest}", post(get))
        .route("/links/{tenant}", post(fetch))
        .route("/runs/claim", post(claim))
        .route("/runs/finish", post(finish))
        .route("/runs", post(runs))
        .layer(DefaultBodyLimit::disable())
}

/// Answers when this console would serve a request as one that comes after these changes.
async fn reach(State(platform): Served, Json(revisions): Json<Vec<Revision>>) {
    platform.catalog.reach(&revisions).await;
    // The router learns of a tenant, and of its suspension, from the registry, which is a step behind the catalog.
    for namespace in revisions.iter().filter_map(|revision| platform.catalog.namespaces.get("", revision.home())) {
        if namespace.label(marks::MANAGED) == Some("true")
            && namespace.metadata.deletion_timestamp.is_none()
            && !is_barred(&namespace)
        {
            let agrees = |tenant: &Tenant| tenant.is_suspended == is_suspended(&namespace);
            platform.router.table.serves_such(namespace.name(), agrees).await;
        }
    }
}

fn answer<T>(outcome: meitner_ledger::Result<T>) -> Result<Json<T>> {
    outcome.map(Json).map_err(HttpError::unavailable)
}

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
    pub async fn reach(&self, revisions: &[Revision], limit: Duration) -> io::Result<()> {
        self.post("/reach", serde_json::to_vec(revisions)?.into(), limit).await.map(drop)
    }

    async fn ask<T: DeserializeOwned>(&self, path: &str, question: impl Serialize) -> meitner_ledger::Result<T> {
        let answer = self.post(path, serde_json::json!(question).to_string().into(), LEDGER_TIMEOUT).await;
        answer.and_then(|answer| Ok(serde_json::from_slice(&answer)?)).map_err(|error| LedgerError(error.into()))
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
    async fn fetch(&self, tenant: &str, link: Link<'_>) -> io::Result<Bytes> {
        let link = serde_json::json!((link.url, link.sha256)).to_string();
        self.post(&format!("/links/{tenant}"), link.into(), ARCHIVE_TIMEOUT).await
    }
}

#[async_trait]
impl Runs for Remote {
    async fn claim(&self, claim: Claim) -> meitner_ledger::Result<bool> {
        self.ask("/runs/claim", claim).await
    }

    async fn finish(&self, trigger: String, run: Run) -> meitner_ledger::Result<()> {
        self.ask("/runs/finish", (trigger, run)).await
    }

    async fn runs(&self, trigger: String, limit: usize) -> meitner_ledger::Result<Vec<Run>> {
        self.ask("/runs", (trigger, limit)).await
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
    async fn store_lines(&self, pages: &Pages) -> io::Result<()> {
        self.post("/lines", serde_json::to_vec(pages)?.into(), LEDGER_TIMEOUT).await.map(drop)
    }

    async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
        self.post("/usage", serde_json::to_vec(batch)?.into(), LEDGER_TIMEOUT).await.map(drop)
    }
}
