//! The tenant's API tokens.

use axum::{Extension, Json};
use http::{StatusCode, Uri};
use jiff::Timestamp;
use meitner_api::ErrorCode;
use meitner_ledger::Token;
use meitner_resources::rules;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Caller, Fields, Name, given};
use crate::identity::Deadline;
use crate::{ApiError, Result, stamp};

const MAX_NAME_CHARACTERS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it is for.
    name: Option<String>,
    /// Such as `30d`. Without one it expires with the API token that asks, and otherwise never.
    ttl: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ApiToken {
    id: String,
    name: String,
    created_at: String,
    expires_at: Option<String>,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Revoked {
    deleted: bool,
    id: String,
}

impl From<Token> for ApiToken {
    fn from(Token { id, name, created_at, expires_at, .. }: Token) -> Self {
        Self { id, name, created_at: stamp(created_at), expires_at: expires_at.map(stamp), token: None }
    }
}

/// List the API tokens
#[utoipa::path(get, path = "/tokens", operation_id = "list_tokens", responses((status = 200, description = "Done", body = Vec<ApiToken>)))]
pub async fn list(Caller { platform, tenant }: Caller) -> Result<Json<Vec<ApiToken>>> {
    let tokens = platform.ledger.tokens(tenant.uid.clone()).await.map_err(ApiError::unavailable)?;
    Ok(Json(tokens.into_iter().map(Into::into).collect()))
}

/// Create an API token
#[utoipa::path(post, path = "/tokens", operation_id = "create_token", request_body = NewToken, responses((status = 201, description = "Created", body = ApiToken)))]
pub async fn create(
    Caller { platform, tenant }: Caller,
    Extension(deadline): Extension<Deadline>,
    uri: Uri,
    Fields(fields): Fields<NewToken>,
) -> Result<(StatusCode, Json<ApiToken>)> {
    if uri.query().is_some_and(|query| !query.is_empty()) {
        return Err(ApiError::bad_request("this route takes no query; send name and ttl in the body"));
    }
    let name = fields.name.unwrap_or_default();
    if name.chars().count() > MAX_NAME_CHARACTERS || name.contains(char::is_control) {
        return Err(ApiError::bad_request(format!(
            "name must be one line of at most {MAX_NAME_CHARACTERS} characters"
        )));
    }
    let lifetime = given(fields.ttl).map(|ttl| rules::ttl(&ttl)).transpose()?;
    let expires_at = expiry(lifetime.map(|lifetime| Timestamp::now() + lifetime), deadline)?;
    let (record, token) = platform.issue_token(&tenant.name, &tenant.uid, name, expires_at).await?;
    Ok((StatusCode::CREATED, Json(ApiToken { token: Some(token), ..record.into() })))
}

fn expiry(asked_for: Option<Timestamp>, Deadline(deadline): Deadline) -> Result<Option<Timestamp>> {
    match (asked_for, deadline) {
        (Some(asked_for), Some(deadline)) if asked_for > deadline => Err(ApiError::new(
            ErrorCode::Forbidden,
            format!(
                "ttl would outlast the token that asks, which expires at {}; give a shorter one, or none to expire with it",
                stamp(deadline)
            ),
        )),
        _ => Ok(asked_for.or(deadline)),
    }
}

/// Revoke an API token
#[utoipa::path(delete, path = "/tokens/{id}", operation_id = "revoke_token", params(("id" = String, Path)), responses((status = 200, description = "Done", body = Revoked)))]
pub async fn revoke(Caller { platform, tenant }: Caller, Name(id): Name) -> Result<Json<Revoked>> {
    let deleted = platform.revoke_token(&tenant.uid, &id).await?;
    if deleted {
        Ok(Json(Revoked { deleted, id }))
    } else {
        Err(ApiError::not_found(format!("there is no token {id:.64?}")))
    }
}
