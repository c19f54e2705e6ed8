//! Suspending and resuming. Each part of tenancy acts on the mark by itself.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use meitner_resources::{Function, Namespace, Object, annotations};
use meitner_store::Write;
use meitner_tenancy::is_suspended;

use super::tenants::CATCH_UP;
use super::{Operator, TenantDetails};
use crate::api::conditions::{IfMatch, Tag};
use crate::api::extract::Name;
use crate::{Platform, Result, stamp};

pub async fn suspend(
    _: Operator,
    State(platform): State<Arc<Platform>>,
    Name(name): Name,
    condition: IfMatch,
) -> Result<(Tag, Json<TenantDetails>)> {
    let _alone = platform.locks.tenant(&name).await?;
    let (namespace, _) = platform.matching_tenant(&name, &condition).await?;
    if platform.set_suspended(&namespace, true).await? {
        platform.record_action("suspend", &name, String::new()).await;
    }
    platform.details(&name).await
}

pub async fn resume(
    _: Operator,
    State(platform): State<Arc<Platform>>,
    Name(name): Name,
    condition: IfMatch,
) -> Result<(Tag, Json<TenantDetails>)> {
    let _alone = platform.locks.tenant(&name).await?;
    let (namespace, tenant) = platform.matching_tenant(&name, &condition).await?;
    let since = namespace.annotation(annotations::SUSPENDED_AT).and_then(|time| time.parse().ok());
    // First, so that a failure leaves the tenant suspended and costs it no function.
    if let Some(since) = since.filter(|_| tenant.policy().is_namespace_dedicated) {
        platform.prolong_functions(&name, Timestamp::now().duration_since(since)).await?;
    }
    if platform.set_suspended(&namespace, false).await? {
        platform.record_action("resume", &name, String::new()).await;
    }
    platform.details(&name).await
}

impl Platform {
    /// Says whether it was not so before. Returns when this console's own router agrees.
    pub(super) async fn set_suspended(&self, namespace: &Namespace, wanted: bool) -> Result<bool> {
        let change = |namespace: &mut Namespace| {
            if is_suspended(namespace) != wanted {
                let now = Timestamp::now();
                namespace.set_annotation(annotations::SUSPENDED_AT, wanted.then(|| stamp(now)));
                namespace.set_annotation(annotations::RESUMED_AT, (!wanted).then(|| now.to_string()));
            }
        };
        let is_news = self.mark(namespace, change).await?;
        let agrees = self.router.table.serves_such(namespace.name(), |tenant| tenant.is_suspended == wanted);
        let _ = tokio::time::timeout(CATCH_UP, agrees).await;
        Ok(is_news)
    }

    /// The time of a suspension does not count against a function's `ttl`.
    async fn prolong_functions(&self, namespace: &str, by: SignedDuration) -> Result<()> {
        let mut writes = Vec::new();
        for mut function in self.catalog.store.list::<Function>(Some(namespace)).await? {
            if let Some(later) = function.expires_at().and_then(|time| time.checked_add(by.abs()).ok()) {
                function.annotate(annotations::EXPIRES_AT, stamp(later));
                writes.push(Write::replace(&function)?);
            }
        }
        Ok(self.catalog.commit(writes).await.map(drop)?)
    }
}
