use axum::Json;
use meitner_resources::{Object, TimeTrigger, marks};
use meitner_store::Write;
use serde_json::{Value, json};

use crate::Result;
use crate::api::extract::{Caller, Name};

/// Takes the function's triggers and packages along. Its archives and cells go by themselves.
pub async fn delete(caller: Caller, Name(name): Name) -> Result<Json<Value>> {
    let (catalog, namespace) = (&caller.platform.catalog, &caller.tenant.name);
    // Not the function's own lock, which an update holds while code loads. That update will fail.
    let _alone = caller.platform.locks.tenant(namespace).await;
    let function = caller.function(&name)?;

    let mut writes = Vec::new();
    let routes = catalog.http_triggers.list(namespace);
    writes.extend(routes.iter().filter(|it| it.spec.functionref.name == name).map(|it| Write::delete(it.as_ref())));
    let schedules: Vec<TimeTrigger> = catalog.store.list(Some(namespace)).await?;
    writes.extend(schedules.iter().filter(|it| it.spec.functionref.name == name).map(Write::delete));
    writes.push(Write::delete(function.as_ref()));
    let functions = catalog.functions.list(namespace);
    for package in catalog.packages.list(namespace) {
        let is_its_own =
            package.name() == function.spec.package_name() || package.label(marks::FUNCTION) == Some(&name);
        let is_shared =
            functions.iter().any(|other| other.name() != name && other.spec.package_name() == package.name());
        if is_its_own && !is_shared {
            writes.push(Write::delete(package.as_ref()));
        }
    }
    catalog.commit(writes).await?;
    Ok(Json(json!({ "deleted": true, "name": name, "package": function.spec.package_name() })))
}
