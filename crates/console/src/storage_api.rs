//! Fission's storage API, for its CLI.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Uri};
use meitner_api::ErrorCode;
use meitner_artifacts::{ArchiveId, ArtifactStore};
use meitner_locks::Locks;
use meitner_resources::Object;
use meitner_resources::quantity::Size;
use meitner_router::read_body_within;
use meitner_store::Catalog;
use serde::Serialize;

use crate::answers::{Budget, CodeSender, OPERATOR, as_bytes};
use crate::{ApiError, Result};

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
/// What a form may have besides its file.
const FORM_BYTES: u64 = 16 * 1024;
/// For any other type, the CLI would record a URL that is not this API's.
const STORAGE_TYPE: (&str, &str) = ("x-fission-storagetype", "local");

#[derive(Clone)]
pub struct StorageApi {
    pub catalog: Catalog,
    pub archives: Arc<ArtifactStore>,
    pub code: CodeSender,
    pub locks: Arc<Locks>,
    pub budget: Budget,
    pub max_archive_bytes: u64,
}

#[derive(Serialize)]
struct Uploaded {
    id: String,
}

pub fn routes(api: StorageApi) -> Router {
    Router::new()
        .route("/v1/archive", get(download).post(upload).delete(delete))
        .route("/healthz", get(async || "ok\n"))
        .fallback(async || ApiError::new(ErrorCode::UnknownPath, "no such path; try /v1/archive"))
        .with_state(api)
}

async fn upload(State(api): State<StorageApi>, request: Request) -> Result<Json<Uploaded>> {
    let (head, body) = request.into_parts();
    let size: u64 =
        header(&head.headers, "x-file-size").parse().map_err(|_| ApiError::bad_request("X-File-Size is required"))?;
    let boundary =
        multer::parse_boundary(header(&head.headers, CONTENT_TYPE.as_str())).map_err(ApiError::bad_request)?;
    if size > api.max_archive_bytes {
        let limit = Size(api.max_archive_bytes);
        return Err(ApiError::new(ErrorCode::TooLarge, format!("the archive is over the limit of {limit}")));
    }

    // These uploads are of no tenant, so they all share one lock.
    let _lock = api.locks.upload("", UPLOAD_TIMEOUT).await?;
    let form = read_body_within(body, size + FORM_BYTES, UPLOAD_TIMEOUT).await?;
    let content = file_in(form, boundary).await?;
    if content.len() as u64 != size {
        return Err(ApiError::bad_request("X-File-Size is not the size of uploadfile"));
    }
    let upload = api.archives.put_upload(content).await?;
    Ok(Json(Uploaded { id: ArchiveId::Upload(upload).to_string() }))
}

/// With no id, the list of all.
async fn download(State(api): State<StorageApi>, uri: Uri) -> Result<Response> {
    let Some(id) = id_in(&uri) else { return Ok(Json(api.archives.list_ids().await?).into_response()) };
    // Fission's CLI passes on only the id, which is that of the code.
    let mut packages = api.catalog.packages.all().into_iter();
    if let Some(package) = packages.find(|package| package.spec.layered().is_some_and(|layered| layered.code == id))
        && let Some(namespace) = api.catalog.namespaces.get("", package.namespace())
    {
        let whole = api.code.of_package(OPERATOR, namespace.uid(), &package, package.deployment()).await?;
        return Ok(([STORAGE_TYPE], whole).into_response());
    }
    let share = api.budget.reserve(OPERATOR, api.max_archive_bytes).await?;
    let found = api.archives.get_by_id(&id).await?;
    let content = found.ok_or_else(|| ApiError::not_found("there is no such archive"))?;
    Ok(([STORAGE_TYPE], as_bytes(content.len() as u64, share.body(content))).into_response())
}

async fn delete(State(api): State<StorageApi>, uri: Uri) -> Result<()> {
    if let Some(ArchiveId::Upload(upload)) = id_in(&uri).as_deref().and_then(ArchiveId::parse)
        && api.archives.delete_upload(&upload).await?
    {
        return Ok(());
    }
    Err(ApiError::bad_request("id must be that of an upload that no Package has referred to"))
}

/// Empty if it is missing or is not text.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn id_in(uri: &Uri) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(name, id)| name == "id" && !id.is_empty()).map(|(_, id)| id.into())
}

async fn file_in(form: Bytes, boundary: String) -> Result<Bytes> {
    let mut fields = multer::Multipart::new(futures::stream::iter([Ok::<_, ApiError>(form)]), boundary);
    while let Some(field) = fields.next_field().await.map_err(ApiError::bad_request)? {
        if field.name() == Some("uploadfile") {
            return field.bytes().await.map_err(ApiError::bad_request);
        }
    }
    Err(ApiError::bad_request("the multipart field uploadfile is required"))
}
