//! Making a tenant, and handing out its tokens.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use meitner_api::operator::{CreatedTenant, NewTenant};
use meitner_resources::Object;
use meitner_tenancy::route_prefix;

use super::Operator;
use crate::api::extract::{Fields, required};
use crate::identity::{Identity, check_realm};
use crate::{ApiError, Platform, Result};

const REALM: &str = "operator";

pub async fn create(
    _: Operator,
    State(platform): State<Arc<Platform>>,
    Fields(fields): Fields<NewTenant>,
) -> Result<(StatusCode, Json<CreatedTenant>)> {
    let realm = fields.realm.as_deref().unwrap_or(REALM);
    check_realm(realm).map_err(ApiError::bad_request)?;
    let identity = Identity::of_subject(realm, required("subject", fields.subject)?.trim());
    let taken = |_| ApiError::conflict("this subject's namespace belongs to another realm; name that realm");
    let created = platform.own_namespace(&identity).map_err(taken)?.is_none();
    let namespace = platform.ensure_namespace(&identity).await?;
    let (_, token) = platform.issue_token(namespace.name(), namespace.uid(), "operator".into(), None).await?;
    let (action, detail) = if created { ("create", format!("in the realm {realm}")) } else { ("token", String::new()) };
    platform.record_action(action, namespace.name(), detail).await;

    let prefix = format!("/{}", route_prefix(namespace.name()).unwrap_or_default());
    let status = if created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(CreatedTenant { namespace: namespace.name().into(), prefix, token, created })))
}
