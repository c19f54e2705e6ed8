//! Code is loaded on trial before the Function points at it, so a bad update changes nothing.

use std::time::Duration;

use axum::Json;
use meitner_resources::rules::{self, MAX_LABEL};
use meitner_resources::{Function, Object, PackageReference, marks};
use meitner_router::HttpError;
use meitner_store::Write;
use meitner_wire::FailureKind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::checked_code;
use crate::api::extract::{Caller, Fields, Name, no_function};
use crate::{Result, sweep};

const DELETION_CHECK: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
pub struct NewCode {
    code: Option<String>,
    timeout: Option<i64>,
}

#[derive(Deserialize)]
pub struct NewTimeout {
    timeout: Option<i64>,
    entrypoint: Option<String>,
}

pub async fn update_code(caller: Caller, Name(name): Name, Fields(fields): Fields<NewCode>) -> Result<Json<Value>> {
    let (Caller { platform, tenant }, catalog) = (&caller, &caller.platform.catalog);
    let code = checked_code(fields.code)?;
    fields.timeout.map(rules::timeout).transpose()?;
    let _unchanging = platform.locks.function(&tenant.name, &name).await;
    let mut function = Function::clone(&*caller.function(&name)?);

    let package = platform.pack(tenant, &package_name(&name), &name, function.spec.environment.clone(), code).await?;
    // So a function never has more than two packages, however fast it is updated.
    let packages = catalog.packages.list(&tenant.name);
    let superseded = packages.iter().filter(|old| sweep::superseded(catalog, old) == Some(&name));
    catalog
        .commit(superseded.map(|old| Write::delete(old.as_ref())).chain([Write::create(&package)?]).collect())
        .await?;

    function.spec.package.packageref = Some(PackageReference::to(&package));
    function.spec.function_timeout = fields.timeout.or(function.spec.function_timeout);
    let switched = async {
        try_out(&caller, &function).await?;
        save(&caller, function).await
    };
    if let Err(error) = switched.await {
        // Otherwise it is collected later.
        let _ = catalog.commit(vec![Write::delete(&package)]).await;
        return Err(error);
    }
    Ok(Json(json!({ "updated": true, "package": package.name() })))
}

pub async fn update_timeout(
    caller: Caller,
    Name(name): Name,
    Fields(fields): Fields<NewTimeout>,
) -> Result<Json<Value>> {
    let timeout = fields.timeout.ok_or_else(|| HttpError::bad_request("timeout is required"))?;
    rules::timeout(timeout)?;
    let _unchanging = caller.platform.locks.function(&caller.tenant.name, &name).await;
    let mut function = Function::clone(&*caller.function(&name)?);
    function.spec.function_timeout = Some(timeout);
    if let Some(entrypoint) =
        fields.entrypoint.filter(|new| !new.is_empty() && Some(new.as_str()) != function.spec.entrypoint())
    {
        rules::entrypoint(&entrypoint)?;
        function.spec.package.function_name = Some(entrypoint);
        try_out(&caller, &function).await?;
    }
    save(&caller, function).await?;
    Ok(Json(json!({ "updated": true, "timeout": timeout })))
}

/// `<function>-pkg-<6 characters>`, shortened to fit a label.
fn package_name(function: &str) -> String {
    let suffix = format!("-pkg-{:06x}", fastrand::u32(..1 << 24));
    format!("{function:.*}", MAX_LABEL - suffix.len()).trim_end_matches('-').to_owned() + &suffix
}

async fn try_out(caller: &Caller, function: &Function) -> Result<()> {
    let router = &caller.platform.router;
    let deleted = async {
        while caller.function(function.name()).is_ok() {
            tokio::time::sleep(DELETION_CHECK).await;
        }
    };
    let draft = router.table.draft(&caller.tenant, function.clone());
    let outcome = tokio::select! {
        outcome = router.load(&draft) => outcome,
        () = deleted => Ok(()),
    };
    // From the store, which may know of a deletion before the catalog does.
    let stored = caller.platform.catalog.store.get::<Function>(function.namespace(), function.name()).await?;
    stored.ok_or_else(|| no_function(function.name()))?;
    outcome.map_err(|failure| match failure.kind {
        FailureKind::Load => {
            HttpError::bad_request(format!("nothing was changed, because the code does not load: {failure}"))
        }
        _ => failure.into(),
    })
}

async fn save(caller: &Caller, mut function: Function) -> Result<()> {
    function.annotate(marks::UPDATED_AT, format!("{:.0}", jiff::Timestamp::now()));
    caller.platform.catalog.commit(vec![Write::replace(&function)?]).await?;
    Ok(())
}
