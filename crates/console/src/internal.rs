//! The API for agents. A cell's token opens its own tenant's packages, and nothing else.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::routing::get;
use bytes::Bytes;
use http::HeaderMap;
use meitner_resources::Object;
use meitner_wire::PACKAGES_PATH;
use subtle::ConstantTimeEq;

use crate::identity::{bearer, refused};
use crate::{Platform, Result};

pub fn routes(platform: Arc<Platform>) -> axum::Router {
    axum::Router::new().route(&format!("{PACKAGES_PATH}{{name}}"), get(package)).with_state(platform)
}

async fn package(State(platform): State<Arc<Platform>>, Path(name): Path<String>, headers: HeaderMap) -> Result<Bytes> {
    let token = bearer(&headers).unwrap_or_default();
    let claimed = token.rsplit_once('.').and_then(|(namespace, _)| platform.catalog.namespaces.get("", namespace));
    let proven = claimed.filter(|namespace| {
        platform.key.package_token(namespace.name(), namespace.uid()).as_bytes().ct_eq(token.as_bytes()).into()
    });
    let namespace = proven.ok_or_else(|| refused("the cell's token is not that of a tenant"))?;
    platform.code(namespace.name(), namespace.uid(), &name).await
}
