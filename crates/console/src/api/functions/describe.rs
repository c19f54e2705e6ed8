use std::time::Duration;

use axum::Json;
use http::StatusCode;
use meitner_resources::{HTTPTrigger, Object, marks};
use meitner_wire::Failure;
use serde_json::{Value, json};

use crate::Result;
use crate::api::extract::{Caller, Name};

/// How long a description waits to learn whether the code loads.
const LOAD_WAIT: Duration = Duration::from_secs(3);

pub async fn describe(caller: Caller, Name(name): Name) -> Result<Json<Value>> {
    let (Caller { platform, tenant }, function) = (&caller, caller.function(&name)?);
    let code = match platform.code(&tenant.name, &tenant.uid, function.spec.package_name()).await {
        Ok(code) => Some(String::from_utf8_lossy(&code).into_owned()),
        Err(error) if error.status == StatusCode::NOT_FOUND => None,
        Err(error) => return Err(error),
    };
    let triggers = platform.catalog.http_triggers.list(&tenant.name);
    let trigger =
        triggers.iter().map(AsRef::as_ref).find(|trigger: &&HTTPTrigger| trigger.spec.functionref.name == name);
    let (state, error) = match loads(&caller, &name).await {
        None => ("building", None),
        Some(Ok(())) => ("ready", None),
        Some(Err(failure)) => ("failed", Some(failure.message)),
    };
    let created_at = json!(function.metadata.creation_timestamp);
    Ok(Json(json!({
        "name": name,
        "namespace": tenant.name,
        "environment": function.spec.environment.name,
        "package": function.spec.package_name(),
        "entrypoint": function.spec.entrypoint(),
        "timeout": function.spec.timeout().as_secs(),
        "created_at": created_at,
        "updated_at": function.annotation(marks::UPDATED_AT).map_or(created_at.clone(), Value::from),
        "code": code,
        "source_type": "code",
        "archive_filename": "",
        "route": trigger.map(|trigger| trigger.spec.path()),
        "methods": trigger.iter().flat_map(|trigger| trigger.spec.all_methods()).collect::<Vec<_>>(),
        "expires_at": null,
        "public": trigger.is_some_and(HTTPTrigger::is_public),
        "env": function.env().unwrap_or_default(),
        "state": state,
        "error": error,
        "build_log": "",
        "raw": function,
    })))
}

/// Whether the code loads, if that is known in time. The attempt goes on, so a later description knows.
async fn loads(Caller { platform, tenant }: &Caller, name: &str) -> Option<Result<(), Failure>> {
    let (router, target) = (platform.router.clone(), platform.router.table.target(&tenant.name, name)?);
    if let known @ Some(_) = target.loaded() {
        return known;
    }
    tokio::time::timeout(LOAD_WAIT, tokio::spawn(async move { router.load(&target).await })).await.ok()?.ok()
}
