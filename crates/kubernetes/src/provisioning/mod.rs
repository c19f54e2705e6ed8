//! The `provisioning` part: it makes what the [`Blueprint`] says, and puts back what is deleted or altered.
//!
//! It compares with live copies, so a tenant that is in order costs no request. Each copy is of one name, which is all
//! that the controller has the right to see.

mod blueprint;
mod fence;
mod mirror;
mod pod_security;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
pub use blueprint::Blueprint;
use blueprint::{Item, Repair, is_ours};
pub use fence::Fence;
use futures::future::join_all;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::runtime::watcher;
use meitner_store::{Catalog, WatchError};
use meitner_tenancy::{Part, PartError, PartName, Registry, Tenant};
use mirror::Mirror;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use crate::api::{ApiError, Cluster, ask, unless_gone};
use crate::events::about_tenant;
use crate::raw::Raw;
use crate::{Placement, Pods, Workloads};

const TENANTS_AT_ONCE: usize = 16;
/// After this long, the record says what a removal is waiting for.
const POD_WAIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

pub struct Provisioner {
    cluster: Cluster,
    blueprint: Blueprint,
    placement: Placement,
    catalog: Catalog,
    registry: Arc<Registry>,
    pods: Arc<Pods>,
    /// They need the rights that are provisioned, so they come after those and go before.
    workloads: Arc<Workloads>,
    mirrors: HashMap<Item, Mirror>,
    turns: Semaphore,
}

impl Provisioner {
    pub fn new(
        cluster: &Cluster,
        blueprint: Blueprint,
        catalog: &Catalog,
        registry: &Arc<Registry>,
        pods: &Arc<Pods>,
        workloads: Arc<Workloads>,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            blueprint,
            placement: pods.placement.clone(),
            catalog: catalog.clone(),
            registry: registry.clone(),
            pods: pods.clone(),
            workloads,
            mirrors: Item::ALL.into_iter().map(|item| (item, Mirror::default())).collect(),
            turns: Semaphore::new(TENANTS_AT_ONCE),
        }
    }

    /// Follows the provisioned objects for ever. The registry must have started.
    pub async fn run(self: Arc<Self>) {
        let this = &self;
        let mirrors = self.mirrors.iter().map(|(&item, mirror)| {
            let (kind, name) = item.id();
            let events =
                self.cluster.watch(kind, "", watcher::Config::default().fields(&format!("metadata.name={name}")));
            mirror.follow(events, move |namespace| this.inspect(item, namespace))
        });
        tokio::join!(join_all(mirrors), self.registry.requeue_on_change(PartName::Provisioning, || self.live()));
    }

    /// Has an object mended, if it needs that.
    fn inspect(&self, item: Item, namespace: &str) {
        let owner = if self.is_annex(namespace) { "default" } else { namespace };
        let actual = self.mirrors[&item].get(namespace);
        let Some(record) = self.registry.record(owner) else {
            // Left by a removal that no controller saw.
            if actual.is_some_and(|object| is_ours(&object)) {
                self.registry.finish_removal(&self.catalog.namespaces, namespace);
            }
            return;
        };
        let is_uncounted = item == Item::Quota && !self.missing_counts(namespace).is_empty();
        if is_uncounted || self.blueprint.repair(item, namespace, Some(&record.tenant), actual).is_some() {
            self.registry.requeue(owner, PartName::Provisioning);
        }
    }

    fn is_annex(&self, namespace: &str) -> bool {
        self.placement.annexes("default").any(|annex| annex == namespace)
    }

    async fn live(&self) -> Result<(), WatchError> {
        for item in Item::ALL {
            self.mirrors[&item].live().await.map_err(|reason| WatchError::new(item.id().0, reason))?;
        }
        self.workloads.live().await
    }

    /// Makes a namespace as it should be for the tenant whose pods it holds, or for none. Gives the objects that were
    /// not so.
    async fn reconcile(&self, namespace: &str, tenant: Option<&Tenant>) -> Result<Vec<Item>, PartError> {
        let repair = |item: Item| self.blueprint.repair(item, namespace, tenant, self.mirrors[&item].get(namespace));
        let wrong: Vec<_> = Item::ALL.into_iter().filter(|&item| repair(item).is_some()).collect();
        let mut mended = Vec::new();
        if !wrong.is_empty() {
            let _turn = self.turns.acquire().await;
            // A grant can be made only of a role that exists.
            for grants in [false, true] {
                let items = wrong.iter().filter(|item| matches!(item, Item::Grant(_)) == grants);
                for outcome in join_all(items.map(|&item| self.mend(item, namespace, tenant))).await {
                    mended.extend(outcome?);
                }
            }
        }
        Ok(mended)
    }

    /// Gives the item back if it did need mending.
    async fn mend(&self, item: Item, namespace: &str, tenant: Option<&Tenant>) -> Result<Option<Item>, String> {
        let (kind, name) = item.id();
        let from = async |actual| match self.blueprint.repair(item, namespace, tenant, actual) {
            Some(repair) => self.carry_out(item, namespace, repair).await.map(|()| Some(item)),
            None => Ok(None),
        };
        let outcome = match from(self.mirrors[&item].get(namespace)).await {
            // The API server's own view of the namespace's label may be behind.
            Err(error) if error.to_string().contains("ValidatingAdmissionPolicy") => {
                tokio::time::sleep(POLL).await;
                from(self.mirrors[&item].get(namespace)).await
            }
            // The copy was behind.
            Err(error) if error.is(409) => match ask(self.cluster.objects(kind, namespace).get_opt(name)).await {
                Ok(actual) => from(actual.map(|object| json!(object))).await,
                Err(error) => Err(error),
            },
            outcome => outcome,
        };
        outcome.map_err(|error| format!("cannot write {} {name}: {error}", kind.name))
    }

    async fn carry_out(&self, item: Item, namespace: &str, repair: Repair) -> Result<(), ApiError> {
        let ((kind, name), params) = (item.id(), PostParams::default());
        let objects = self.cluster.objects(kind, namespace);
        let typed = |object: Value| serde_json::from_value::<Raw>(object).map_err(kube::Error::SerdeError);
        if matches!(repair, Repair::Delete | Repair::Recreate(_)) {
            unless_gone(ask(objects.delete(name, &DeleteParams::default())).await)?;
        }
        match repair {
            Repair::Create(object) | Repair::Recreate(object) => {
                ask(objects.create(&params, &typed(object)?)).await.map(drop)
            }
            Repair::Replace(object) => ask(objects.replace(name, &params, &typed(object)?)).await.map(drop),
            Repair::Delete => Ok(()),
        }
    }

    /// Kubernetes does not count a kind whose CRD is only seconds old, and refuses to create what a quota has no count
    /// of, until it next recounts minutes later. These are the counts that it has left out.
    fn missing_counts(&self, namespace: &str) -> Map<String, Value> {
        let status = self.mirrors[&Item::Quota].get(namespace).filter(is_ours).unwrap_or_default()["status"].take();
        let count = |kind| match kind {
            "functions" => self.catalog.functions.list(namespace).len(),
            "packages" => self.catalog.packages.list(namespace).len(),
            "httptriggers" => self.catalog.http_triggers.list(namespace).len(),
            "environments" => self.catalog.environments.list(namespace).len(),
            // The recount corrects it.
            _ => 0,
        };
        let missing =
            status["hard"].as_object().into_iter().flat_map(Map::keys).filter(|key| status["used"][key].is_null());
        let kinds = missing.filter_map(|key| Some((key, key.strip_prefix("count/")?.strip_suffix(".fission.io")?)));
        kinds.map(|(key, kind)| (key.clone(), count(kind).to_string().into())).collect()
    }

    async fn supply_counts(&self, namespace: &str) -> Result<(), ApiError> {
        let (missing, (kind, name)) = (self.missing_counts(namespace), Item::Quota.id());
        if missing.is_empty() {
            return Ok(());
        }
        let patch = Patch::Merge(json!({ "status": { "used": missing } }));
        unless_gone(
            ask(self.cluster.objects(kind, namespace).patch_status(name, &PatchParams::default(), &patch)).await,
        )
    }

    fn namespaces_of<'a>(&'a self, tenant: &'a Tenant) -> impl Iterator<Item = &'a str> {
        std::iter::once(tenant.name.as_str()).chain(self.placement.annexes(&tenant.name))
    }
}

