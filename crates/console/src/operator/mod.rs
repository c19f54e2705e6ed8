//! The operator's API, on the admin port. `docs/operator.md` describes it.
//!
//! What the operator decides about a tenant is written on its Namespace, which every role watches.

mod actions;
mod create;
mod delete;
mod quotas;
mod set_aside;
mod suspension;
mod tenants;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::middleware;
use axum::routing::{delete, get, patch, post};
use http::request::Parts;
use meitner_api::ErrorCode;
use meitner_api::operator::TenantDetails;
use subtle::ConstantTimeEq;

use crate::api::{finish_changes, keep_private, unknown, wrong_method};
use crate::identity::{bearer, refused};
use crate::{ApiError, Platform, Result, Routes};

pub fn routes() -> Routes {
    Routes::new()
        .route("/operator/tenants", get(tenants::list).post(create::create))
        .route("/operator/tenants/{namespace}", get(tenants::describe).delete(delete::delete))
        .route("/operator/tenants/{namespace}/quotas", patch(quotas::set))
        .route("/operator/tenants/{namespace}/suspend", post(suspension::suspend))
        .route("/operator/tenants/{namespace}/resume", post(suspension::resume))
        .route("/operator/bars", get(delete::bars))
        .route("/operator/bars/{namespace}", delete(delete::unbar))
        .route("/operator/set-aside", get(set_aside::list))
        .route("/operator/set-aside/{uid}", delete(set_aside::discard))
        .route("/operator/actions", get(actions::list))
        .route("/operator/usage", get(crate::records::usage::of_all))
        .route_layer(middleware::from_fn(finish_changes))
        .route_layer(middleware::from_fn(unknown::refuse_query))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || ApiError::new(ErrorCode::UnknownPath, "no such path"))
        .layer(middleware::map_response(keep_private))
}

/// Every handler takes this first.
pub struct Operator;

impl FromRequestParts<Arc<Platform>> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, platform: &Arc<Platform>) -> Result<Self> {
        let token = bearer(&request.headers).unwrap_or_default().trim();
        let is_operator: bool = token.as_bytes().ct_eq(platform.settings.operator_token.as_bytes()).into();
        if is_operator {
            return Ok(Self);
        }
        let refusal = refused("send the operator's token in Authorization: Bearer");
        Err(platform.limits.wrong_tokens.of_operator.count(request.extensions.get().copied(), refusal.into()).into())
    }
}
