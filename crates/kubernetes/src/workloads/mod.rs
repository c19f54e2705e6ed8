//! Keeps the Kubernetes objects that a tenant's own stand for: Deployments of functions, KEDA connectors, Ingresses and
//! HTTPRoutes.
//!
//! Each is a [`Workload`]. Only its root is watched; the rest belong to the root, and go with it. A tenant has a task
//! here only while something is to be done, or its pods name a Secret or ConfigMap. Those are polled, because a watch
//! on them would have to be one for each tenant.

mod apply;
mod autoscaler;
mod claims;
mod connector;
mod domains;
mod function;
mod ingress;
mod ingress_rules;
mod keda;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub use connector::{RELAY_PORT, RELAY_URL};
pub use domains::DomainSettings;
pub(crate) use domains::GATEWAY_API;
use domains::HttpRoute;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::networking::v1::Ingress;
use kube::runtime::watcher;
use meitner_resources::{MessageQueueTrigger, Object, ObjectMeta, labels};
use meitner_store::{Cache, Catalog, Id, Notice, Trouble, WatchError};
use meitner_tasks::Backoff;
use meitner_tenancy::{Hostnames, Tenant};
use meitner_wire::Keyring;
use parking_lot::Mutex;
use tokio::sync::Notify;
use workload::{Workload, WorkloadError, not_deployed};

use crate::{Cluster, Pods};

/// Label on a root: the name of its tenant.
const TENANT: &str = "meitner.io/workload-of";
/// How often the Secrets and ConfigMaps that pods name are read.
const MOUNT_POLL: Duration = Duration::from_secs(4);

pub struct WorkloadSettings {
    /// The platform's own namespace.
    pub platform_namespace: String,
    pub idle_timeout: Duration,
    pub hostnames: Hostnames,
    pub domains: DomainSettings,
    /// Namespaces that are tenants with no label.
    pub listed: BTreeSet<String>,
    /// By type of queue.
    pub connector_images: BTreeMap<String, String>,
    /// Where connectors' relays reach a router.
    pub connector_url: String,
    pub keys: Keyring,
}

pub struct Workloads {
    cluster: Cluster,
    catalog: Catalog,
    pods: Arc<Pods>,
    settings: WorkloadSettings,
    queues: Arc<Cache<MessageQueueTrigger>>,
    deployments: Arc<Cache<Deployment>>,
    ingresses: Arc<Cache<Ingress>>,
    /// It is never listed in a cluster that lacks their CRD.
    http_routes: Arc<Cache<HttpRoute>>,
    /// By namespace.
    tenants: Mutex<HashMap<String, Served>>,
}

#[derive(Default)]
struct Served {
    tenant: Option<Arc<Tenant>>,
    /// Wakes its task, if it has one.
    task: Option<Arc<Notify>>,
    /// Something has changed since its last round began.
    is_stale: bool,
    /// What stands in the way of each subject, by UID.
    reported: HashMap<String, Trouble>,
    /// Held for each round, so that a removal comes after it.
    round: Arc<tokio::sync::Mutex<()>>,
}

/// Of one round.
#[derive(Default)]
struct Outcome {
    problems: Vec<Notice>,
    has_failed: bool,
    has_mounts: bool,
}

fn tenant_label(root: &impl Object) -> &str {
    root.label(TENANT).unwrap_or_default()
}

impl Workloads {
    pub fn follow(cluster: &Cluster, catalog: &Catalog, pods: &Arc<Pods>, settings: WorkloadSettings) -> Arc<Self> {
        let roots = |kind, namespace| cluster.watch(kind, namespace, watcher::Config::default().labels(TENANT));
        let deployments = Cache::follow(roots(Deployment::kind(), ""), |deployment: &mut Deployment| {
            deployment.spec = None;
            deployment.status = None;
        });
        let ingresses = Cache::follow(roots(Ingress::kind(), &settings.platform_namespace), |ingress: &mut Ingress| {
            ingress.spec = None
        });
        let http_routes = Cache::follow(roots(HttpRoute::kind(), &settings.platform_namespace), |_| ());
        let this = Arc::new(Self {
            http_routes,
            deployments,
            ingresses,
            queues: catalog.store.cache_reported(),
            cluster: cluster.clone(),
            catalog: catalog.clone(),
            pods: pods.clone(),
            tenants: Mutex::default(),
            settings,
        });
        this.requeue_on(&catalog.functions, Object::namespace);
        this.requeue_on(&catalog.environments, Object::namespace);
        this.requeue_on(&catalog.packages, Object::namespace);
        this.requeue_on(&catalog.http_triggers, Object::namespace);
        this.requeue_on(&this.queues, Object::namespace);
        this.requeue_on(&this.deployments, tenant_label);
        this.requeue_on(&this.ingresses, tenant_label);
        this.requeue_on(&this.http_routes, tenant_label);
        let workloads = this.clone();
        meitner_cells::follow_windows(catalog, move |namespace| workloads.requeue(namespace));
        this.requeue_on_namespaces();
        let workloads = this.clone();
        meitner_tasks::spawn_restarting("removing orphaned Ingresses", move || workloads.clone().remove_orphans());
        let workloads = this.clone();
        meitner_tasks::spawn_restarting("renewing connectors", move || workloads.clone().renew_connectors());
        this
    }

