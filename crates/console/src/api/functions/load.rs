//! For clients that write a function's objects themselves, and need to know whether its code loads.

use std::time::Duration;

use axum::Json;
use meitner_api::functions::Loaded;
use meitner_deploy::{DeployError, explain};
use meitner_resources::{Function, HTTPTrigger, Next, Object, Package, RELEASE_TIMEOUT, Release, rules};
use meitner_store::Cache;
use meitner_wire::FailureKind;

use crate::api::Caller;
use crate::request::Name;
use crate::{ApiError, Result};

/// For the catalog to learn of what was written straight to the store.
const CATCH_UP: Duration = Duration::from_secs(10);

/// Load the latest code that a function was given, without calling it or switching to it
#[utoipa::path(post, path = "/functions/{name}/load", operation_id = "load_function", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Loaded)))]
pub async fn load(caller: Caller, Name(name): Name) -> Result<Json<Loaded>> {
    let Caller { services, tenant, .. } = &caller;
    let catalog = &services.catalog;
    let stored = fresh(&caller, &catalog.functions, &name).await?;
    let mut function = stored.ok_or_else(|| DeployError::NoFunction(name.clone()))?;
    let next = Next::of(&function)?;
    let latest_package = next.as_ref().map_or(function.spec.package_name(), |next| &next.package);
    let package = fresh(&caller, &catalog.packages, latest_package).await?;
    match (next, package) {
        (Some(next), Some(package)) => function = next.switched(&function, &package),
        (None, Some(package)) if package.deployment().is_some() => released(&caller, &function, &package).await?,
        _ => {}
    }
    fresh(&caller, &catalog.environments, &function.spec.environment.name).await?;
    catch_up_with_routes(&caller, &name).await?;

    let draft = services.router.table.draft(tenant, function.clone());
    if let Err(failure) = services.router.load(&draft).await {
        return Err(explain(catalog, &function, failure).await.into());
    }
    services.deploys.versions.keep_current(&tenant.name, &name).await;
    Ok(Json(Loaded { loaded: true, package: function.spec.package_name().into() }))
}

/// Waits until the release command, if there is one, has ended.
async fn released(caller: &Caller, function: &Function, package: &Package) -> Result<()> {
    let has_ended = |found: Option<&Function>| {
        found.is_none_or(|found| found.spec.package_name() != package.name() || found.release(package) != Release::Due)
    };
    let ending = caller.services.catalog.functions.wait_for(function.namespace(), function.name(), has_ended);
    let ended = tokio::time::timeout(RELEASE_TIMEOUT, ending).await;
    let ended = ended.map_err(|_| ApiError::unavailable("its release command has not ended yet"))?;
    match ended.map(|function| function.release(package)) {
        Some(Release::Failed(cause)) => Err(FailureKind::Load.because(cause).into()),
        _ => Ok(()),
    }
}

/// So that a call by the function's route can follow at once.
async fn catch_up_with_routes(caller: &Caller, function: &str) -> Result<()> {
    let name_and_version = |trigger: HTTPTrigger| {
        let calls_it = trigger.spec.functionref.name == function;
        calls_it.then(|| (trigger.name().to_owned(), trigger.version().to_owned()))
    };
    for (name, version) in caller.gather(name_and_version).await? {
        catch_up(&caller.services.catalog.http_triggers, &caller.tenant.name, &name, &version).await?;
    }
    Ok(())
}

/// An object from the store, once the catalog has it too.
async fn fresh<T: Object>(caller: &Caller, cache: &Cache<T>, name: &str) -> Result<Option<T>> {
    if !rules::is_label(name) {
        return Ok(None);
    }
    let Some(object) = caller.get::<T>(name).await? else { return Ok(None) };
    catch_up(cache, object.namespace(), name, object.version()).await?;
    Ok(Some(object))
}

async fn catch_up<T: Object>(cache: &Cache<T>, namespace: &str, name: &str, version: &str) -> Result<()> {
    let reached = cache.reached(namespace, name, Some(version));
    tokio::time::timeout(CATCH_UP, reached).await.map_err(|_| ApiError::unavailable("the console is behind; try again"))
}
