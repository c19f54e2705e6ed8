//! The tenant's stored archives, for Packages that it writes itself.

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures::StreamExt;
use http::StatusCode;
use meitner_api::archives::StoredArchive;
use meitner_api::{Deleted, stamp};
use meitner_archives::Entry;
use meitner_resources::{Archive, Content, Object as _, Package, Reported as _};
use meitner_store::Write;

use super::Caller;
use super::form::read_archive;
use crate::request::Name;
use crate::{ApiError, Result};

/// Enough for 10,000 archives.
const LIST_BYTES: u64 = 8 << 20;

fn describe(caller: &Caller, entry: &Entry, packages: &[Package]) -> StoredArchive {
    let id = entry.digest.to_string();
    let stored_at = jiff::Timestamp::try_from(entry.stored_at).unwrap_or_default();
    let packages: Vec<String> = packages
        .iter()
        .filter(|package| package.spec.stored_archives().any(|named| named == id))
        .map(|package| package.name().into())
        .collect();
    let mut versions = caller.services.catalog.versions.list(&caller.tenant.name);
    versions.retain(|version| version.stored_archives().any(|named| named == id));
    let is_unused = packages.is_empty() && versions.is_empty();
    let expires_at = stored_at.checked_add(caller.services.settings.prune_grace).ok();
    StoredArchive {
        url: Archive::stored(&id).url.unwrap_or_default(),
        bytes: entry.bytes,
        stored_at: stamp(stored_at),
        expires_at: expires_at.filter(|_| is_unused).map(stamp),
        versions: versions.iter().map(|version| version.name().into()).collect(),
        packages,
        id,
    }
}

fn no_archive(id: &str) -> ApiError {
    ApiError::not_found(format!("there is no archive {id:.64?}; one that no Package names is pruned"))
}

async fn find(caller: &Caller, id: &str) -> Result<(Entry, StoredArchive)> {
    let entries = caller.services.archives.list(&caller.tenant.uid).await?;
    let entry = entries.into_iter().find(|entry| entry.digest.as_str() == id).ok_or_else(|| no_archive(id))?;
    let description = describe(caller, &entry, &packages_without_code(caller).await?);
    Ok((entry, description))
}

async fn packages_without_code(caller: &Caller) -> Result<Vec<Package>> {
    let strip = |mut package: Package| {
        package.slim();
        Some(Package::new("", package.name(), package.spec.clone()))
    };
    caller.gather(strip).await
}

/// A download takes a file or a connection to the bucket, so it keeps the tenant's turn until it has been sent.
pub(super) async fn send_in_turn(caller: &Caller, answer: impl Future<Output = Result<Response>>) -> Result<Response> {
    let turn = caller.services.locks.sending(&caller.tenant.name, caller.services.settings.upload_wait).await?;
    let keep_turn = move |piece| {
        let _ = &turn;
        piece
    };
    Ok(answer.await?.map(|body| Body::from_stream(body.into_data_stream().map(keep_turn))))
}

pub(super) async fn send_code(caller: &Caller, package: &Package, content: Option<Content<'_>>) -> Result<Response> {
    let Caller { services, tenant, .. } = caller;
    send_in_turn(caller, services.code.of_package(&tenant.name, &tenant.uid, package, content)).await
}

/// List the stored archives
#[utoipa::path(get, path = "/archives", operation_id = "list_archives", responses((status = 200, description = "Done", body = Vec<StoredArchive>)))]
pub async fn list(caller: Caller) -> Result<Response> {
    let packages = packages_without_code(&caller).await?;
    let share = caller.reserve(LIST_BYTES).await?;
    let mut entries = caller.services.archives.list(&caller.tenant.uid).await?;
    entries.sort_by_key(|entry| entry.stored_at);
    let archives: Vec<StoredArchive> = entries.iter().map(|entry| describe(&caller, entry, &packages)).collect();
    share.json(&archives)
}

/// Store the body as an archive. It is pruned unless a Package comes to name it
#[utoipa::path(post, path = "/archives", operation_id = "upload_archive", request_body(content = String, content_type = "application/octet-stream"), responses((status = 201, description = "Created", body = StoredArchive)))]
pub async fn upload(caller: Caller, request: Request) -> Result<(StatusCode, Json<StoredArchive>)> {
    let (_turn, content) = read_archive(&caller, request.into_body(), 0).await?;
    if content.is_empty() {
        return Err(ApiError::bad_request("the archive is empty; send its bytes as the body"));
    }
    let digest = caller.services.archives.put(&caller.tenant.uid, content).await?;
    let (_, stored) = find(&caller, digest.as_str()).await?;
    caller.note(&stored.id, "");
    Ok((StatusCode::CREATED, Json(stored)))
}

/// Download an archive
#[utoipa::path(get, path = "/archives/{id}", operation_id = "download_archive", params(("id" = String, Path)), responses((status = 200, description = "Done", body = String, content_type = "application/octet-stream")))]
pub async fn download(caller: Caller, Name(id): Name) -> Result<Response> {
    let stored = caller.services.code.stored(&caller.tenant.uid, &id);
    send_in_turn(&caller, async { stored.await?.ok_or_else(|| no_archive(&id)) }).await
}

/// Delete an archive that no Package names, and the versions that cannot do without it
#[utoipa::path(delete, path = "/archives/{id}", operation_id = "delete_archive", params(("id" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(id): Name) -> Result<Json<Deleted>> {
    let (entry, StoredArchive { packages, versions, .. }) = find(&caller, &id).await?;
    if let Some(package) = packages.first() {
        return Err(ApiError::conflict(format!("package {package:?} names this archive; change or delete that first")));
    }
    let named = caller.services.deploys.versions.named(&caller.tenant.name).await?;
    if let Some(version) = versions.iter().find(|version| named.contains(*version)) {
        return Err(ApiError::conflict(format!(
            "version {version:?} needs this archive, and an alias or a trigger names that"
        )));
    }
    let versions = versions.iter().filter_map(|name| caller.services.catalog.versions.get(&caller.tenant.name, name));
    caller.services.catalog.commit(versions.map(|version| Write::delete(version.as_ref())).collect()).await?;
    caller.services.archives.delete(&entry).await?;
    Ok(Json(Deleted::named(id)))
}

/// Download a Package's `source` or `deployment`, wherever that is kept
#[utoipa::path(get, path = "/packages/{name}/{part}", operation_id = "download_package", params(("name" = String, Path), ("part" = String, Path)), responses((status = 200, description = "Done", body = String, content_type = "application/octet-stream")))]
pub async fn of_package(caller: Caller, Name((name, part)): Name<(String, String)>) -> Result<Response> {
    let package: Option<Package> =
        if meitner_resources::rules::is_label(&name) { caller.get(&name).await? } else { None };
    let package = package.filter(|package| caller.reaches_package(&package.metadata));
    let package = package.ok_or_else(|| ApiError::not_found(format!("there is no package {name:.64?}")))?;
    let content = match part.as_str() {
        "source" => package.source(),
        "deployment" => package.deployment(),
        _ => return Err(ApiError::not_found("a package's parts are source and deployment")),
    };
    let content = content.ok_or_else(|| ApiError::not_found(format!("package {name:?} has no {part}")))?;
    send_code(&caller, &package, Some(content)).await
}
