//! A function's versions, and going back to one.

use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use meitner_resources::{
    ConfigMap, Content, Function, FunctionAlias, FunctionVersion, Language, Object as _, Package, annotations,
};
use meitner_router::read_body;
use meitner_store::Write;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::update::unused_packages;
use super::whole::Whole;
use crate::api::conditions::{IfMatch, Tag};
use crate::api::extract::{Caller, Name, parse};
use crate::api::query::Query;
use crate::functions::updated;
use crate::versions::{Difference, Side};
use crate::{ApiError, Result, stamp};

const MAX_ROLLBACK_BYTES: u64 = 4096;
/// Its lines, with every character escaped.
const DIFFERENCE_BYTES: u64 = 8 << 20;

#[derive(Serialize, ToSchema)]
pub struct VersionSummary {
    name: String,
    sequence: i64,
    created_at: Option<String>,
    /// Of what runs.
    digest: Option<String>,
    /// The function runs it now.
    current: bool,
    /// Those that name it.
    aliases: Vec<String>,
    entrypoint: String,
    archive_filename: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// Its name, `v3` or `3`. Default: the latest that differs from what runs.
    #[schema(value_type = Option<String>)]
    version: Option<Which>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a version's name or number")]
enum Which {
    Name(String),
    Number(u64),
}

#[derive(Serialize, ToSchema)]
pub struct RolledBack {
    updated: bool,
    /// The version whose code and settings it has again.
    restored: String,
    /// The version that it is now. A rollback is a deploy, so that is a new one.
    version: Option<String>,
}

impl Caller {
    fn versioned(&self, name: &str) -> Result<Arc<Function>> {
        let function = self.function(name)?;
        if !self.platform.catalog.versions.is_listed() {
            return Err(ApiError::conflict("this cluster keeps no versions; its operator can apply `meitner crds`"));
        }
        Ok(function)
    }

    /// As it was sent: the source, if it was built.
    async fn code_of(&self, version: &FunctionVersion) -> Result<Bytes> {
        let Some(package) = version.to_package(version.name()) else { return Ok(Bytes::new()) };
        self.platform.read(&self.tenant.uid, &package, package.source().or(package.deployment())).await
    }

