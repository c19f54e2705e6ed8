//! Multipart bodies: an `archive`, and fields of text that stand for those of a JSON body.

use std::time::Duration;

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use bytes::Bytes;
use futures::StreamExt;
use http::header::CONTENT_TYPE;
use meitner_api::ErrorCode;
use meitner_deploy::{Source, Zip};
use meitner_locks::Guard;
use meitner_resources::quantity::Size;
use meitner_router::read_body_within;
use meitner_wire::FailureKind;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Caller;
use crate::request::{MAX_JSON_BYTES, json};
use crate::{ApiError, Result};

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_FIELDS: usize = 32;
const MAX_FIELD_BYTES: usize = 32 * 1024;

pub enum Submission<T> {
    Json(T),
    Form(T, Upload),
}

pub struct Upload {
    content: Bytes,
    file_name: String,
    turn: Guard,
}

impl Upload {
    /// The entrypoint tells a folder that only wraps the files from one that belongs to them.
    pub async fn check(&self, caller: &Caller, entrypoint: &str) -> Result<Zip> {
        let limit = caller.services.settings.max_unpacked_bytes;
        Ok(Zip::check(self.content.clone(), Some(self.file_name.clone()), entrypoint.into(), limit).await?)
    }

    pub fn into_source(self) -> Source {
        Source::archive(self.content, self.file_name, self.turn)
    }
}

impl<T: DeserializeOwned> Submission<T> {
    /// The body itself says which it is, because clients that set the content type by hand get it wrong.
    pub async fn read(caller: &Caller, request: Request) -> Result<Self> {
        let limit = caller.services.settings.max_archive_bytes;
        let kind = request.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        let is_announced = kind.is_some_and(|kind| kind.starts_with(b"multipart/"));
        let (turn, body) = if is_announced {
            let (turn, body) = read_archive(caller, request.into_body(), (MAX_FIELDS * MAX_FIELD_BYTES) as u64).await?;
            (Some(turn), body)
        } else {
            (None, caller.read_body(request.into_body(), MAX_JSON_BYTES).await?)
        };
        let Some(boundary) = boundary(&body) else {
            if meitner_bundle::is_zip(&body) {
                return Err(not_a_form());
            }
            return json::parse(&body).map(Self::Json);
        };

        let turn = match turn {
            Some(turn) => turn,
            None => take_turn(caller).await?,
        };
        let (fields, archive) = split(body, boundary).await?;
        let (content, file_name) = archive.ok_or_else(not_a_form)?;
        if content.len() as u64 > limit {
            return Err(too_large(limit));
        }
        Ok(Self::Form(json::convert(&Value::Object(fields))?, Upload { content, file_name, turn }))
    }

    pub fn form(self) -> Result<(T, Upload)> {
        if let Self::Form(fields, upload) = self { Ok((fields, upload)) } else { Err(not_a_form()) }
    }
}

fn too_large(limit: u64) -> ApiError {
    ApiError::new(ErrorCode::TooLarge, format!("the archive is over the limit of {}", Size(limit)))
}

pub async fn take_turn(Caller { services, tenant, .. }: &Caller) -> Result<Guard> {
    Ok(services.locks.upload(&tenant.name, services.settings.upload_wait).await?)
}

/// Reads an archive and up to `extra_bytes` around it, in the tenant's turn.
pub async fn read_archive(caller: &Caller, body: Body, extra_bytes: u64) -> Result<(Guard, Bytes)> {
    let limit = caller.services.settings.max_archive_bytes;
    if body.size_hint().lower() > limit + extra_bytes {
        return Err(too_large(limit));
    }
    let turn = take_turn(caller).await?;
    // An upload that stalls loses its turn before the one behind it gives up.
    let body = without_pauses(body, caller.services.settings.upload_wait / 2);
    match read_body_within(body, limit + extra_bytes, UPLOAD_TIMEOUT).await {
        Ok(content) => caller.confirm().await.map(|()| (turn, content)),
        Err(failure) if failure.kind == FailureKind::TooLarge => Err(too_large(limit)),
        Err(failure) => Err(failure.into()),
    }
}

/// The same body, which breaks off if nothing comes for this long.
fn without_pauses(body: Body, longest: Duration) -> Body {
    Body::from_stream(futures::stream::try_unfold(body.into_data_stream(), move |mut pieces| async move {
        let piece = tokio::time::timeout(longest, pieces.next()).await;
        let piece = piece.map_err(|_| format!("nothing came for {longest:?}"))?.transpose()?;
        Ok::<_, BoxError>(piece.map(|piece| (piece, pieces)))
    }))
}

fn not_a_form() -> ApiError {
    ApiError::bad_request(
        "archive is required: send a zip as the multipart field of that name (curl -F archive=@code.zip)",
    )
}

fn boundary(body: &[u8]) -> Option<String> {
    let line = body.trim_ascii_start().strip_prefix(b"--")?.split(|&byte| byte == b'\n').next()?;
    str::from_utf8(line.trim_ascii_end()).ok().filter(|line| line.len() <= 200).map(Into::into)
}

async fn split(body: Bytes, boundary: String) -> Result<(Map<String, Value>, Option<(Bytes, String)>)> {
    let malformed = |error| ApiError::bad_request(format!("the multipart body is malformed: {error}"));
    let mut parts = multer::Multipart::new(futures::stream::iter([Ok::<_, ApiError>(body)]), boundary);
    let mut fields = Map::new();
    let mut archive = None;
    while let Some(part) = parts.next_field().await.map_err(malformed)? {
        let name = part.name().unwrap_or_default().to_owned();
        let index = part.index();
        let file_name = part.file_name().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or("archive.zip");
        let file_name = format!("{file_name:.255}").replace(char::is_control, "");
        let content = part.bytes().await.map_err(malformed)?;
        if name == "archive" {
            archive = Some((content, file_name));
        } else if index >= MAX_FIELDS || content.len() > MAX_FIELD_BYTES {
            let limits = format!("at most {MAX_FIELDS} fields of {} each", Size(MAX_FIELD_BYTES as u64));
            return Err(ApiError::bad_request(format!("field {name:.64?}: besides archive, a form may have {limits}")));
        } else {
            let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&content);
            if is_malformed {
                let message = format!("field {name:.64?} is not UTF-8, and only archive may be a file");
                return Err(ApiError::bad_request(message));
            }
            add_field(&mut fields, name, text.trim());
        }
    }
    Ok((fields, archive))
}

/// What does not read as its type stays text, and is refused under the field's name like wrong JSON.
fn add_field(fields: &mut Map<String, Value>, name: String, text: &str) {
    let value = match name.as_str() {
        // An empty one takes back the last.
        "buildcmd" | "command" | "release" | "volume" | "suffix" => text.into(),
        _ if text.is_empty() => return,
        "methods" | "secrets" | "env_from_secrets" => {
            let earlier = fields.remove(&name).and_then(|list| list.as_array().cloned()).unwrap_or_default();
            earlier
                .into_iter()
                .chain(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Value::from))
                .collect()
        }
        "public" | "fresh" if text == "on" => true.into(),
        "public" | "build" | "fresh" => serde_json::from_str(&text.to_lowercase()).unwrap_or(text.into()),
        "timeout" | "env" | "invocation" | "cors" | "state" | "tool" => {
            serde_json::from_str(text).unwrap_or(text.into())
        }
        _ => text.into(),
    };
    fields.insert(name, value);
}
