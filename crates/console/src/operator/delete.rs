//! Deleting a tenant, and the bar that keeps it from coming back.
//!
//! A namespace that the console made goes whole, and its bar is kept in the ledger. Any other is its owner's and may
//! hold other workloads: it loses only Fission's objects, and carries its bar itself.

use std::cmp::Reverse;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use meitner_api::operator::BarredTenant;
use meitner_resources::review::Rules;
use meitner_resources::{Namespace, Object, ObjectMeta, annotations};
use meitner_store::{Id, Write};
use meitner_tenancy::{Source, is_barred, route_prefix};
use serde::{Deserialize, Serialize};

use super::Operator;
use super::tenants::CATCH_UP;
use crate::api::conditions::IfMatch;
use crate::api::extract::Name;
use crate::{ApiError, Platform, Result, stamp};

#[derive(Serialize)]
pub struct Deleted {
    deleted: bool,
    namespace: String,
}

/// A failure before the tenant is gone leaves it suspended, and asking again carries on.
pub async fn delete(
    _: Operator,
    State(platform): State<Arc<Platform>>,
    Name(name): Name,
    condition: IfMatch,
) -> Result<Json<Deleted>> {
    let _alone = platform.locks.tenant(&name).await?;
    let (namespace, tenant) = platform.matching_tenant(&name, &condition).await?;
    // So that nothing is added meanwhile, and its cells get no time to linger.
    platform.set_suspended(&namespace, true).await?;
    let is_ours =
        tenant.policy().is_namespace_dedicated && route_prefix(&name).is_some() && tenant.source != Source::Env;
    let removal = if is_ours { platform.delete_namespace(&namespace).await } else { platform.vacate(&namespace).await };
    if let Err(error) = removal {
        platform.record_action("suspend", &name, format!("by a delete that failed: {error}")).await;
        return Err(ApiError::new(error.code(), format!("the tenant is suspended, but not yet deleted: {error}")));
    }
    let detail = if is_ours { "with its namespace" } else { "leaving its namespace" };
    platform.record_action("delete", &name, detail.into()).await;
    if let Err(error) = platform.ledger.record_deletion(&tenant.uid, &name).await {
        tracing::warn!(tenant = name, "its archives and records will be set aside: {error}");
    } else if let Err(error) = platform.custody.erase(&tenant.uid).await {
        tracing::warn!(tenant = name, "its archives and records are left for the next pruning: {error}");
    }
    Ok(Json(Deleted { deleted: true, namespace: name }))
}

/// The latest first.
pub async fn bars(_: Operator, State(platform): State<Arc<Platform>>) -> Result<Json<Vec<BarredTenant>>> {
    let recorded = platform.ledger.bars().await.map_err(ApiError::unavailable)?;
    let mut bars: Vec<_> =
        recorded.into_iter().map(|bar| BarredTenant { namespace: bar.namespace, barred_at: bar.barred_at }).collect();
    bars.extend(platform.catalog.namespaces.all().iter().filter_map(|namespace| {
        let barred_at = namespace.annotation(annotations::BARRED_AT)?.parse().unwrap_or_default();
        Some(BarredTenant { namespace: namespace.name().into(), barred_at })
    }));
    bars.sort_by_key(|bar| Reverse(bar.barred_at));
    Ok(Json(bars))
}

pub async fn unbar(_: Operator, State(platform): State<Arc<Platform>>, Name(name): Name) -> Result<Json<Deleted>> {
    let was_barred = match platform.catalog.namespaces.get("", &name).filter(|namespace| is_barred(namespace)) {
        Some(namespace) => platform.mark(&namespace, |it| it.set_annotation(annotations::BARRED_AT, None)).await?,
        None if route_prefix(&name).is_none() => false,
        None => platform.ledger.lift_bar(&name).await.map_err(ApiError::unavailable)?,
    };
    if !was_barred {
        return Err(ApiError::not_found(format!(
            "{name:.64?} is not barred; `meitner tenant bars` names those that are"
        )));
    }
    platform.record_action("unbar", &name, String::new()).await;
    Ok(Json(Deleted { deleted: true, namespace: name }))
}

impl Platform {
    async fn delete_namespace(&self, namespace: &Namespace) -> Result<()> {
        let name = namespace.name();
        self.ledger.bar(name).await.map_err(ApiError::unavailable)?;
        self.catalog.store.commit(vec![Write::delete(namespace)]).await?;
        // Kubernetes takes its time to empty it.
        let is_going = |it: Option<&Namespace>| it.is_none_or(|it| it.metadata.deletion_timestamp.is_some());
        let _ = tokio::time::timeout(CATCH_UP, self.catalog.namespaces.wait_for("", name, is_going)).await;
        Ok(())
    }

    /// The objects go first, because the right to delete them goes with the tenant.
    async fn vacate(&self, namespace: &Namespace) -> Result<()> {
        #[derive(Deserialize)]
        struct Named {
            metadata: ObjectMeta,
        }

        let mut writes = Vec::new();
        for Rules { kind, .. } in Rules::all() {
            for object in self.catalog.store.list_json(kind, namespace.name()).await? {
                let name = object.parse::<Named>()?.metadata.name.unwrap_or_default();
                writes.push(Write::Delete(Id { kind, namespace: namespace.name().into(), name }));
            }
        }
        self.catalog.commit(writes).await?;
        let bar = |namespace: &mut Namespace| {
            namespace.annotate(annotations::BARRED_AT, stamp(Timestamp::now()));
            namespace.set_annotation(annotations::SUSPENDED_AT, None);
            namespace.set_annotation(annotations::QUOTAS, None);
        };
        self.mark(namespace, bar).await.map(drop)
    }
}