    /// What a version names may have been deleted since.
    async fn can_restore(&self, version: &FunctionVersion) -> Result<()> {
        let (spec, name) = (&version.spec.snapshot, version.name());
        let lacks =
            |what: String| ApiError::conflict(format!("nothing was changed, because {name} cannot run: {what}"));
        version.check_whole().map_err(|error| lacks(error.to_string()))?;
        if version.spec.package.is_some() {
            self.platform
                .catalog
                .environment(&self.tenant.name, &spec.environment.name)
                .map_err(|error| lacks(error.to_string()))?;
        }
        if let Some(Content::Stored(digest)) =
            version.spec.package.as_ref().and_then(|it| it.deployment.as_ref()?.content())
            && !self.platform.archives.has(&self.tenant.uid, digest).await?
        {
            return Err(lacks("its archive is lost; deploy its code again".into()));
        }
        for secret in spec.secret_names() {
            self.secret(secret).await?.ok_or_else(|| lacks(format!("its secret {secret:?} does not exist")))?;
        }
        for map in spec.config_map_names() {
            let found = self.get::<ConfigMap>(map).await?;
            found.ok_or_else(|| lacks(format!("its ConfigMap {map:?} does not exist")))?;
        }
        Ok(())
    }
}

/// List a function's versions, the latest first
#[utoipa::path(get, path = "/functions/{name}/versions", operation_id = "list_versions", params(("name" = String, Path)), responses((status = 200, description = "Done", body = Vec<VersionSummary>)))]
pub async fn list(caller: Caller, Name(name): Name) -> Result<Json<Vec<VersionSummary>>> {
    let (Caller { platform, tenant }, function) = (&caller, caller.versioned(&name)?);
    platform.settle(&tenant.name, &name).await;
    let (current, aliases) = (platform.current_version(&function).await?, platform.catalog.aliases.list(&tenant.name));
    let summary = |version: &FunctionVersion| {
        let names_it = |alias: &FunctionAlias| alias.spec.versions().any(|named| named == version.name());
        VersionSummary {
            name: version.name().into(),
            sequence: version.spec.sequence,
            created_at: version.spec.published_at.as_ref().map(|time| stamp(time.0)),
            digest: version.spec.package_digest.clone(),
            current: current.as_ref().is_some_and(|current| current.name() == version.name()),
            aliases: aliases.iter().filter(|alias| names_it(alias)).map(|alias| alias.name().into()).collect(),
            entrypoint: version.spec.snapshot.entrypoint().unwrap_or_default().into(),
            archive_filename: version.setting(annotations::ARCHIVE_FILENAME).map(Into::into),
        }
    };
    Ok(Json(platform.catalog.versions_of(&function).iter().map(|version| summary(version)).collect()))
}

/// Download a version's code, as it was sent
#[utoipa::path(get, path = "/functions/{name}/versions/{version}/code", operation_id = "download_version", params(("name" = String, Path), ("version" = String, Path)), responses((status = 200, description = "Done", body = String, content_type = "application/octet-stream")))]
pub async fn code(caller: Caller, Name((name, version)): Name<(String, String)>) -> Result<Response> {
    let version = caller.platform.version(&*caller.versioned(&name)?, &version).await?;
    let Some(package) = version.to_package(version.name()) else { return Ok(Bytes::new().into_response()) };
    let (Caller { platform, tenant }, code) = (&caller, package.source().or(package.deployment()));
    caller.send(platform.send_code(&tenant.name, &tenant.uid, &package, code)).await
}

/// Show what a version has changed
#[utoipa::path(get, path = "/functions/{name}/versions/{version}/diff", operation_id = "compare_versions", params(("name" = String, Path), ("version" = String, Path), ("from" = Option<String>, Query, description = "Default: the version before it")), responses((status = 200, description = "Done", body = Difference)))]
pub async fn diff(caller: Caller, Name((name, version)): Name<(String, String)>, query: Query) -> Result<Response> {
    let (Caller { platform, tenant }, function) = (&caller, caller.versioned(&name)?);
    query.only(&["from"])?;
    let to = platform.version(&function, &version).await?;
    let before = platform.catalog.versions_of(&function).into_iter().find(|it| it.spec.sequence < to.spec.sequence);
    let from = query.text("from").or(before.map(|before| before.name().into()));
    let from = from.ok_or_else(|| ApiError::bad_request("from is required, because no earlier version is kept"))?;
    let from = platform.version(&function, &from).await?;
    let language = platform.catalog.language(&tenant.name, &to.spec.snapshot.environment.name);
    let lone_name = language.map_or("code".into(), Language::file_name);

    // Both archives are held in memory, like one that is being checked.
    let wait = platform.settings.upload_wait;
    let (sending, share) = (platform.locks.sending(&tenant.name, wait).await?, caller.reserve(DIFFERENCE_BYTES).await?);
    // A task, so that a client who leaves does not free the turns early.
    let compared = tokio::spawn(async move {
        let _turns = (sending, caller.platform.locks.check(wait).await?);
        let from = Side { code: caller.code_of(&from).await?, version: from };
        let to = Side { code: caller.code_of(&to).await?, version: to };
        let difference = tokio::task::spawn_blocking(move || Difference::between(&from, &to, &lone_name)).await;
        share.json(&difference.map_err(ApiError::unavailable)?)
    });
    compared.await.map_err(ApiError::unavailable)?
}

/// Give a function the code and settings of one of its versions again, at once and with no build
#[utoipa::path(post, path = "/functions/{name}/rollback", operation_id = "roll_back", params(("name" = String, Path)), request_body = Option<Rollback>, responses((status = 200, description = "Done", body = RolledBack)))]
pub async fn roll_back(
    caller: Caller,
    Name(name): Name,
    condition: IfMatch,
    request: Request,
) -> Result<(Tag, Json<RolledBack>)> {
    let (Caller { platform, tenant }, catalog) = (&caller, &caller.platform.catalog);
    let body = read_body(request.into_body(), MAX_ROLLBACK_BYTES).await?;
    let Rollback { version } = if body.trim_ascii().is_empty() { Rollback::default() } else { parse(&body)? };
    let _unchanging = platform.locks.function(&tenant.name, &name).await?;
    caller.versioned(&name)?;
    let Whole { mut function, trigger, .. } = Whole::matching(&caller, &name, &condition).await?;
    let version = match version {
        Some(Which::Name(version)) => version,
        Some(Which::Number(sequence)) => sequence.to_string(),
        None => {
            let (versions, present) = (catalog.versions_of(&function), platform.present(&function).await?);
            let last = FunctionVersion::last_unlike(versions.iter().map(AsRef::as_ref), &present);
            last.ok_or_else(|| ApiError::conflict(format!("function {name:?} has no other version to go back to")))?
                .name()
                .into()
        }
    };
    let version = platform.version(&function, &version).await?;
    caller.can_restore(&version).await?;

    let mut package: Option<Package> = version.new_package(fastrand::u32(..));
    if let Some(package) = &mut package {
        let spare = unused_packages(&caller, &name);
        let writes = spare.iter().map(|old| Write::delete(old.as_ref())).chain([Write::create(package)?]);
        // By itself, so that routers hear of it before they hear of the Function.
        let stored = catalog.commit(writes.collect()).await?.pop().and_then(|written| written.object);
        *package = stored.map_or(Ok(package.clone()), |stored| stored.parse())?;
    }
    version.restore(&mut function, package.as_ref());
    let function: Function = caller.write(updated(function)?).await?;
    // If this fails, the first call makes up for it.
    let now = platform.add_version(&function, package.as_ref()).await.ok().flatten();
    let answer = RolledBack { updated: true, restored: version.name().into(), version: now };
    Ok((Whole { function, trigger, package }.tag(), Json(answer)))
}
