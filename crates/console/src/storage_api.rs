//! Fission's storage API, for its CLI.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::Uri;
use http::header::CONTENT_TYPE;
use meitner_api::ErrorCode;
use meitner_artifacts::ArchiveId;
use meitner_resources::quantity::Size;
use meitner_router::read_body_within;
use serde_json::{Value, json};

use crate::answers::{OPERATOR, as_bytes};
use crate::{ApiError, Platform, Result, Routes};

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
/// What a form may have besides its file.
const FORM_BYTES: u64 = 16 * 1024;
/// For any other type, the CLI would record a URL that is not this API's.
const STORAGE_TYPE: (&str, &str) = ("x-fission-storagetype", "local");

type Served = State<Arc<Platform>>;

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/archive", get(download).post(upload).delete(delete))
        .route("/healthz", get(async || "ok\n"))
        .fallback(async || ApiError::not_found("no such path; try /v1/archive"))
}

fn id(uri: &Uri) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(name, id)| name == "id" && !id.is_empty()).map(|(_, id)| id.into())
}

async fn upload(State(platform): Served, request: Request) -> Result<Json<Value>> {
    let limit = platform.settings.max_archive_bytes;
    let too_large = || ApiError::new(ErrorCode::TooLarge, format!("the archive is over the limit of {}", Size(limit)));
    let (head, body) = request.into_parts();
    let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let size: u64 = header("x-file-size").parse().map_err(|_| ApiError::bad_request("X-File-Size is required"))?;
    let boundary = multer::parse_boundary(header(CONTENT_TYPE.as_str())).map_err(ApiError::bad_request)?;
    if size > limit {
        return Err(too_large());
    }
    let _turn = platform.locks.upload("", UPLOAD_TIMEOUT).await?;
    let body = read_body_within(body, size + FORM_BYTES, UPLOAD_TIMEOUT).await?;
    let mut parts = multer::Multipart::new(futures::stream::iter([Ok::<_, ApiError>(body)]), boundary);
    while let Some(part) = parts.next_field().await.map_err(ApiError::bad_request)? {
        if part.name() == Some("uploadfile") {
            let content = part.bytes().await.map_err(ApiError::bad_request)?;
            if content.len() as u64 != size {
                return Err(ApiError::bad_request("X-File-Size is not the size of uploadfile"));
            }
            let upload = platform.archives.put_upload(content).await?;
            return Ok(Json(json!({ "id": ArchiveId::Upload(upload).to_string() })));
        }
    }
    Err(ApiError::bad_request("the multipart field uploadfile is required"))
}

/// With no id, the list of all.
async fn download(State(platform): Served, uri: Uri) -> Result<Response> {
    let Some(id) = id(&uri) else { return Ok(Json(platform.archives.list_ids().await?).into_response()) };
    let share = platform.reserve(OPERATOR, platform.settings.max_archive_bytes).await?;
    let found = platform.archives.get_by_id(&id).await?;
    let found = found.ok_or_else(|| ApiError::not_found("there is no such archive"))?;
    Ok(([STORAGE_TYPE], as_bytes(found.len() as u64, share.body(found))).into_response())
}

async fn delete(State(platform): Served, uri: Uri) -> Result<()> {
    match id(&uri).as_deref().and_then(ArchiveId::parse) {
        Some(ArchiveId::Upload(upload)) if platform.archives.delete_upload(&upload).await? => Ok(()),
        _ => Err(ApiError::bad_request("id must be that of an upload that no Package has referred to")),
    }
}
