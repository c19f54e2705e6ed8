//! What handlers take from a request. The caller is settled before any of the body is read.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use http::request::Parts;
use meitner_api::ErrorCode;
use meitner_locks::SharedGuard;
use meitner_resources::{Function, Object};
use meitner_router::read_body;
use meitner_store::{Json, Page, StoreError, Write};
use meitner_tenancy::{SUSPENDED, Tenant, is_suspended};
use serde::de::DeserializeOwned;

use super::passes::Admitted;
use crate::answers::Share;
use crate::{ApiError, Platform, Result};

/// Room for the largest inline code with every character escaped.
pub const MAX_JSON_BYTES: u64 = 8 << 20;

/// A signed-in tenant that the platform serves. A suspended one may only read.
pub struct Caller {
    pub platform: Arc<Platform>,
    pub tenant: Arc<Tenant>,
}

impl FromRequestParts<Arc<Platform>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, platform: &Arc<Platform>) -> Result<Self> {
        let admitted = request.extensions.remove().map(|Admitted(tenant)| tenant);
        let namespace = match &admitted {
            Some(tenant) => platform.catalog.namespaces.get("", &tenant.name).unwrap_or_default(),
            None => {
                let identity = platform.identify_from(&mut request.headers, request.extensions.get().copied()).await?;
                request.extensions.insert(identity.deadline);
                platform.ensure_namespace(&identity).await?
            }
        };
        platform.limits.admit(namespace.name(), request)?;
        if !request.method.is_safe() && is_suspended(&namespace) {
            return Err(ApiError::new(ErrorCode::TenantSuspended, SUSPENDED));
        }
        let tenant = match admitted {
            Some(tenant) => tenant,
            None => platform.served(namespace.name()).await?,
        };
        Ok(Self { platform: platform.clone(), tenant })
    }
}

impl Caller {
    pub fn function(&self, name: &str) -> Result<Arc<Function>> {
        Ok(self.platform.deploys.functions.get(&self.tenant.name, name)?)
    }

    /// One of the tenant's objects, fresh from the store.
    pub async fn get<T: Object>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.platform.catalog.store.get(&self.tenant.name, name).await?)
    }

    /// What `pick` keeps of each of the tenant's objects of a kind, fresh from the store. That must be small.
    pub async fn gather<T: Object, U>(&self, pick: impl Fn(T) -> Option<U>) -> Result<Vec<U>> {
        let (_share, mut kept) = (self.reserve(Page::MAX_BYTES).await?, Vec::new());
        let keep = |json: Json| kept.extend(json.parse().ok().and_then(&pick));
        self.platform.catalog.store.visit(T::kind(), &self.tenant.name, keep).await?;
        Ok(kept)
    }

    /// Memory for a large answer. To hold one share while waiting for another could be to wait for oneself.
    pub async fn reserve(&self, bytes: u64) -> Result<Share> {
        self.platform.reserve(&self.tenant.name, bytes).await
    }

    /// Gives the object as it is now stored.
    pub async fn write<T: DeserializeOwned>(&self, write: Write) -> Result<T> {
        let id = write.id().clone();
        let written = self.platform.catalog.commit(vec![write]).await?.pop().and_then(|written| written.object);
        Ok(written.ok_or(StoreError::NotFound(id))?.parse()?)
    }

    pub async fn lock(&self) -> Result<SharedGuard> {
        Ok(self.platform.locks.tenant(&self.tenant.name).await?)
    }
}

/// The variables in the path.
pub struct Name<T = String>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Name<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let Path(name) = Path::from_request_parts(request, state).await.map_err(ApiError::bad_request)?;
        Ok(Self(name))
    }
}

/// A JSON object of at most `LIMIT` bytes, whatever content type it was sent as.
pub struct Fields<T, const LIMIT: u64 = MAX_JSON_BYTES>(pub T);

impl<T: DeserializeOwned, S: Send + Sync, const LIMIT: u64> FromRequest<S> for Fields<T, LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse(&read_body(request.into_body(), LIMIT).await?).map(Self)
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let (body, _, is_malformed) = encoding_rs::UTF_8.decode(body);
    if body.starts_with("--") {
        return Err(ApiError::bad_request("this route takes a JSON body, not multipart"));
    }
    if body.chars().take(2).any(|character| character == '\0') {
        return Err(ApiError::bad_request("the body is UTF-16 or binary; send JSON as UTF-8"));
    }
    if is_malformed {
        return Err(ApiError::bad_request("the body is not UTF-8"));
    }
    if !body.trim_start().starts_with('{') {
        return Err(ApiError::bad_request("the body must be a JSON object"));
    }
    let not_json = |error: &serde_json::Error| ApiError::bad_request(format!("the body is not valid JSON: {error}"));
    let mut json = serde_json::Deserializer::from_str(&body);
    let fields = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        // The message quotes the offending value, which may be long.
        if error.inner().is_data() {
            ApiError::bad_request(format!("{:.500}", error.to_string()))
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
        .ok_or_else(|| ApiError::bad_request(format!("{field} is required, and must not be blank")))
}

/// Forms send an empty text for a field that was left alone.
pub fn given(value: Option<String>) -> Option<String> {
    value.filter(|text| !text.is_empty())
}
