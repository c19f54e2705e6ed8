//! Signing in, and how far the tenant has been set up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::extract::State;
use http::{Extensions, HeaderMap};
use meitner_resources::Object as _;
use meitner_tenancy::{PartName, PartRecord, PartState, Phase, is_suspended};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Fields, given, required};
use crate::identity::Choice;
use crate::{ApiError, Platform, Result};

/// Small, because nobody has signed in yet.
const MAX_SIGN_IN_BYTES: u64 = 32 * 1024;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    #[schema(required, value_type = String)]
    token: Option<String>,
    /// `prod`, `dev` or `test`: the provider of that name checks a JWT, besides the one that every route asks.
    env: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct SignedIn {
    ok: bool,
    env: String,
    namespace: String,
    email: String,
}

#[derive(Serialize, ToSchema)]
pub struct Status {
    namespace: String,
    ready: bool,
    /// By the operator. Its calls and changes get 403.
    suspended: bool,
    phase: &'static str,
    stages: Vec<Stage>,
    #[schema(value_type = Object)]
    parts: BTreeMap<PartName, PartRecord>,
}

#[derive(Serialize, ToSchema)]
pub struct Stage {
    name: &'static str,
    done: bool,
}

/// Check a token, and make its tenant
#[utoipa::path(post, path = "/auth", operation_id = "sign_in", security(()), request_body = SignIn, responses((status = 200, description = "Done", body = SignedIn)))]
pub async fn auth(
    State(platform): State<Arc<Platform>>,
    extensions: Extensions,
    Fields(fields): Fields<SignIn, MAX_SIGN_IN_BYTES>,
) -> Result<Json<SignedIn>> {
    let token = required("token", fields.token)?;
    let chosen = given(fields.env);
    let env = chosen.clone().unwrap_or("test".into());
    if !matches!(env.as_str(), "prod" | "dev" | "test") {
        return Err(ApiError::bad_request("env must be prod, dev or test"));
    }
    let provider = Choice { named: chosen.as_deref(), default: Some(&env) };
    let identity = platform.identify_token(&token, provider, extensions.get().copied()).await?;
    platform.limits.count(&platform.home_of(&identity), Instant::now())?;
    let namespace = platform.ensure_namespace(&identity).await?.name().into();
    Ok(Json(SignedIn { ok: true, env, namespace, email: identity.email }))
}

/// Tell how far the tenant has been set up
#[utoipa::path(get, path = "/ns/status", operation_id = "get_status", responses((status = 200, description = "Done", body = Status)))]
pub async fn status(
    State(platform): State<Arc<Platform>>,
    extensions: Extensions,
    mut headers: HeaderMap,
) -> Result<Json<Status>> {
    let identity = platform.identify_from(&mut headers, extensions.get().copied()).await?;
    let namespace = platform.ensure_namespace(&identity).await?;
    platform.limits.count(namespace.name(), Instant::now())?;
    let status = (platform.status)(&namespace);
    let phase = status.as_ref().map_or(Phase::Discovered, |status| status.phase);
    let stages = [
        ("created", true),
        ("rbac", status.as_ref().is_some_and(|status| status.state(PartName::Provisioning) == PartState::Active)),
        ("control-plane", phase == Phase::Active),
    ];
    Ok(Json(Status {
        namespace: namespace.name().into(),
        ready: phase == Phase::Active,
        suspended: is_suspended(&namespace),
        phase: phase.as_str(),
        stages: stages.map(|(name, done)| Stage { name, done }).into(),
        parts: status.map(|status| status.parts).unwrap_or_default(),
    }))
}
