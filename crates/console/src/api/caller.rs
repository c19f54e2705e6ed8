//! Who makes a request, and in which tenant. Both are settled before any of the body is read.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::request::Parts;
use jiff::Timestamp;
use meitner_api::ErrorCode;
use meitner_identity::Principal;
use meitner_locks::SharedGuard;
use meitner_resources::{Function, Namespace, Object};
use meitner_store::{Json, Page, StoreError, Write};
use meitner_tenancy::{SUSPENDED, Tenant, is_suspended};
use serde::de::DeserializeOwned;

use super::Services;
use super::passes::Admitted;
use crate::answers::Share;
use crate::{ApiError, Result};

/// A request that may act in a tenant. In a suspended one it may only read.
pub struct Caller {
    pub services: Arc<Services>,
    pub credential: Credential,
    pub tenant: Arc<Tenant>,
}

pub enum Credential {
    Token(Principal),
    /// It shows a right in the tenant's namespace, and not whose that is.
    Pass,
}

impl Credential {
    /// No API token that it makes may last longer.
    pub fn expires_at(&self) -> Option<Timestamp> {
        match self {
            Self::Token(principal) => principal.expires_at(),
            Self::Pass => Some(Timestamp::now() + super::passes::LIFETIME),
        }
    }
}

impl FromRequestParts<Arc<Services>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, services: &Arc<Services>) -> Result<Self> {
        if let Some(Admitted(tenant)) = request.extensions.remove() {
            let namespace = services.catalog.namespaces.get("", &tenant.name).unwrap_or_default();
            admit(services, &namespace, request)?;
            return Ok(Self { services: services.clone(), credential: Credential::Pass, tenant });
        }
        let peer = request.extensions.get().copied();
        let principal = services.authenticator.identify_request(&mut request.headers, peer).await?;
        let namespace = services.membership.find_or_create(&principal).await?;
        admit(services, &namespace, request)?;
        let tenant = services.membership.served(&namespace).await?;
        Ok(Self { services: services.clone(), credential: Credential::Token(principal), tenant })
    }
}

fn admit(services: &Services, namespace: &Namespace, request: &Parts) -> Result<()> {
    services.limits.admit(namespace.name(), request)?;
    if !request.method.is_safe() && is_suspended(namespace) {
        return Err(ApiError::new(ErrorCode::TenantSuspended, SUSPENDED));
    }
    Ok(())
}

impl Caller {
    pub fn function(&self, name: &str) -> Result<Arc<Function>> {
        Ok(self.services.deploys.functions.get(&self.tenant.name, name)?)
    }

    /// One of the tenant's objects, fresh from the store.
    pub async fn get<T: Object>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.services.catalog.store.get(&self.tenant.name, name).await?)
    }

    /// What `pick` keeps of each of the tenant's objects of a kind, fresh from the store. That must be small.
    pub async fn gather<T: Object, U>(&self, pick: impl Fn(T) -> Option<U>) -> Result<Vec<U>> {
        let _share = self.reserve(Page::MAX_BYTES).await?;
        let mut kept = Vec::new();
        let keep = |json: Json| kept.extend(json.parse().ok().and_then(&pick));
        self.services.catalog.store.visit(T::kind(), &self.tenant.name, keep).await?;
        Ok(kept)
    }

    /// Memory for a large answer. To hold one share while waiting for another could be to wait for oneself.
    pub async fn reserve(&self, bytes: u64) -> Result<Share> {
        self.services.budget.reserve(&self.tenant.name, bytes).await
    }

    /// Gives the object as it is now stored.
    pub async fn write<T: DeserializeOwned>(&self, write: Write) -> Result<T> {
        Ok(self.write_json(write).await?.parse()?)
    }

    pub async fn write_json(&self, write: Write) -> Result<Json> {
        let id = write.id().clone();
        let written = self.services.catalog.commit(vec![write]).await?.pop();
        Ok(written.and_then(|written| written.object).ok_or(StoreError::NotFound(id))?)
    }

    /// The tenant's lock.
    pub async fn lock(&self) -> Result<SharedGuard> {
        Ok(self.services.locks.tenant(&self.tenant.name).await?)
    }
}
