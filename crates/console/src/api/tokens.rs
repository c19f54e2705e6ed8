//! The tenant's API tokens.

use axum::Json;
use http::StatusCode;
use jiff::Timestamp;
use meitner_api::tokens::{ApiToken, NewToken, Revoked};
use meitner_api::{ErrorCode, stamp};
use meitner_identity::TenantToken;
use meitner_ledger::Token;
use meitner_resources::rules;

use super::Caller;
use crate::request::{Fields, Name, given};
use crate::{ApiError, Result};

const MAX_NAME_CHARACTERS: usize = 100;

fn describe(token: Token) -> ApiToken {
    ApiToken {
        id: token.id,
        name: token.name,
        created_at: stamp(token.created_at),
        expires_at: token.expires_at.map(stamp),
        token: None,
    }
}

/// List the API tokens
#[utoipa::path(get, path = "/tokens", operation_id = "list_tokens", responses((status = 200, description = "Done", body = Vec<ApiToken>)))]
pub async fn list(Caller { services, tenant, .. }: Caller) -> Result<Json<Vec<ApiToken>>> {
    let tokens = services.authenticator.api_tokens.list(&tenant.uid).await?;
    Ok(Json(tokens.into_iter().map(describe).collect()))
}

/// Create an API token
#[utoipa::path(post, path = "/tokens", operation_id = "create_token", request_body = NewToken, responses((status = 201, description = "Created", body = ApiToken)))]
pub async fn create(caller: Caller, Fields(fields): Fields<NewToken>) -> Result<(StatusCode, Json<ApiToken>)> {
    let Caller { services, credential, tenant } = &caller;
    let name = fields.name.unwrap_or_default();
    if name.chars().count() > MAX_NAME_CHARACTERS || name.contains(char::is_control) {
        let message = format!("name must be one line of at most {MAX_NAME_CHARACTERS} characters");
        return Err(ApiError::bad_request(message));
    }
    let asked_for = match given(fields.ttl) {
        Some(ttl) => Some(Timestamp::now() + rules::ttl(&ttl)?),
        None => None,
    };
    let expires_at = expiry(asked_for, credential.expires_at())?;
    let grant = TenantToken { namespace: tenant.name.clone(), tenant_uid: tenant.uid.clone(), expires_at };

    let _lock = caller.lock().await?;
    let limit = services.deploys.quotas.of(&tenant.name).tokens;
    let (record, token) = services.authenticator.api_tokens.issue(grant, name, limit).await?;
    Ok((StatusCode::CREATED, Json(ApiToken { token: Some(token), ..describe(record) })))
}

fn expiry(asked_for: Option<Timestamp>, deadline: Option<Timestamp>) -> Result<Option<Timestamp>> {
    if let Some((asked_for, deadline)) = asked_for.zip(deadline)
        && asked_for > deadline
    {
        let deadline = stamp(deadline);
        let message = format!(
            "ttl would outlast the token that asks, which expires at {deadline}; give a shorter one, or none to expire with it"
        );
        return Err(ApiError::new(ErrorCode::Forbidden, message));
    }
    Ok(asked_for.or(deadline))
}

/// Revoke an API token
#[utoipa::path(delete, path = "/tokens/{id}", operation_id = "revoke_token", params(("id" = String, Path)), responses((status = 200, description = "Done", body = Revoked)))]
pub async fn revoke(Caller { services, tenant, .. }: Caller, Name(id): Name) -> Result<Json<Revoked>> {
    if !services.authenticator.api_tokens.revoke(&tenant.uid, &id).await? {
        return Err(ApiError::not_found(format!("there is no token {id:.64?}")));
    }
    Ok(Json(Revoked { deleted: true, id }))
}
