//! What tenants talk to: the pages at `/console`, the API under `/console/api`, and their functions under `/fn`.
//!
//! The console alone opens the archives and the ledger, so agents and the controller use its internal APIs.

mod agent_api;
mod answers;
mod api;
mod error;
mod custody {
    pub use meitner_custody::TrackedObject as Subject;
}
mod gateway;
mod identity;
mod observed;
mod operator;
mod queue;
mod quota;
mod quota_use;
mod records;
mod registrar;
mod request_limits;
mod retention;
mod role_api;
mod seats;
mod start;
mod storage_api;
mod storage_metrics;
mod tenants;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use error::{ApiError, Result};
pub use identity::{ProviderSettings, Providers, RecentTokens, bearer, namespace_of_subject};
use meitner_artifacts::ArtifactStore;
use meitner_custody::installation::Installation;
use meitner_custody::{Clock, Custody};
use meitner_deploy::Deploys;
use meitner_ledger::Ledger;
use meitner_locks::Locks;
use meitner_pages::Site;
use meitner_records::Shipping;
use meitner_resources::{Namespace, Quota};
use meitner_router::Router;
use meitner_store::Catalog;
use meitner_tenancy::TenantStatus;
use meitner_wire::Key;
use observed::observed;
pub use queue::Couriers;
pub use records::{Billing, Followers, Receipts, RecordSettings};
pub use request_limits::Limits;
pub use role_api::RoleApi;
pub use start::{Config, Host, OpenConsole, OpenError, UsageWebhook, Wiring};
pub use storage_metrics::StorageMetrics;
use tower_service::Service;

pub struct Settings {
    /// How many tenants demo tokens may make. `None` refuses demo tokens.
    pub demo_tenants: Option<usize>,
    /// Whether a demo token may take over a namespace that an earlier console made.
    pub demo_tokens_adopt: bool,
    pub operator_token: String,
    /// The default, for what the operator has not set for a tenant.
    pub quota: Quota,
    pub max_archive_bytes: u64,
    pub max_unpacked_bytes: u64,
    /// How long an upload waits for its turn. It may itself pause for half as long.
    pub upload_wait: Duration,
    /// How long an archive may be without a package, which is written after it. Also the time between prunings.
    pub prune_grace: Duration,
    /// Of one tenant's asynchronous calls that wait or have failed.
    pub max_queued_calls: u64,
    pub records: RecordSettings,
}

/// Tells how far the controller has come with a tenant.
pub type StatusSource = Box<dyn Fn(&Namespace) -> Option<TenantStatus> + Send + Sync>;

/// What the console works with.
pub struct Platform {
    pub catalog: Catalog,
    pub status: StatusSource,
    pub router: Arc<Router>,
    pub archives: Arc<ArtifactStore>,
    pub ledger: Arc<Ledger>,
    pub installation: Arc<Installation>,
    pub custody: Arc<Custody>,
    pub deploys: Deploys,
    pub clock: Arc<Clock>,
    pub receipts: Receipts,
    pub providers: Providers,
    pub key: Key,
    pub settings: Settings,
    pub locks: Arc<Locks>,
    answers: answers::Budget,
    pub limits: Limits,
    pub followers: Followers,
    pub couriers: Couriers,
    pub recent_tokens: RecentTokens,
}

#[derive(Clone)]
pub struct Console {
    platform: Arc<Platform>,
    api: axum::Router,
    agents: axum::Router,
    operator: axum::Router,
    storage: axum::Router,
    passes: axum::Router,
}

impl Console {
    /// Starts storing the logs and usage that its router holds.
    pub fn store_records(&self) -> Shipping {
        self.platform.router.records.ship_to(self.platform.clone())
    }

    /// Ends the streams of logs, now and from now on. Their clients resume with another console, or after a restart.
    pub fn end_streams(&self) {
        self.platform.followers.closing.cancel();
    }

    /// Starts no more queued calls, and waits for those that run.
    pub async fn drain_queues(&self) {
        self.platform.couriers.drain().await;
    }

    /// Records the last deletions, and leaves a store or a ledger that is a file whole in that one file.
    pub async fn close(&self) {
        self.platform.custody.flush().await;
        self.platform.installation.close().await;
    }

    pub async fn serve(&self, request: Request) -> Response {
        if gateway::is_for_a_function(&request) {
            return gateway::call(&self.platform, request).await.into_response();
        } else if let Some(page) = Site::Tenant.serve(&request) {
            return page;
        }
        self.api.clone().call(request).await.into_response()
    }

    pub async fn serve_agent(&self, request: Request) -> Response {
        self.agents.clone().call(request).await.into_response()
    }

    /// For roles in other processes. Only those that have proven the platform's key may be served from it.
    pub fn role_api(&self) -> RoleApi {
        RoleApi(self.platform.clone())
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

type Routes = axum::Router<Arc<Platform>>;

/// A time as the API and annotations give it: RFC 3339, in whole seconds.
fn stamp(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}
