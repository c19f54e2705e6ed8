//! A package's code as an answer. What is stored is read only as fast as it is sent.

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use meitner_archives::Streamed;
use meitner_artifacts::{ArtifactError, ArtifactStore};
use meitner_deploy::Packages;
use meitner_resources::{Content, Layered, Package};

use super::{Budget, SMALL_BYTES};
use crate::Result;

pub fn as_bytes(length: u64, body: Body) -> Response {
    ([(CONTENT_TYPE, "application/octet-stream".into()), (CONTENT_LENGTH, length.to_string())], body).into_response()
}

#[derive(Clone)]
pub struct CodeSender {
    pub archives: Arc<ArtifactStore>,
    pub packages: Packages,
    pub budget: Budget,
    pub max_archive_bytes: u64,
}

impl CodeSender {
    /// `None` if the tenant has no such archive.
    pub async fn stored(&self, tenant_uid: &str, digest: &str) -> Result<Option<Response>> {
        let send =
            |Streamed { bytes, pieces }| as_bytes(bytes, Body::from_stream(pieces.map_err(ArtifactError::unavailable)));
        Ok(self.archives.stream(tenant_uid, digest).await?.map(send))
    }

    /// What [`Packages::read`] gives. Code that is not stored is held under a share of `holder`.
    pub async fn of_package(
        &self,
        holder: &str,
        tenant_uid: &str,
        package: &Package,
        content: Option<Content<'_>>,
    ) -> Result<Response> {
        let (digest, max_bytes) = match &content {
            Some(Content::Literal(code)) => (None, code.len() as u64),
            Some(Content::Stored(digest)) => (Some(*digest), 0),
            Some(Content::Layered(layered)) => (None, self.bytes_to_flatten(tenant_uid, layered).await?),
            Some(Content::Remote(link)) => (link.sha256, self.max_archive_bytes),
            None => (None, 0),
        };
        if let Some(answer) = self.stored(tenant_uid, digest.unwrap_or_default()).await? {
            return Ok(answer);
        }
        let read = async { Ok(self.packages.read(tenant_uid, package, content).await?) };
        if max_bytes <= SMALL_BYTES as u64 {
            return read.await.map(IntoResponse::into_response);
        }
        let share = self.budget.reserve(holder, max_bytes).await?;
        let code = share.during(read).await?;
        Ok(as_bytes(code.len() as u64, share.body(code)))
    }

    /// Both archives are in memory beside the zip that is made of them.
    async fn bytes_to_flatten(&self, tenant_uid: &str, layered: &Layered<'_>) -> Result<u64> {
        let mut total = 0;
        for digest in [layered.code, layered.layer] {
            total += self.archives.stream(tenant_uid, digest).await?.map_or(0, |streamed| streamed.bytes);
        }
        Ok(2 * total)
    }
}
