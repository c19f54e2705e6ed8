//! Signing in, and how far the tenant has been set up.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::extract::State;
use http::{Extensions, HeaderMap};
use meitner_api::session::{SignIn, SignedIn, Stage, Status};
use meitner_identity::ProviderChoice;
use meitner_resources::Object as _;
use meitner_tenancy::{PartName, PartState, Phase, is_suspended};

use super::Services;
use crate::request::{Fields, given, required};
use crate::{ApiError, Result};

/// Small, because nobody has signed in yet.
const MAX_SIGN_IN_BYTES: u64 = 32 * 1024;

/// Check a token, and make its tenant
#[utoipa::path(post, path = "/auth", operation_id = "sign_in", security(()), request_body = SignIn, responses((status = 200, description = "Done", body = SignedIn)))]
pub async fn auth(
    State(services): State<Arc<Services>>,
    extensions: Extensions,
    Fields(fields): Fields<SignIn, MAX_SIGN_IN_BYTES>,
) -> Result<Json<SignedIn>> {
    let token = required("token", fields.token)?;
    let chosen = given(fields.env);
    let env = chosen.clone().unwrap_or("test".into());
    if !matches!(env.as_str(), "prod" | "dev" | "test") {
        return Err(ApiError::bad_request("env must be prod, dev or test"));
    }
    let provider = ProviderChoice { named: chosen.as_deref(), default: Some(&env) };
    let principal = services.authenticator.identify(&token, provider, extensions.get().copied()).await?;
    services.limits.count(&services.membership.namespace_name(&principal), Instant::now())?;
    let namespace = services.membership.find_or_create(&principal).await?;
    let email = principal.email().unwrap_or_default().into();
    Ok(Json(SignedIn { ok: true, env, namespace: namespace.name().into(), email }))
}

/// Tell how far the tenant has been set up
#[utoipa::path(get, path = "/ns/status", operation_id = "get_status", responses((status = 200, description = "Done", body = Status)))]
pub async fn status(
    State(services): State<Arc<Services>>,
    extensions: Extensions,
    mut headers: HeaderMap,
) -> Result<Json<Status>> {
    let principal = services.authenticator.identify_request(&mut headers, extensions.get().copied()).await?;
    let namespace = services.membership.find_or_create(&principal).await?;
    services.limits.count(namespace.name(), Instant::now())?;

    let status = services.membership.statuses.status(&namespace);
    let phase = status.as_ref().map_or(Phase::Discovered, |status| status.phase);
    let ready = phase == Phase::Active;
    let is_provisioned =
        status.as_ref().is_some_and(|status| status.state(PartName::Provisioning) == PartState::Active);
    let stages = [("created", true), ("rbac", is_provisioned), ("control-plane", ready)];
    Ok(Json(Status {
        namespace: namespace.name().into(),
        ready,
        suspended: is_suspended(&namespace),
        phase,
        stages: stages.map(|(name, done)| Stage { name: name.into(), done }).into(),
        parts: status.map(|status| status.parts).unwrap_or_default(),
    }))
}
