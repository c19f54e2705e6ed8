//! The tenant's whole `fission.io/v1` objects.

use axum::Json;
use meitner_resources::{Environment, Function, HTTPTrigger, Package, TimeTrigger};

use super::extract::Caller;
use crate::Result;

/// List the Environments
#[utoipa::path(get, path = "/environments", operation_id = "list_environments", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn environments(caller: Caller) -> Result<Json<Vec<Environment>>> {
    caller.list().await.map(Json)
}

/// List the Packages
#[utoipa::path(get, path = "/packages", operation_id = "list_packages", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn packages(caller: Caller) -> Result<Json<Vec<Package>>> {
    caller.list().await.map(Json)
}

/// List the Functions
#[utoipa::path(get, path = "/functions", operation_id = "list_functions", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn functions(caller: Caller) -> Result<Json<Vec<Function>>> {
    caller.list().await.map(Json)
}

/// List the HTTPTriggers
#[utoipa::path(get, path = "/httptriggers", operation_id = "list_http_triggers", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn http_triggers(caller: Caller) -> Result<Json<Vec<HTTPTrigger>>> {
    caller.list().await.map(Json)
}

/// List the TimeTriggers
#[utoipa::path(get, path = "/timetriggers", operation_id = "list_time_triggers", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn time_triggers(caller: Caller) -> Result<Json<Vec<TimeTrigger>>> {
    caller.list().await.map(Json)
}
