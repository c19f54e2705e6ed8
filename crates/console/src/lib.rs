//! What tenants talk to: the API under `/console/api`, and their functions under `/fn`. `docs/api.md` describes both.
//!
//! The console alone opens the archives, so agents fetch their code from its internal API.

mod api;
mod code;
mod gateway;
mod identity;
mod internal;
mod locks;
mod sweep;
mod tenants;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
pub use identity::bearer;
pub use locks::Locks;
use meitner_archives::Archives;
use meitner_resources::{Language, Namespace, Quota};
use meitner_router::{HttpError, Router};
use meitner_store::Catalog;
use meitner_tenancy::Standing;
use meitner_wire::Key;
use tower_service::Service;

type Result<T, E = HttpError> = std::result::Result<T, E>;

pub struct Settings {
    /// How many tenants demo tokens may make. `None` refuses demo tokens.
    pub demo_tenants: Option<usize>,
    pub quota: Quota,
    /// Languages that this platform cannot run, each with what to do about it.
    pub missing_languages: BTreeMap<Language, String>,
}

/// Tells how far the controller has come with a tenant.
pub type Standings = Box<dyn Fn(&Namespace) -> Option<Standing> + Send + Sync>;

/// What the console works with.
pub struct Platform {
    pub catalog: Catalog,
    pub standing: Standings,
    pub router: Arc<Router>,
    pub archives: Arc<dyn Archives>,
    pub key: Key,
    pub settings: Settings,
    pub locks: Locks,
}

#[derive(Clone)]
pub struct Console {
    platform: Arc<Platform>,
    api: axum::Router,
    internal: axum::Router,
}

impl Console {
    /// The catalog must have been listed. Also starts the sweeping of what no function needs any more.
    pub fn start(platform: Platform) -> Self {
        let platform = Arc::new(platform);
        sweep::start(&platform);
        Self { api: api::routes(platform.clone()), internal: internal::routes(platform.clone()), platform }
    }

    pub async fn serve(&self, request: Request) -> Response {
        if gateway::is_for_a_function(&request) {
            return gateway::call(&self.platform, request).await.into_response();
        }
        self.api.clone().call(request).await.into_response()
    }

    /// Serves a request of an agent's.
    pub async fn serve_internal(&self, request: Request) -> Response {
        self.internal.clone().call(request).await.into_response()
    }
}
