//! Finding tenants, describing them, and writing on their Namespaces.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use meitner_api::operator::{QuotaDetails, TenantDetails, TenantSummary};
use meitner_resources::{Namespace, Object, annotations, labels};
use meitner_store::{StoreError, Write};
use meitner_tenancy::{Phase, Source, Tenant, is_barred, route_prefix};

use super::Operator;
use crate::answers::OPERATOR;
use crate::api::conditions::{IfMatch, Tag};
use crate::api::extract::Name;
use crate::quota_use::QuotaUse;
use crate::{ApiError, Platform, Result, stamp};

/// The controller writes to the namespace too.
const ATTEMPTS: usize = 10;
const SUMMARY_BYTES: u64 = 1024;
/// How long an answer waits for this console to act on a change. It is durable either way.
pub const CATCH_UP: Duration = Duration::from_secs(5);

/// From memory alone.
pub async fn list(_: Operator, State(platform): State<Arc<Platform>>) -> Result<Response> {
    let namespaces = platform.catalog.namespaces.all();
    let share = platform.reserve(OPERATOR, namespaces.len() as u64 * SUMMARY_BYTES).await?;
    let summary = |namespace: &Arc<Namespace>| Some(platform.summary(namespace, &platform.tenant_in(namespace)?));
    share.json(&Vec::from_iter(namespaces.iter().filter_map(summary)))
}

pub async fn describe(
    _: Operator,
    State(platform): State<Arc<Platform>>,
    Name(name): Name,
) -> Result<(Tag, Json<TenantDetails>)> {
    platform.details(&name).await
}

/// Of what the operator has decided, since the controller writes to the Namespace too.
fn tag_of(namespace: &Namespace) -> Tag {
    let decided = [annotations::QUOTAS, annotations::SUSPENDED_AT].map(|mark| namespace.annotation(mark));
    Tag::of(&serde_json::json!([namespace.uid(), decided]))
}

fn no_tenant(name: &str) -> ApiError {
    ApiError::not_found(format!("there is no tenant {name:.64?}; `meitner tenant list` names them"))
}

impl Platform {
    /// It need not be served yet.
    fn tenant_in(&self, namespace: &Namespace) -> Option<Tenant> {
        let served = self.router.table.tenant(namespace.name()).filter(|served| served.uid == namespace.uid());
        let source = served.map_or(Source::Watcher, |served| served.source);
        let is_asked_for = source == Source::Env || namespace.label(labels::MANAGED) == Some("true");
        let is_gone = namespace.metadata.deletion_timestamp.is_some() || is_barred(namespace);
        (is_asked_for && !is_gone).then(|| Tenant::of(namespace, source))
    }

    pub(super) fn find_tenant(&self, name: &str) -> Result<(Arc<Namespace>, Tenant)> {
        let namespace = self.catalog.namespaces.get("", name).ok_or_else(|| no_tenant(name))?;
        let tenant = self.tenant_in(&namespace).ok_or_else(|| no_tenant(name))?;
        Ok((namespace, tenant))
    }

    /// For a write, which must hold the tenant's lock.
    pub(super) async fn matching_tenant(&self, name: &str, condition: &IfMatch) -> Result<(Arc<Namespace>, Tenant)> {
        let found = self.find_tenant(name)?;
        if condition.is_given() {
            let stored = self.catalog.store.get::<Namespace>("", name).await?.ok_or_else(|| no_tenant(name))?;
            condition.check(&tag_of(&stored), "tenant", name)?;
        }
        Ok(found)
    }

    fn summary(&self, namespace: &Namespace, tenant: &Tenant) -> TenantSummary {
        let status = (self.status)(namespace);
        let parts = status.iter().flat_map(|status| &status.parts);
        let owner = namespace.annotation(annotations::OWNER).and_then(|owner| owner.split_once(':'));
        TenantSummary {
            namespace: tenant.name.clone(),
            subject: namespace.annotation(annotations::SUBJECT).map(Into::into),
            realm: owner.map(|(realm, _)| realm.into()),
            prefix: route_prefix(&tenant.name)
                .filter(|_| tenant.policy().has_own_prefix())
                .map(|prefix| format!("/{prefix}")),
            source: tenant.source,
            phase: status.as_ref().map_or(Phase::Discovered, |status| status.phase),
            parts: parts.map(|(&name, part)| (name, part.state)).collect(),
            error: status.and_then(|status| status.last_error),
            suspended: tenant.is_suspended,
            created_at: namespace.metadata.creation_timestamp.as_ref().map(|time| stamp(time.0)),
            functions: self.catalog.functions.list(&tenant.name).len(),
        }
    }

    pub(super) async fn details(&self, name: &str) -> Result<(Tag, Json<TenantDetails>)> {
        let (namespace, tenant) = self.find_tenant(name)?;
        let quotas = self.quota_use(&tenant).await.into_iter().map(|(name, QuotaUse { used, limit })| {
            (name, QuotaDetails { used, limit, default: self.settings.quota.limit(name) })
        });
        Ok((
            tag_of(&namespace),
            Json(TenantDetails { summary: self.summary(&namespace, &tenant), quotas: quotas.collect() }),
        ))
    }

    /// Changes the Namespace as it is stored now, and says whether that made a difference.
    pub(super) async fn mark(&self, known: &Namespace, change: impl Fn(&mut Namespace)) -> Result<bool> {
        let mut attempts = 0;
        loop {
            let stored = self.catalog.store.get::<Namespace>("", known.name()).await?;
            let stored = stored.filter(|it| it.uid() == known.uid()).ok_or_else(|| no_tenant(known.name()))?;
            let mut changed = stored.clone();
            change(&mut changed);
            if changed == stored {
                return Ok(false);
            }
            attempts += 1;
            match self.catalog.commit(vec![Write::replace(&changed)?]).await {
                Err(StoreError::Conflict(_)) if attempts < ATTEMPTS => {}
                outcome => return Ok(outcome.map(|_| true)?),
            }
        }
    }
}
