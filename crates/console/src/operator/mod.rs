//! The operator's API, on the admin port. `docs/operator.md` describes it.
//!
//! What the operator decides about a tenant is written on its Namespace, which every role watches.

mod actions;
mod backup;
mod create;
mod delete;
mod namespaces;
mod quotas;
mod set_aside;
mod suspension;
mod tenants;
mod tokens;
mod usage;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::routing::{delete, get, patch, post};
use axum::{Router, middleware};
use http::request::Parts;
use meitner_api::ErrorCode;
use meitner_archives::Storage;
use meitner_artifacts::ArtifactStore;
use meitner_custody::Custody;
use meitner_identity::{Authenticator, bearer};
use meitner_ledger::Ledger;
use meitner_locks::Locks;
use meitner_membership::Membership;
use meitner_resources::Quota;
use meitner_router::Attempts;
use meitner_store::Catalog;
use meitner_usage::UsageStore;
use meitner_volumes::Volumes;
pub use namespaces::Namespaces;
use subtle::ConstantTimeEq;

use crate::answers::Budget;
use crate::observed::observed;
use crate::quota_use::QuotaMeter;
use crate::request::layers::{finish_changes, keep_private, wrong_method};
use crate::request::unknown::refuse_query;
use crate::{ApiError, Result};

pub struct OperatorApi {
    pub token: Box<dyn Fn() -> String + Send + Sync>,
    pub wrong_tokens: Attempts,
    pub default_quota: Quota,
    pub namespaces: Namespaces,
    pub catalog: Catalog,
    pub ledger: Arc<Ledger>,
    pub archives: Arc<ArtifactStore>,
    /// What is beneath the archives.
    pub storage: Arc<dyn Storage>,
    pub volumes: Arc<Volumes>,
    pub locks: Arc<Locks>,
    pub custody: Arc<Custody>,
    pub authenticator: Arc<Authenticator>,
    pub membership: Arc<Membership>,
    pub usage: Arc<UsageStore>,
    pub quota_meter: QuotaMeter,
    pub budget: Budget,
}

pub fn routes(api: OperatorApi) -> Router {
    let routes = Router::new()
        .route("/operator/tenants", get(tenants::list).post(create::create))
        .route("/operator/tenants/{namespace}", get(tenants::describe).delete(delete::delete))
        .route("/operator/tenants/{namespace}/quotas", patch(quotas::set))
        .route("/operator/tenants/{namespace}/suspend", post(suspension::suspend))
        .route("/operator/tenants/{namespace}/resume", post(suspension::resume))
        .route("/operator/tenants/{namespace}/tokens", get(tokens::list))
        .route("/operator/tenants/{namespace}/tokens/{id}", delete(tokens::revoke))
        .route("/operator/bars", get(delete::bars))
        .route("/operator/bars/{namespace}", delete(delete::unbar))
        .route("/operator/set-aside", get(set_aside::list))
        .route("/operator/set-aside/{uid}", delete(set_aside::discard))
        .route("/operator/actions", get(actions::list))
        .route("/operator/usage", get(usage::export))
        .route("/operator/backup/files", get(backup::list_files))
        .route("/operator/backup/files/{*name}", get(backup::read_file).put(backup::write_file))
        .route("/operator/backup/ledger", get(backup::dump_ledger))
        .route("/operator/backup/volumes/{namespace}/{name}", get(backup::read_volume).put(backup::write_volume))
        .route("/operator/restores/{id}", get(backup::describe_restore).put(backup::load_ledger))
        .route_layer(middleware::from_fn(finish_changes))
        .route_layer(middleware::from_fn(refuse_query))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || ApiError::new(ErrorCode::UnknownPath, "no such path"))
        .layer(middleware::map_response(keep_private))
        .with_state(Arc::new(api));
    observed(routes)
}

/// Gives a handler the API's state, once the operator's token has been checked.
struct Operator(Arc<OperatorApi>);

impl FromRequestParts<Arc<OperatorApi>> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &Arc<OperatorApi>) -> Result<Self> {
        let token = bearer(&request.headers).unwrap_or_default().trim();
        let is_operator: bool = token.as_bytes().ct_eq((api.token)().as_bytes()).into();
        if is_operator {
            return Ok(Self(api.clone()));
        }
        let refusal = ApiError::unauthenticated("send the operator's token in Authorization: Bearer");
        Err(api.wrong_tokens.count(request.extensions.get().copied(), refusal.into()).into())
    }
}
