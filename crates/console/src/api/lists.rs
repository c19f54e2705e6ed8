//! The tenant's whole `fission.io/v1` objects.

use axum::response::Response;
use meitner_resources::{Environment, Function, HTTPTrigger, Object as _, Package, TimeTrigger};

use super::Caller;
use super::listing::{list, typed};
use crate::Result;

/// List the Environments
#[utoipa::path(get, path = "/environments", operation_id = "list_environments", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn environments(caller: Caller) -> Result<Response> {
    list(caller, Environment::kind(), typed::<Environment>).await
}

/// List the Packages
#[utoipa::path(get, path = "/packages", operation_id = "list_packages", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn packages(caller: Caller) -> Result<Response> {
    list(caller, Package::kind(), typed::<Package>).await
}

/// List the Functions
#[utoipa::path(get, path = "/functions", operation_id = "list_functions", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn functions(caller: Caller) -> Result<Response> {
    list(caller, Function::kind(), typed::<Function>).await
}

/// List the HTTPTriggers
#[utoipa::path(get, path = "/httptriggers", operation_id = "list_http_triggers", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn http_triggers(caller: Caller) -> Result<Response> {
    list(caller, HTTPTrigger::kind(), typed::<HTTPTrigger>).await
}

/// List the TimeTriggers
#[utoipa::path(get, path = "/timetriggers", operation_id = "list_time_triggers", responses((status = 200, description = "Done", body = Vec<Object>)))]
pub async fn time_triggers(caller: Caller) -> Result<Response> {
    list(caller, TimeTrigger::kind(), typed::<TimeTrigger>).await
}
