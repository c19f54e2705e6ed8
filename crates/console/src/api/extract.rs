//! What handlers take from a request. The caller is settled before any of the body is read.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use meitner_resources::Function;
use meitner_router::{HttpError, read_body};
use meitner_tenancy::Tenant;
use serde::de::DeserializeOwned;

use crate::identity::Identity;
use crate::{Platform, Result};

/// Room for the largest inline code with every character escaped.
const MAX_JSON_BYTES: u64 = 8 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A signed-in tenant that the platform serves.
pub struct Caller {
    pub platform: Arc<Platform>,
    pub tenant: Arc<Tenant>,
}

impl FromRequestParts<Arc<Platform>> for Caller {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, platform: &Arc<Platform>) -> Result<Self> {
        let identity = Identity::from_headers(&platform.settings, &mut request.headers)?;
        platform.ensure_namespace(&identity).await?;
        Ok(Self { platform: platform.clone(), tenant: platform.served(&identity.namespace).await? })
    }
}

impl Caller {
    pub fn function(&self, name: &str) -> Result<Arc<Function>> {
        self.platform.catalog.functions.get(&self.tenant.name, name).ok_or_else(|| no_function(name))
    }
}

pub fn no_function(name: &str) -> HttpError {
    HttpError::not_found(format!("there is no function {name:.64?}"))
}

/// The `{name}` in the path.
pub struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = HttpError;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let Path(name) = Path::from_request_parts(request, state).await.map_err(HttpError::bad_request)?;
        Ok(Self(name))
    }
}

/// A JSON object of at most `LIMIT` bytes, whatever content type it was sent as.
pub struct Fields<T, const LIMIT: u64 = MAX_JSON_BYTES>(pub T);

impl<T: DeserializeOwned, S: Send + Sync, const LIMIT: u64> FromRequest<S> for Fields<T, LIMIT> {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        if request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
            return Err(HttpError::bad_request("this route takes a JSON body, not multipart"));
        }
        parse(&read_body(request.into_body(), LIMIT).await?).map(Self)
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    if body.starts_with(b"\xFF\xFE") || body.starts_with(b"\xFE\xFF") || body.iter().take(2).any(|&byte| byte == 0) {
        return Err(HttpError::bad_request("the body is UTF-16 or binary; send JSON as UTF-8"));
    }
    let body = str::from_utf8(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body));
    let body = body.map_err(|error| HttpError::bad_request(format!("the body is not UTF-8: {error}")))?;
    if !body.trim_start().starts_with('{') {
        return Err(HttpError::bad_request("the body must be a JSON object"));
    }
    let not_json = |error: &serde_json::Error| HttpError::bad_request(format!("the body is not valid JSON: {error}"));
    let mut json = serde_json::Deserializer::from_str(body);
    let fields = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        // The message quotes the offending value, which may be long.
        if error.inner().is_data() {
            HttpError::bad_request(format!("{:.500}", error.to_string()))
        } else {
            not_json(error.inner())
        }
    })?;
    json.end().map_err(|error| not_json(&error))?;
    Ok(fields)
}

/// The value of a field that must be there, and not blank.
pub fn required(field: &str, value: Option<String>) -> Result<String> {
    value
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| HttpError::bad_request(format!("{field} is required, and must not be blank")))
}