    /// Their tokens are made from the platform's key.
    async fn renew_connectors(self: Arc<Self>) {
        loop {
            self.settings.keys.outlive(&self.settings.keys.current()).await;
            for trigger in self.queues.all() {
                self.requeue(trigger.namespace());
            }
        }
    }

    fn requeue_on<T: Object>(self: &Arc<Self>, cache: &Cache<T>, tenant_of: fn(&T) -> &str) {
        let this = self.clone();
        cache.listen(move |change| {
            if let Some(object) = change.new.or(change.old) {
                this.requeue(tenant_of(object));
            }
        });
    }

    /// These are not in their tenant's namespace, so they outlive one that was deleted while no controller ran.
    async fn remove_orphans(self: Arc<Self>) {
        self.catalog.namespaces.listed().await;
        self.remove_orphans_of(&self.ingresses).await;
        self.remove_orphans_of(&self.http_routes).await;
    }

    async fn remove_orphans_of<T: Object>(&self, roots: &Cache<T>) {
        roots.listed().await;
        for root in roots.all() {
            let namespace = self.catalog.namespaces.get("", tenant_label(root.as_ref()));
            let id = Id::of(root.as_ref());
            if namespace.is_none_or(|namespace| Some(namespace.uid()) != root.label(labels::TENANT_UID))
                && let Err(error) = self.delete(&id).await
            {
                tracing::warn!("cannot delete {id}: {error}");
            }
        }
    }

    pub(crate) async fn live(&self) -> Result<(), WatchError> {
        self.catalog.live().await?;
        self.queues.live().await?;
        self.deployments.live().await?;
        let routes = self.http_routes.live().await;
        if self.settings.domains.has_gateway() {
            routes?;
        }
        self.ingresses.live().await
    }

    /// Once the tenant has been provisioned.
    pub(crate) fn serve(self: &Arc<Self>, tenant: &Arc<Tenant>) {
        self.tenants.lock().entry(tenant.name.clone()).or_default().tenant = Some(tenant.clone());
        self.requeue(&tenant.name);
    }

    /// The tenant as it was when last provisioned.
    pub(crate) fn served(&self, name: &str) -> Option<Arc<Tenant>> {
        self.tenants.lock().get(name)?.tenant.clone()
    }

