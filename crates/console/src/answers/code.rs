//! A package's code as an answer. What is stored is read only as fast as it is sent.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use meitner_archives::Streamed;
use meitner_artifacts::ArtifactError;
use meitner_resources::{Content, Package};

use super::SMALL_BYTES;
use crate::{Platform, Result};

pub fn as_bytes(length: u64, body: Body) -> Response {
    ([(CONTENT_TYPE, "application/octet-stream".into()), (CONTENT_LENGTH, length.to_string())], body).into_response()
}

impl Platform {
    pub(crate) async fn send_archive(&self, tenant_uid: &str, digest: &str) -> Result<Option<Response>> {
        let send =
            |Streamed { bytes, pieces }| as_bytes(bytes, Body::from_stream(pieces.map_err(ArtifactError::unavailable)));
        Ok(self.archives.stream(tenant_uid, digest).await?.map(send))
    }

    /// What [`Self::read`] gives. Code that is not stored is held under a share of `holder`.
    pub(crate) async fn send_code(
        &self,
        holder: &str,
        tenant_uid: &str,
        package: &Package,
        content: Option<Content<'_>>,
    ) -> Result<Response> {
        let (digest, most) = match &content {
            Some(Content::Literal(code)) => (None, code.len() as u64),
            Some(Content::Stored(digest)) => (Some(*digest), 0),
            Some(Content::Remote(link)) => (link.sha256, self.settings.max_archive_bytes),
            None => (None, 0),
        };
        if let Some(answer) = self.send_archive(tenant_uid, digest.unwrap_or_default()).await? {
            return Ok(answer);
        }
        let read = self.read(tenant_uid, package, content);
        if most <= SMALL_BYTES as u64 {
            return read.await.map(IntoResponse::into_response);
        }
        let share = self.reserve(holder, most).await?;
        let code = share.during(read).await?;
        Ok(as_bytes(code.len() as u64, share.body(code)))
    }
}
