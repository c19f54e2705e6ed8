//! The operator's API, on the admin port.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::routing::post;
use http::StatusCode;
use http::request::Parts;
use meitner_resources::Object;
use meitner_router::HttpError;
use meitner_tenancy::route_prefix;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::api::extract::{Fields, required};
use crate::identity::{Identity, bearer, check_realm, refused};
use crate::{Platform, Result, Routes, quota};

pub const OPERATOR_PATH: &str = "/operator/";
const REALM: &str = "operator";

pub fn routes() -> Routes {
    Routes::new()
        .route(&format!("{OPERATOR_PATH}tenants"), post(create_tenant))
        .method_not_allowed_fallback(async || {
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes only POST")
        })
        .fallback(async || HttpError::not_found("no such path"))
}

struct Operator;

impl FromRequestParts<Arc<Platform>> for Operator {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, platform: &Arc<Platform>) -> Result<Self> {
        let token = bearer(&request.headers).unwrap_or_default().trim();
        let is_operator: bool = token.as_bytes().ct_eq(platform.settings.operator_token.as_bytes()).into();
        is_operator.then_some(Self).ok_or_else(|| refused("send the operator's token in Authorization: Bearer"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct NewTenant {
    pub subject: Option<String>,
    pub realm: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct CreatedTenant {
    pub namespace: String,
    pub prefix: String,
    pub token: String,
    /// If not, it was there already, and has one more token now.
    pub created: bool,
}

async fn create_tenant(
    _: Operator,
    State(platform): State<Arc<Platform>>,
    Fields(fields): Fields<NewTenant>,
) -> Result<(StatusCode, Json<CreatedTenant>)> {
    let realm = fields.realm.as_deref().unwrap_or(REALM);
    check_realm(realm).map_err(HttpError::bad_request)?;
    let identity = Identity::of_subject(realm, required("subject", fields.subject)?.trim());
    let taken = |_| quota::conflict("this subject's namespace belongs to another realm; name that realm".into());
    let created = platform.own_namespace(&identity).map_err(taken)?.is_none();
    let namespace = platform.ensure_namespace(&identity).await?;
    let (_, token) = platform.issue_token(namespace.name(), namespace.uid(), "operator".into(), None).await?;
    tracing::info!(
        tenant = namespace.name(),
        "the operator has {}",
        if created { "made the tenant" } else { "issued a token" }
    );

    let prefix = format!("/{}", route_prefix(namespace.name()).unwrap_or_default());
    let status = if created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(CreatedTenant { namespace: namespace.name().into(), prefix, token, created })))
}