#[async_trait]
impl Part for Provisioner {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.live().await?;
        let was_whole = self.registry.record(&tenant.name).is_some_and(|it| it.is_active(PartName::Provisioning));
        // A new quota is no damage to report.
        let was_whole = was_whole && self.workloads.served(&tenant.name).is_some_and(|it| it.quotas == tenant.quotas);
        for namespace in self.namespaces_of(tenant) {
            let mended = self.reconcile(namespace, Some(tenant)).await?;
            self.supply_counts(namespace).await?;
            let mut restored: Vec<_> =
                mended.into_iter().map(Item::id).map(|(kind, name)| format!("{} {name}", kind.name)).collect();
            // Last, because a change of labels starts the tenant's parts afresh.
            if pod_security::set(&self.cluster, &self.catalog, namespace, self.blueprint.confines(tenant)).await? {
                restored.push("The Pod Security level".into());
            }
            for what in restored.into_iter().filter(|_| was_whole) {
                let message = format!("{what} was deleted or altered, and has been put back");
                self.catalog.store.report(about_tenant(tenant, true, "Restored", message));
            }
        }
        self.workloads.serve(tenant);
        Ok(())
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.workloads.remove(tenant).await?;
        // Until its last call has ended, the tenant's fences stay, and so does the right to stop its cells.
        self.pods.listed().await;
        let started = Instant::now();
        while self.pods.has_any(&tenant.name, &tenant.uid) {
            if started.elapsed() > POD_WAIT {
                return Err("its cells have not ended yet".into());
            }
            tokio::time::sleep(POLL).await;
        }
        self.live().await?;
        for namespace in self.namespaces_of(tenant) {
            let other = if namespace == tenant.name { "default" } else { namespace };
            let is_shared =
                self.is_annex(namespace) && self.registry.record(other).is_some_and(|it| it.phase.is_live());
            let stays =
                self.catalog.namespaces.get("", namespace).is_some_and(|it| it.metadata.deletion_timestamp.is_none());
            if stays && !is_shared {
                self.reconcile(namespace, None).await?;
                pod_security::set(&self.cluster, &self.catalog, namespace, false).await?;
            }
        }
        Ok(())
    }
}
