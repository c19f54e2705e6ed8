//! New code, or a new entrypoint, for a function.

use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use meitner_resources::admission::Admissible;
use meitner_resources::{BuildStatus, Function, Next, Object as _, Package, labels, rules, starter};
use meitner_store::Write;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::whole::Whole;
use crate::api::conditions::{IfMatch, Tag};
use crate::api::extract::{Caller, Fields, Name, given, required};
use crate::api::form::Submission;
use crate::code::Code;
use crate::functions::updated;
use crate::{ApiError, Result};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCode {
    #[schema(required, value_type = String)]
    code: Option<String>,
    timeout: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewArchive {
    /// A zip.
    #[schema(required, value_type = String, format = Binary)]
    #[expect(dead_code, reason = "it only describes the form")]
    archive: Option<()>,
    timeout: Option<i64>,
    entrypoint: Option<String>,
    /// Default: that of the last archive. An empty one is none.
    buildcmd: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTimeout {
    #[schema(required, value_type = i64)]
    timeout: Option<i64>,
    entrypoint: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct UpdatedCode {
    updated: bool,
    package: String,
}

#[derive(Serialize, ToSchema)]
pub struct UpdatedTimeout {
    updated: bool,
    timeout: i64,
}

/// Replace a function's code. The next call runs it; code that does not load changes nothing
#[utoipa::path(put, path = "/functions/{name}/code", operation_id = "update_code", params(("name" = String, Path)), request_body = NewCode, responses((status = 200, description = "Done", body = UpdatedCode)))]
pub async fn code(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(fields): Fields<NewCode>,
) -> Result<(Tag, Json<UpdatedCode>)> {
    let code = Code::inline(required("code", fields.code)?)?;
    let _unchanging = caller.platform.locks.function(&caller.tenant.name, &name).await?;
    let whole = with_timeout(&caller, &name, &condition, fields.timeout).await?;
    let package = add_package(&caller, &whole.function, code).await?;
    // One file of a compiled language is built in seconds.
    let packages = &caller.platform.catalog.packages;
    packages.wait_for(package.namespace(), package.name(), |found| !found.is_some_and(Package::is_building)).await;
    let entrypoint = whole.function.spec.package.function_name.clone();
    switch(&caller, whole, package, entrypoint).await
}

/// Replace a function's archive. Where a build is needed, the old code answers until it succeeds
#[utoipa::path(put, path = "/functions/{name}/archive", operation_id = "update_archive", params(("name" = String, Path)), request_body(content = NewArchive, content_type = "multipart/form-data"), responses((status = 200, description = "Done", body = UpdatedCode)))]
pub async fn archive(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    request: Request,
) -> Result<(Tag, Json<UpdatedCode>)> {
    let catalog = &caller.platform.catalog;
    caller.function(&name)?;
    let (fields, upload) = Submission::<NewArchive>::read(&caller, request).await?.form()?;
    let _unchanging = caller.platform.locks.function(&caller.tenant.name, &name).await?;
    let mut whole = with_timeout(&caller, &name, &condition, fields.timeout).await?;
    let function = &mut whole.function;
    let entrypoint = fields.entrypoint.or(function.spec.package.function_name.clone());
    rules::entrypoint(entrypoint.as_deref().unwrap_or_default())?;
    let last = catalog.packages.get(function.namespace(), function.spec.package_name());
    let command = given(fields.buildcmd.or_else(|| last?.spec.buildcmd.clone()));
    let zip = upload.check(&caller, entrypoint.as_deref().unwrap_or_default()).await?;

    let package = add_package(&caller, function, Code::zipped(zip, command)).await?;
    if !package.is_building() {
        return switch(&caller, whole, package, entrypoint).await;
    }
    let replaced = Next::of(function);
    Next { package: package.name().into(), entrypoint, ..Next::default() }.mark(function);
    catalog.commit(vec![updated(function.clone())?]).await?;
    discard(&caller, &name, replaced.map(|next| next.package)).await;
    Ok((whole.tag(), Json(UpdatedCode { updated: true, package: package.name().into() })))
}

/// Change a function's timeout, and its entrypoint if that loads
#[utoipa::path(put, path = "/functions/{name}/timeout", operation_id = "update_timeout", params(("name" = String, Path)), request_body = NewTimeout, responses((status = 200, description = "Done", body = UpdatedTimeout)))]
pub async fn timeout(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    Fields(fields): Fields<NewTimeout>,
) -> Result<(Tag, Json<UpdatedTimeout>)> {
    let timeout = fields.timeout.ok_or_else(|| ApiError::bad_request("timeout is required"))?;
    let _unchanging = caller.platform.locks.function(&caller.tenant.name, &name).await?;
    let mut whole = with_timeout(&caller, &name, &condition, Some(timeout)).await?;
    let function = &mut whole.function;
    match given(fields.entrypoint).filter(|new| Some(new.as_str()) != function.spec.entrypoint()) {
        Some(entrypoint) => {
            rules::entrypoint(&entrypoint)?;
            if let Some(next) = Next::of(function) {
                Next { entrypoint: Some(entrypoint.clone()), ..next }.mark(function);
            }
            function.spec.package.function_name = Some(entrypoint);
            caller.platform.save_after_trial(&caller.tenant, function.clone()).await?;
        }
        None => drop(caller.platform.catalog.commit(vec![updated(function.clone())?]).await?),
    }
    Ok((whole.tag(), Json(UpdatedTimeout { updated: true, timeout })))
}

async fn with_timeout(caller: &Caller, name: &str, condition: &IfMatch, timeout: Option<i64>) -> Result<Whole> {
    timeout.map(rules::timeout).transpose()?;
    let mut whole = Whole::matching(caller, name, condition).await?;
    whole.function.spec.function_timeout = timeout.or(whole.function.spec.function_timeout);
    Ok(whole)
}

/// Stores the code as a new Package, in place of those that are superseded. So a function never has more than three,
/// however fast it is updated: the one that answers, one that is on its way, and this one.
async fn add_package(caller: &Caller, function: &Function, code: Code) -> Result<Package> {
    let (Caller { platform, tenant }, environment) = (caller, &function.spec.environment);
    let (runtime, is_archive) = ((environment.clone(), caller.language_of(&environment.name)?), code.zip().is_some());
    let name = starter::package_name(function.name(), fastrand::u32(..));
    let package = platform.pack(tenant, [&name, function.name()], runtime, code).await?;
    package.check()?;

    let mut spare = unused_packages(caller, function.name());
    if let Some(next) = Next::of(function) {
        let superseded = spare.iter().filter(|it| it.name() != next.package).count();
        let staying = platform.catalog.packages.list(&tenant.name).len().saturating_sub(superseded);
        let is_full = staying as u64 >= platform.quota(&tenant.name).packages;
        // The new code may yet be refused. Only for want of room does the next one go first, and only if it is lost anyway.
        let is_replaced = is_archive && package.is_building();
        let is_lost = |it: &Package| is_replaced || next.error.is_some() || it.build_status() == BuildStatus::Failed;
        spare.retain(|it| it.name() != next.package || is_full && is_lost(it));
    }
    let writes = spare.iter().map(|old| Write::delete(old.as_ref())).chain([Write::create(&package)?]);
    platform.catalog.commit(writes.collect()).await?;
    Ok(package)
}

/// Those that were made for this function, and that no function runs.
pub(super) fn unused_packages(Caller { platform, tenant }: &Caller, function: &str) -> Vec<Arc<Package>> {
    let (mut packages, functions) =
        (platform.catalog.packages.list(&tenant.name), platform.catalog.functions.list(&tenant.name));
    packages.retain(|package| {
        package.label(labels::FUNCTION) == Some(function)
            && functions.iter().all(|it| it.spec.package_name() != package.name())
    });
    packages
}

/// Deletes a package that never answered a call, which ends its build. If that fails, it is collected later.
async fn discard(caller: &Caller, function: &str, package: Option<String>) {
    if let Some(package) = unused_packages(caller, function).iter().find(|it| Some(it.name()) == package.as_deref()) {
        let _ = caller.platform.catalog.commit(vec![Write::delete(package.as_ref())]).await;
    }
}

/// Of this package and one that was on its way, only one stays.
async fn switch(
    caller: &Caller,
    Whole { function, trigger, .. }: Whole,
    package: Package,
    entrypoint: Option<String>,
) -> Result<(Tag, Json<UpdatedCode>)> {
    let (name, overtaken) = (function.name().to_owned(), Next::of(&function).map(|next| next.package));
    let switched = Next { entrypoint, ..Next::default() }.switched(function, &package);
    let saved = caller.platform.save_after_trial(&caller.tenant, switched.clone()).await;
    match &saved {
        Ok(()) => discard(caller, &name, overtaken).await,
        // The write may have been made all the same. If it was not, the package is collected later.
        Err(error) if error.code().status() == http::StatusCode::SERVICE_UNAVAILABLE => {}
        Err(_) => discard(caller, &name, Some(package.name().into())).await,
    }
    let answer = UpdatedCode { updated: true, package: package.name().into() };
    saved.map(|()| (Whole { function: switched, trigger, package: Some(package) }.tag(), Json(answer)))
}
