//! Conditional writes. An answer about one thing has an `ETag`, and a write with `If-Match` goes ahead only while the
//! thing still has that tag.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::response::{IntoResponseParts, ResponseParts};
use http::HeaderValue;
use http::header::{ETAG, IF_MATCH};
use http::request::Parts;
use meitner_api::ErrorCode;
use meitner_resources::{Kind, Object, ObjectMeta};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{ApiError, Result};

/// An entity tag, without its quotes.
pub struct Tag(String);

impl Tag {
    /// `state` must hold nothing that its reader may not know.
    pub fn of(state: &Value) -> Self {
        Self(hex::encode(&Sha256::digest(state.to_string())[..12]))
    }

    /// Changes with every write to a stored object, but for that of its status.
    pub fn of_object<T: Object>(object: &T) -> Self {
        Self::of_metadata(T::kind(), object.meta())
    }

    pub fn of_metadata(kind: Kind, metadata: &ObjectMeta) -> Self {
        Self::of(&json!([metadata.uid, kind.content_version(metadata)]))
    }
}

impl IntoResponseParts for Tag {
    type Error = Infallible;

    fn into_response_parts(self, mut response: ResponseParts) -> Result<ResponseParts, Infallible> {
        response.headers_mut().extend(HeaderValue::try_from(format!("\"{}\"", self.0)).ok().map(|tag| (ETAG, tag)));
        Ok(response)
    }
}

/// The tags that a request names. `None` if it has no condition.
pub struct IfMatch(Option<Vec<String>>);

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let lists = request.headers.get_all(IF_MATCH);
        let tags = lists.iter().flat_map(|list| list.to_str().unwrap_or_default().split(','));
        // A proxy that compresses an answer marks its tag as weak.
        let tags = tags.map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"').to_owned());
        Ok(Self(request.headers.contains_key(IF_MATCH).then(|| tags.collect())))
    }
}

impl IfMatch {
    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// It counts only under the lock that the write holds.
    pub fn check(&self, Tag(current): &Tag, kind: &str, name: &str) -> Result<()> {
        if self.0.as_ref().is_none_or(|tags| tags.iter().any(|tag| tag == "*" || tag == current)) {
            return Ok(());
        }
        let message =
            format!("nothing was changed, because {kind} {name:?} has changed since it was read; read it again");
        Err(ApiError::new(ErrorCode::PreconditionFailed, message))
    }
}
