//! The console's HTTP surfaces, and the wiring of the jobs behind them.
//!
//! | Surface | For | Module |
//! |---|---|---|
//! | `/console/api` | Tenants, and users with a kubeconfig | `api` |
//! | `/fn` | Calls to functions | `gateway` |
//! | `/mcp` | Tenants' AI agents | `api::tools` |
//! | `/operator` | The operator | `operator` |
//! | Code, secrets and logs | Agents | `agent_api` |
//! | The door | Functions, through their agents | `doorway` |
//! | `/v1/archive` | Fission's CLI | `storage_api` |
//!
//! Each has a state of its own, with only what it uses. The jobs are other crates, whose errors become answers in `error`.
//! This crate must not know which mode is running, nor which port a surface is on. It never runs or parses tenant code.

mod agent_api;
mod answers;
mod api;
mod audit;
mod doorway;
mod error;
mod gateway;
mod limits;
mod observed;
mod open;
mod operator;
mod output;
mod presented;
mod quota_use;
mod records;
mod registrar;
mod request;
mod role_api;
mod start;
mod state_tenants;
mod storage_api;
mod storage_metrics;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use doorway::Doorway;
pub use doorway::MayReconnect;
use error::{ApiError, Result};
use gateway::Gateway;
use meitner_artifacts::ArtifactStore;
use meitner_custody::Custody;
use meitner_custody::installation::Installation;
use meitner_pages::Site;
use meitner_queue::Queue;
use meitner_records::{Records, Shipping};
pub use meitner_volumes::Backing;
pub use open::{Config, Host, OpenConsole, OpenError, UsageWebhook};
use records::LedgerSink;
pub use role_api::RoleApi;
pub use start::Wiring;
pub use storage_metrics::StorageMetrics;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

pub struct Console {
    gateway: Gateway,
    api: axum::Router,
    passes: axum::Router,
    agents: Arc<Doorway>,
    operator: axum::Router,
    storage: axum::Router,
    roles: RoleApi,

    records: Arc<Records>,
    sink: Arc<LedgerSink>,
    queue: Arc<Queue>,
    archives: Arc<ArtifactStore>,
    custody: Arc<Custody>,
    installation: Arc<Installation>,
    end_of_streams: CancellationToken,
}

impl Console {
    /// Starts storing the logs and usage that its router holds.
    pub fn store_records(&self) -> Shipping {
        self.records.ship_to(self.sink.clone())
    }

    /// Ends the streams of logs, now and from now on. Their clients resume with another console, or after a restart.
    pub fn end_streams(&self) {
        self.end_of_streams.cancel();
    }

    /// Starts no more queued calls, and waits for those that run.
    pub async fn drain_queues(&self) {
        self.queue.drain().await;
    }

    /// Records the last deletions, and leaves a store or a ledger that is a file whole in that one file.
    pub async fn close(&self) {
        self.custody.flush().await;
        self.installation.close().await;
    }

    /// Serves tenants: their functions, the pages and the API.
    pub async fn serve(&self, mut request: Request) -> Response {
        self.gateway.router.trusted_proxies.resolve(&mut request);
        if gateway::is_for_a_function(&request) {
            return self.gateway.call(request).await.into_response();
        }
        if let Some(page) = Site::Tenant.serve(&request) {
            return page;
        }
        self.api.clone().call(request).await.into_response()
    }

    pub async fn serve_agent(&self, request: Request) -> Response {
        self.agents.serve(request).await
    }

    /// For a pod that has proven to stand for this function.
    pub async fn serve_output(&self, namespace: &str, function: &str, after: u64) -> Response {
        self.agents.api.output(namespace, function, after).await.into_response()
    }

    /// Sends the agents that [may reconnect](MayReconnect) elsewhere, and waits for their functions' requests.
    pub async fn drain_doors(&self) {
        self.agents.drain().await;
    }

    /// For roles in other processes. Only those that have proven the platform's key may be served from it.
    pub fn role_api(&self) -> RoleApi {
        self.roles.clone()
    }

    /// Serves Fission's storage API. It asks for no credential, so only the operator may reach it.
    pub async fn serve_storage(&self, request: Request) -> Response {
        self.storage.clone().call(request).await.into_response()
    }

    /// Serves those who come through the API server with a kubeconfig.
    pub async fn serve_pass(&self, request: Request) -> Response {
        self.passes.clone().call(request).await.into_response()
    }

    /// Serves a request under `/operator/`, on the admin port.
    pub async fn serve_operator(&self, request: Request) -> Response {
        self.operator.clone().call(request).await.into_response()
    }
}
