//! For clients that write a function's objects themselves, and need to know whether its code loads.

use std::time::Duration;

use axum::Json;
use meitner_resources::{Environment, Function, HTTPTrigger, Next, Object, Package};
use meitner_store::Cache;
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::extract::{Caller, Name};
use crate::functions::no_function;
use crate::{ApiError, Result};

/// For the catalog to learn of what was written straight to the store.
const CATCH_UP: Duration = Duration::from_secs(10);

#[derive(Serialize, ToSchema)]
pub struct Loaded {
    loaded: bool,
    package: String,
}

/// Load the latest code that a function was given, without calling it or switching to it
#[utoipa::path(post, path = "/functions/{name}/load", operation_id = "load_function", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Loaded)))]
pub async fn load(caller: Caller, Name(name): Name) -> Result<Json<Loaded>> {
    let (Caller { platform, tenant }, catalog) = (&caller, &caller.platform.catalog);
    let mut function =
        fresh::<Function>(&caller, &catalog.functions, &name).await?.ok_or_else(|| no_function(&name))?;
    let next = Next::of(&function);
    let latest = next.as_ref().map_or(function.spec.package_name(), |next| &next.package);
    if let Some((package, next)) = fresh::<Package>(&caller, &catalog.packages, latest).await?.zip(next) {
        function = next.switched(function, &package);
    }
    fresh::<Environment>(&caller, &catalog.environments, &function.spec.environment.name).await?;
    // So that a call by its route can follow at once.
    let stamp =
        |it: HTTPTrigger| (it.spec.functionref.name == name).then(|| (it.name().to_owned(), it.version().to_owned()));
    for (trigger, version) in caller.gather(stamp).await? {
        catch_up(&catalog.http_triggers, [&tenant.name, &trigger, &version]).await?;
    }
    if let Err(failure) = platform.router.load(&platform.router.table.draft(tenant, function.clone())).await {
        return Err(platform.explain(&function, failure).await.into());
    }
    platform.settle(&tenant.name, &name).await;
    Ok(Json(Loaded { loaded: true, package: function.spec.package_name().into() }))
}

async fn fresh<T: Object>(caller: &Caller, cache: &Cache<T>, name: &str) -> Result<Option<T>> {
    let is_name = meitner_resources::rules::is_label(name);
    let Some(object) = (if is_name { caller.get::<T>(name).await? } else { None }) else { return Ok(None) };
    catch_up(cache, [object.namespace(), object.name(), object.version()]).await.map(|()| Some(object))
}

async fn catch_up<T: Object>(cache: &Cache<T>, [namespace, name, version]: [&str; 3]) -> Result<()> {
    let reached = cache.reached(namespace, name, Some(version));
    tokio::time::timeout(CATCH_UP, reached).await.map_err(|_| ApiError::unavailable("the console is behind; try again"))
}
