//! Data that pruning has set aside.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use meitner_api::operator::Unaccounted;

use super::Operator;
use crate::api::extract::Name;
use crate::{ApiError, Platform, Result};

pub async fn list(_: Operator, State(platform): State<Arc<Platform>>) -> Result<Json<Vec<Unaccounted>>> {
    meitner_pruning::unaccounted(&platform.ledger).await.map(Json).map_err(ApiError::unavailable)
}

/// Ends the term of all that is set aside under a UID, so that the next pruning deletes it. Gives what that is.
pub async fn discard(_: Operator, State(platform): State<Arc<Platform>>, Name(uid): Name) -> Result<Json<Unaccounted>> {
    let all = meitner_pruning::unaccounted(&platform.ledger).await.map_err(ApiError::unavailable)?;
    let missing =
        || ApiError::not_found(format!("nothing of {uid:.64?} is set aside; `meitner tenant aside` has the UIDs"));
    let found = all.into_iter().find(|it| it.tenant == uid).ok_or_else(missing)?;
    platform.ledger.discard_set_aside(&uid).await.map_err(ApiError::unavailable)?;
    let detail = format!("{}, under {uid}", found.what());
    platform.record_action("discard", found.namespace.as_deref().unwrap_or_default(), detail).await;
    Ok(Json(found))
}