    pub(crate) async fn remove(&self, tenant: &Tenant) -> Result<(), WorkloadError> {
        let round = self.tenants.lock().remove(&tenant.name).map(|served| served.round).unwrap_or_default();
        let _after_its_round = round.lock().await;
        self.live().await?;
        for (root, _) in self.roots(&tenant.name) {
            // A namespace that is being deleted takes its objects along.
            let namespace = self.catalog.namespaces.get("", &root.namespace);
            if namespace.is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_none()) {
                self.delete(&root).await.map_err(|error| WorkloadError::request("delete", &root, error))?;
            }
        }
        Ok(())
    }

    /// Asks for a round for this tenant, if it is served.
    fn requeue(self: &Arc<Self>, namespace: &str) {
        let mut tenants = self.tenants.lock();
        let Some(served) = tenants.get_mut(namespace) else { return };
        served.is_stale = true;
        if let Some(task) = &served.task {
            task.notify_one();
            return;
        }
        let task = served.task.insert(Arc::default()).clone();
        let this = self.clone();
        let namespace = namespace.to_owned();
        meitner_tasks::spawn_restarting("a tenant's workloads", move || {
            this.clone().work(namespace.clone(), task.clone())
        });
    }

    /// Runs rounds until one leaves nothing to do, or the tenant is removed.
    async fn work(self: Arc<Self>, namespace: String, task: Arc<Notify>) {
        let mut backoff = Backoff::between(Duration::from_secs(1), MOUNT_POLL);
        loop {
            let begun = self.with_served(&namespace, &task, |served| {
                served.is_stale = false;
                (served.tenant.clone(), served.round.clone())
            });
            let Some((Some(tenant), round)) = begun else { return };
            let outcome = {
                let _round = round.lock().await;
                // Boxed, because most tenants have nothing here.
                Box::pin(self.reconcile(&tenant)).await
            };
            let pause = if outcome.has_failed {
                backoff.next_pause()
            } else {
                backoff.reset();
                MOUNT_POLL
            };
            if self.with_served(&namespace, &task, |served| self.end_round(served, outcome)) != Some(true) {
                return;
            }
            let _ = tokio::time::timeout(pause, task.notified()).await;
        }
    }

    /// `None` if the tenant has been removed since this task was started for it.
    fn with_served<T>(&self, namespace: &str, task: &Arc<Notify>, change: impl FnOnce(&mut Served) -> T) -> Option<T> {
        let mut tenants = self.tenants.lock();
        let served = tenants.get_mut(namespace)?;
        let is_its_task = served.task.as_ref().is_some_and(|current| Arc::ptr_eq(current, task));
        is_its_task.then(|| change(served))
    }

    /// Reports the problems that are new, and says whether the tenant needs another round.
    fn end_round(&self, served: &mut Served, outcome: Outcome) -> bool {
        let store = &self.catalog.store;
        let mut before = std::mem::take(&mut served.reported);
        for notice in outcome.problems {
            let known = before.remove(&notice.uid).filter(|known| known.notice == notice);
            let trouble = known.unwrap_or_else(|| {
                store.report(notice.clone());
                store.troubles.post(notice)
            });
            served.reported.insert(trouble.notice.uid.clone(), trouble);
        }
        let goes_on = served.is_stale || outcome.has_failed || outcome.has_mounts;
        if !goes_on {
            served.task = None;
        }
        goes_on
    }

    /// Those of the tenant's that exist.
    fn roots(&self, tenant: &str) -> Vec<(Id, ObjectMeta)> {
        fn of_tenant<T: Object>(objects: Vec<Arc<T>>, tenant: &str) -> impl Iterator<Item = (Id, ObjectMeta)> {
            let own = objects.into_iter().filter(move |object| object.label(TENANT) == Some(tenant));
            own.map(|object| (Id::of(object.as_ref()), object.meta().clone()))
        }

        let mut roots = Vec::new();
        for namespace in self.pods.namespaces.extra_of(tenant).chain([tenant]) {
            roots.extend(of_tenant(self.deployments.list(namespace), tenant));
        }
        roots.extend(of_tenant(self.ingresses.list(&self.settings.platform_namespace), tenant));
        roots.extend(of_tenant(self.http_routes.list(&self.settings.platform_namespace), tenant));
        roots
    }

    async fn reconcile(&self, tenant: &Tenant) -> Outcome {
        let mut outcome = Outcome::default();
        if let Err(error) = self.record_claims(tenant).await {
            tracing::warn!(tenant = tenant.name, "cannot record its routes: {error}");
            outcome.has_failed = true;
        }
        // A suspended tenant keeps its Ingresses, so that callers learn why they are refused.
        let mut workloads = self.of_routes(tenant);
        workloads.extend(self.of_domains(tenant));
        if !tenant.is_suspended {
            workloads.extend(self.of_functions(tenant));
            workloads.extend(self.of_queues(tenant).await);
        }

        let mut unwanted = self.roots(&tenant.name);
        for Workload { subject, subject_uid, root, content } in workloads {
            let content = match content {
                Ok(content) => content,
                // Only a change to something that is watched can put this right.
                Err(error) => {
                    outcome.problems.push(not_deployed(subject, subject_uid, &error));
                    continue;
                }
            };
            let present = unwanted.iter().position(|(id, _)| *id == root).map(|index| unwanted.remove(index).1);
            outcome.has_mounts |= !content.mounts.is_empty();
            if let Err(error) = self.apply(tenant, &subject_uid, &root, content, present).await {
                outcome.problems.push(not_deployed(subject, subject_uid, &error));
                outcome.has_failed = true;
            }
        }
        for (root, _) in &unwanted {
            if let Err(error) = self.delete(root).await {
                tracing::warn!(tenant = tenant.name, "cannot delete {root}: {error}");
                outcome.has_failed = true;
            }
        }
        outcome
    }
}
