//! The `provisioning` part: it makes what the [`Blueprint`] says, and puts back what is deleted or altered.
//!
//! It compares with [live copies](caches), so a tenant that is in order costs no request.

mod blueprint;
mod caches;
mod fence;
mod item;
mod pod_security;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use blueprint::Blueprint;
use blueprint::Repair;
use caches::Caches;
pub use fence::Fence;
use futures::future::join_all;
use item::{Item, Provisioned};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use meitner_store::{Catalog, WatchError};
use meitner_tenancy::{Part, PartError, PartName, Registry, Tenant};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::LogPods;
use crate::api::{Cluster, ClusterError, ask, unless_gone};
use crate::events::about_tenant;
use crate::raw::Raw;
use crate::{Pods, Workloads};

const TENANTS_AT_ONCE: usize = 16;
/// After this long, the record says what a removal is waiting for.
const POD_WAIT: Duration = Duration::from_secs(60);
/// How far an admission policy's view of a namespace's labels may be behind. Nothing tells when it has caught up.
const POLICY_LAG: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
enum ProvisionError {
    #[error("cannot write {0}: {1}")]
    Write(Item, #[source] ClusterError),
    #[error("cannot set the Pod Security level: {0}")]
    PodSecurity(#[source] ClusterError),
    #[error("its cells have not ended yet")]
    CellsRemain,
}

pub struct Provisioner {
    cluster: Cluster,
    blueprint: Blueprint,
    catalog: Catalog,
    registry: Arc<Registry>,
    pods: Arc<Pods>,
    /// They need the rights that are provisioned, so they come after those and go before.
    workloads: Arc<Workloads>,
    log_pods: Arc<LogPods>,
    caches: Caches,
    /// One for each tenant whose objects are being written.
    permits: Semaphore,
}

impl Provisioner {
    pub fn new(
        cluster: &Cluster,
        blueprint: Blueprint,
        catalog: &Catalog,
        registry: &Arc<Registry>,
        pods: &Arc<Pods>,
        workloads: Arc<Workloads>,
        log_pods: &Arc<LogPods>,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            blueprint,
            catalog: catalog.clone(),
            registry: registry.clone(),
            pods: pods.clone(),
            workloads,
            log_pods: log_pods.clone(),
            caches: Caches::follow(cluster),
            permits: Semaphore::new(TENANTS_AT_ONCE),
        }
    }

    /// Follows the provisioned objects for ever. The registry must have started.
    pub async fn run(self: Arc<Self>) {
        let this = self.clone();
        self.caches.listen(move |item, namespace| this.inspect(item, namespace));
        self.registry.requeue_on_change(PartName::Provisioning, || self.live()).await;
    }

    /// Runs the part again for the tenant whose object this is, if the object needs a repair.
    fn inspect(&self, item: Item, namespace: &str) {
        let tenant = if self.is_extra_namespace(namespace) { "default" } else { namespace };
        let Some(record) = self.registry.record(tenant) else {
            // Left by a removal that no controller saw.
            if self.caches.get(item, namespace).is_some_and(|object| object.is_ours()) {
                self.registry.finish_removal(&self.catalog.namespaces, namespace);
            }
            return;
        };
        let is_uncounted = item == Item::Quota && !self.missing_counts(namespace).is_empty();
        if is_uncounted || self.needs_repair(item, namespace, Some(&record.tenant)) {
            self.registry.requeue(tenant, PartName::Provisioning);
        }
    }

    fn needs_repair(&self, item: Item, namespace: &str, tenant: Option<&Tenant>) -> bool {
        self.blueprint.repair(item, namespace, tenant, self.caches.get(item, namespace)).is_some()
    }

    /// Whether the operator has moved pods of the tenant `default` to this namespace.
    fn is_extra_namespace(&self, namespace: &str) -> bool {
        self.pods.namespaces.extra_of("default").any(|extra| extra == namespace)
    }

    async fn live(&self) -> Result<(), WatchError> {
        self.caches.live().await?;
        self.workloads.live().await
    }

    /// Makes a namespace as it should be for the tenant whose pods it holds, or for none. Gives the objects that were
    /// not so.
    async fn reconcile(&self, namespace: &str, tenant: Option<&Tenant>) -> Result<Vec<Item>, ProvisionError> {
        let wrong: Vec<_> = Item::ALL.into_iter().filter(|&item| self.needs_repair(item, namespace, tenant)).collect();
        let mut repaired = Vec::new();
        if wrong.is_empty() {
            return Ok(repaired);
        }
        let _permit = self.permits.acquire().await;
        // A grant can be made only of a role that exists.
        let (grants, others): (Vec<_>, Vec<_>) = wrong.into_iter().partition(|item| matches!(item, Item::Grant(_)));
        for items in [others, grants] {
            let outcomes = join_all(items.iter().map(|&item| self.repair(item, namespace, tenant))).await;
            for (item, outcome) in items.into_iter().zip(outcomes) {
                if outcome.map_err(|error| ProvisionError::Write(item, error))? {
                    repaired.push(item);
                }
            }
        }
        Ok(repaired)
    }

    /// Says whether the object did need a repair.
    async fn repair(&self, item: Item, namespace: &str, tenant: Option<&Tenant>) -> Result<bool, ClusterError> {
        let actual = match self.repair_from(self.caches.get(item, namespace), item, namespace, tenant).await {
            Err(ClusterError::Refused { is_by_policy: true, .. }) => {
                tokio::time::sleep(POLICY_LAG).await;
                self.caches.get(item, namespace)
            }
            // The cache was behind.
            Err(error) if error.is_conflict() => self.read(item, namespace).await?,
            outcome => return outcome,
        };
        self.repair_from(actual, item, namespace, tenant).await
    }

    async fn read(&self, item: Item, namespace: &str) -> Result<Option<Provisioned>, ClusterError> {
        let stored = ask(self.cluster.objects(item.kind(), namespace).get_opt(item.name())).await?;
        let parsed = stored.map(|object| item.parse(&object.into_json(item.kind()).0));
        Ok(parsed.transpose().map_err(kube::Error::SerdeError)?)
    }

    async fn repair_from(
        &self,
        actual: Option<Provisioned>,
        item: Item,
        namespace: &str,
        tenant: Option<&Tenant>,
    ) -> Result<bool, ClusterError> {
        let Some(repair) = self.blueprint.repair(item, namespace, tenant, actual) else { return Ok(false) };
        let objects = self.cluster.objects(item.kind(), namespace);
        if matches!(repair, Repair::Delete | Repair::Recreate(_)) {
            unless_gone(ask(objects.delete(item.name(), &DeleteParams::default())).await)?;
        }
        match repair {
            Repair::Create(object) | Repair::Recreate(object) => {
                ask(objects.create(&PostParams::default(), &Raw::of(&object)?)).await?;
            }
            Repair::Replace(object) => {
                ask(objects.replace(item.name(), &PostParams::default(), &Raw::of(&object)?)).await?;
            }
            Repair::Delete => {}
        }
        Ok(true)
    }

    /// Kubernetes does not count a kind whose CRD is only seconds old, and refuses to create what a quota has no count
    /// of, until it next recounts minutes later. These are the counts that it has left out.
    fn missing_counts(&self, namespace: &str) -> BTreeMap<String, String> {
        let mut missing = BTreeMap::new();
        let Some(Provisioned::Quota(quota)) = self.caches.get(Item::Quota, namespace).filter(Provisioned::is_ours)
        else {
            return missing;
        };
        let status = quota.status.unwrap_or_default();
        let used = status.used.unwrap_or_default();
        for key in status.hard.unwrap_or_default().into_keys().filter(|key| !used.contains_key(key)) {
            let count = match key.strip_prefix("count/").and_then(|kind| kind.strip_suffix(".fission.io")) {
                Some("functions") => self.catalog.functions.list(namespace).len(),
                Some("packages") => self.catalog.packages.list(namespace).len(),
                Some("httptriggers") => self.catalog.http_triggers.list(namespace).len(),
                Some("environments") => self.catalog.environments.list(namespace).len(),
                // The recount corrects it.
                Some(_) => 0,
                None => continue,
            };
            missing.insert(key, count.to_string());
        }
        missing
    }

    async fn supply_counts(&self, namespace: &str) -> Result<(), ClusterError> {
        let missing = self.missing_counts(namespace);
        if missing.is_empty() {
            return Ok(());
        }
        let patch = Patch::Merge(json!({ "status": { "used": missing } }));
        let quotas = self.cluster.objects(Item::Quota.kind(), namespace);
        unless_gone(ask(quotas.patch_status(Item::Quota.name(), &PatchParams::default(), &patch)).await)
    }

    /// Says whether that changed anything.
    async fn set_pod_security(&self, namespace: &str, is_restricted: bool) -> Result<bool, ProvisionError> {
        let Some(namespace) = self.catalog.namespaces.get("", namespace) else { return Ok(false) };
        let outcome = if is_restricted {
            pod_security::restrict(&self.cluster, &namespace).await
        } else {
            pod_security::restore(&self.cluster, &namespace).await
        };
        outcome.map_err(ProvisionError::PodSecurity)
    }

    /// Whether all was in order, so that a repair means damage. A new quota is no damage.
    fn was_in_order(&self, tenant: &Tenant) -> bool {
        self.registry.record(&tenant.name).is_some_and(|record| record.is_active(PartName::Provisioning))
            && self.workloads.served(&tenant.name).is_some_and(|served| served.quotas == tenant.quotas)
    }

    /// Whether a namespace of this tenant's holds the pods of another too. Only an extra one can: those of `default`, and
    /// those of the tenant with its own name.
    fn is_shared(&self, namespace: &str, tenant: &Tenant) -> bool {
        let other = if namespace == tenant.name { "default" } else { namespace };
        self.is_extra_namespace(namespace) && self.registry.record(other).is_some_and(|record| record.phase.is_live())
    }

    fn namespaces_of<'a>(&'a self, tenant: &'a Tenant) -> impl Iterator<Item = &'a str> {
        std::iter::once(tenant.name.as_str()).chain(self.pods.namespaces.extra_of(&tenant.name))
    }
}

#[async_trait]
impl Part for Provisioner {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.live().await?;
        let was_in_order = self.was_in_order(tenant);
        for namespace in self.namespaces_of(tenant) {
            let repaired = self.reconcile(namespace, Some(tenant)).await?;
            let mut restored: Vec<_> = repaired.iter().map(Item::to_string).collect();
            self.supply_counts(namespace).await?;
            // Last, because a change of labels starts the tenant's parts afresh.
            if self.set_pod_security(namespace, self.blueprint.confines(tenant)).await? {
                restored.push("The Pod Security level".into());
            }
            if was_in_order {
                for what in restored {
                    let message = format!("{what} was deleted or altered, and has been put back");
                    self.catalog.store.report(about_tenant(tenant, true, "Restored", message));
                }
            }
        }
        self.workloads.serve(tenant);
        Ok(())
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.workloads.remove(tenant).await?;
        // Until its last call has ended, the tenant's fences stay, and so does the right to stop its cells.
        self.pods.listed().await;
        let ended =
            futures::future::join(self.pods.all_ended(&tenant.name, &tenant.uid), self.log_pods.remove(&tenant.name));
        tokio::time::timeout(POD_WAIT, ended).await.map_err(|_| ProvisionError::CellsRemain)?;
        self.live().await?;
        for name in self.namespaces_of(tenant) {
            let namespace = self.catalog.namespaces.get("", name);
            let stays = namespace.is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_none());
            if stays && !self.is_shared(name, tenant) {
                self.reconcile(name, None).await?;
                self.set_pod_security(name, false).await?;
            }
        }
        Ok(())
    }
}
