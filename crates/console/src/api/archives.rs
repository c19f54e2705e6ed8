//! The tenant's stored archives, for Packages that it writes itself.

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures::StreamExt;
use http::StatusCode;
use meitner_archives::Entry;
use meitner_resources::{Archive, Object as _, Package};
use meitner_store::Write;
use serde::Serialize;
use utoipa::ToSchema;

use super::Deleted;
use super::extract::{Caller, Name};
use super::form::read_archive;
use crate::{ApiError, Result, stamp};

/// Enough for 10,000 archives.
const LIST_BYTES: u64 = 8 << 20;

#[derive(Serialize, ToSchema)]
pub struct StoredArchive {
    /// Its SHA-256.
    id: String,
    /// How a Package names it.
    url: String,
    bytes: u64,
    stored_at: String,
    /// Those that name it.
    packages: Vec<String>,
    versions: Vec<String>,
    /// From when it may be pruned, while nothing names it.
    expires_at: Option<String>,
}

impl StoredArchive {
    fn new(entry: &Entry, packages: &[Package], Caller { platform, tenant }: &Caller) -> Self {
        let (id, stored_at) =
            (entry.digest.to_string(), jiff::Timestamp::try_from(entry.stored_at).unwrap_or_default());
        let users = packages.iter().filter(|package| package.spec.stored_archives().any(|named| named == id));
        let packages = Vec::from_iter(users.map(|package| package.name().to_owned()));
        let mut versions = platform.catalog.versions.list(&tenant.name);
        versions.retain(|version| version.stored_archives().any(|named| named == id));
        let expires_at = stored_at.checked_add(platform.settings.prune_grace).ok();
        Self {
            url: Archive::stored(&id).url.unwrap_or_default(),
            bytes: entry.bytes,
            stored_at: stamp(stored_at),
            expires_at: expires_at.filter(|_| packages.is_empty() && versions.is_empty()).map(stamp),
            versions: versions.iter().map(|version| version.name().into()).collect(),
            packages,
            id,
        }
    }
}

fn no_archive(id: &str) -> ApiError {
    ApiError::not_found(format!("there is no archive {id:.64?}; one that no Package names is pruned"))
}

impl Caller {
    async fn archives(&self) -> Result<Vec<Entry>> {
        Ok(self.platform.archives.list(&self.tenant.uid).await?)
    }

    async fn archive(&self, id: &str) -> Result<(Entry, StoredArchive)> {
        let entry =
            self.archives().await?.into_iter().find(|it| it.digest.as_str() == id).ok_or_else(|| no_archive(id))?;
        let described = StoredArchive::new(&entry, &self.packages().await?, self);
        Ok((entry, described))
    }

    async fn packages(&self) -> Result<Vec<Package>> {
        self.gather(|mut package: Package| {
            package.strip_content();
            Some(Package::new("", package.name(), package.spec.clone()))
        })
        .await
    }

    /// A download takes a file or a connection to the bucket, so it keeps the tenant's turn until it has been sent.
    pub(super) async fn send(&self, answer: impl Future<Output = Result<Response>>) -> Result<Response> {
        let turn = self.platform.locks.sending(&self.tenant.name, self.platform.settings.upload_wait).await?;
        let keep_turn = move |piece| {
            let _ = &turn;
            piece
        };
        Ok(answer.await?.map(|body| Body::from_stream(body.into_data_stream().map(keep_turn))))
    }
}

/// List the stored archives
#[utoipa::path(get, path = "/archives", operation_id = "list_archives", responses((status = 200, description = "Done", body = Vec<StoredArchive>)))]
pub async fn list(caller: Caller) -> Result<Response> {
    let (packages, share) = (caller.packages().await?, caller.reserve(LIST_BYTES).await?);
    let mut entries = caller.archives().await?;
    entries.sort_by_key(|entry| entry.stored_at);
    share.json(&Vec::from_iter(entries.iter().map(|it| StoredArchive::new(it, &packages, &caller))))
}

/// Store the body as an archive. It is pruned unless a Package comes to name it
#[utoipa::path(post, path = "/archives", operation_id = "upload_archive", request_body(content = String, content_type = "application/octet-stream"), responses((status = 201, description = "Created", body = StoredArchive)))]
pub async fn upload(caller: Caller, request: Request) -> Result<(StatusCode, Json<StoredArchive>)> {
    let (_turn, content) = read_archive(&caller, request.into_body(), 0).await?;
    if content.is_empty() {
        return Err(ApiError::bad_request("the archive is empty; send its bytes as the body"));
    }
    let digest = caller.platform.archives.put(&caller.tenant.uid, content).await?;
    Ok((StatusCode::CREATED, Json(caller.archive(digest.as_str()).await?.1)))
}

/// Download an archive
#[utoipa::path(get, path = "/archives/{id}", operation_id = "download_archive", params(("id" = String, Path)), responses((status = 200, description = "Done", body = String, content_type = "application/octet-stream")))]
pub async fn download(caller: Caller, Name(id): Name) -> Result<Response> {
    let stored = caller.platform.send_archive(&caller.tenant.uid, &id);
    caller.send(async { stored.await?.ok_or_else(|| no_archive(&id)) }).await
}

/// Delete an archive that no Package names, and the versions that cannot do without it
#[utoipa::path(delete, path = "/archives/{id}", operation_id = "delete_archive", params(("id" = String, Path)), responses((status = 200, description = "Done", body = Deleted)))]
pub async fn delete(caller: Caller, Name(id): Name) -> Result<Json<Deleted>> {
    let (entry, StoredArchive { packages, versions, .. }) = caller.archive(&id).await?;
    if let Some(package) = packages.first() {
        return Err(ApiError::conflict(format!("package {package:?} names this archive; change or delete that first")));
    }
    let named = caller.platform.deploys.versions.named(&caller.tenant.name).await?;
    if let Some(version) = versions.iter().find(|version| named.contains(*version)) {
        return Err(ApiError::conflict(format!(
            "version {version:?} needs this archive, and an alias or a trigger names that"
        )));
    }
    let versions = versions.iter().filter_map(|name| caller.platform.catalog.versions.get(&caller.tenant.name, name));
    caller.platform.catalog.commit(versions.map(|version| Write::delete(version.as_ref())).collect()).await?;
    caller.platform.archives.delete(&entry).await?;
    Ok(Deleted::named(id))
}

/// Download a Package's `source` or `deployment`, wherever that is kept
#[utoipa::path(get, path = "/packages/{name}/{part}", operation_id = "download_package", params(("name" = String, Path), ("part" = String, Path)), responses((status = 200, description = "Done", body = String, content_type = "application/octet-stream")))]
pub async fn of_package(caller: Caller, Name((name, part)): Name<(String, String)>) -> Result<Response> {
    let package: Option<Package> =
        if meitner_resources::rules::is_label(&name) { caller.get(&name).await? } else { None };
    let package = package.ok_or_else(|| ApiError::not_found(format!("there is no package {name:.64?}")))?;
    let content = match part.as_str() {
        "source" => package.source(),
        "deployment" => package.deployment(),
        _ => return Err(ApiError::not_found("a package's parts are source and deployment")),
    };
    let content = content.ok_or_else(|| ApiError::not_found(format!("package {name:?} has no {part}")))?;
    caller.send(caller.platform.send_code(&caller.tenant.name, &caller.tenant.uid, &package, Some(content))).await
}
