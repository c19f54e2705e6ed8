//! The record of what the operator has done.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use meitner_api::operator::OperatorAction;
use meitner_ledger::Action;

use super::Operator;
use crate::{ApiError, Platform, Result};

const LISTED_ACTIONS: u32 = 1000;

/// The latest first.
pub async fn list(_: Operator, State(platform): State<Arc<Platform>>) -> Result<Json<Vec<OperatorAction>>> {
    let actions = platform.ledger.actions(LISTED_ACTIONS).await.map_err(ApiError::unavailable)?;
    let shown = |Action { time, action, namespace, detail }| OperatorAction { time, action, namespace, detail };
    Ok(Json(actions.into_iter().map(shown).collect()))
}

impl Platform {
    /// It has been done by now, so a ledger that is away cannot fail it.
    pub(super) async fn record_action(&self, action: &str, tenant: &str, detail: String) {
        tracing::info!(tenant, action, detail, "the operator has acted");
        let record = Action { time: Timestamp::now(), action: action.into(), namespace: tenant.into(), detail };
        if let Err(error) = self.ledger.add_action(record).await {
            tracing::error!(tenant, action, "cannot record the operator's action: {error}");
        }
    }
}
