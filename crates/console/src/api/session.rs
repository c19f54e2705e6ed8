//! Signing in, and how far the tenant has been set up.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use http::HeaderMap;
use meitner_resources::Object;
use meitner_router::HttpError;
use meitner_tenancy::{PartName, PartState, Phase};
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{Fields, required};
use crate::identity::Identity;
use crate::{Platform, Result};

/// Small, because nobody has signed in yet.
const MAX_SIGN_IN_BYTES: u64 = 32 * 1024;

#[derive(Deserialize)]
pub struct SignIn {
    token: Option<String>,
    env: Option<String>,
}

pub async fn auth(
    State(platform): State<Arc<Platform>>,
    Fields(fields): Fields<SignIn, MAX_SIGN_IN_BYTES>,
) -> Result<Json<Value>> {
    let token = required("token", fields.token)?;
    let env = fields.env.as_deref().filter(|env| !env.is_empty()).unwrap_or("test");
    if !matches!(env, "prod" | "dev" | "test") {
        return Err(HttpError::bad_request("env must be prod, dev or test"));
    }
    let namespace = platform.ensure_namespace(&Identity::from_token(&platform.settings, &token)?).await?;
    Ok(Json(json!({ "ok": true, "env": env, "namespace": namespace.name(), "email": token.trim() })))
}

pub async fn status(State(platform): State<Arc<Platform>>, mut headers: HeaderMap) -> Result<Json<Value>> {
    let namespace = platform.ensure_namespace(&Identity::from_headers(&platform.settings, &mut headers)?).await?;
    let standing = (platform.standing)(&namespace);
    let phase = standing.as_ref().map_or(Phase::Discovered, |standing| standing.phase);
    let stages = [
        ("created", true),
        ("rbac", standing.as_ref().is_some_and(|standing| standing.state(PartName::Provisioning) == PartState::Active)),
        ("control-plane", phase == Phase::Active),
    ];
    Ok(Json(json!({
        "namespace": namespace.name(),
        "ready": phase == Phase::Active,
        "phase": phase,
        "stages": stages.map(|(name, done)| json!({ "name": name, "done": done })),
        "parts": standing.map(|standing| standing.parts).unwrap_or_default(),
    })))
}
