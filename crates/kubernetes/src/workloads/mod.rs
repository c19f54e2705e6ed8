//! Keeps the Kubernetes objects that a tenant's own stand for: Deployments of functions, KEDA connectors, Ingresses.
//!
//! Each is a [`Workload`]. Only its head is watched; the rest belong to the head, and go with it. A tenant has a task
//! here only while something is to be done, or its pods name a Secret or ConfigMap, which cannot be watched.

mod apply;
mod claims;
mod function;
mod ingress;
mod ingress_rules;
mod keda;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::networking::v1::Ingress;
pub use keda::{RELAY_PORT, RELAY_URL};
use kube::runtime::watcher;
use meitner_resources::{MessageQueueTrigger, Object, ObjectMeta, labels};
use meitner_store::{Cache, Catalog, Id, Notice, WatchError};
use meitner_tenancy::{Hostnames, Tenant};
use meitner_wire::Key;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use crate::cells::Mounts;
use crate::{Cluster, Pods};

/// Labels on a head: the name and the UID of its tenant.
const TENANT: &str = "meitner.io/workload-of";
/// For changes to Secrets, and after a failure.
const POLL: Duration = Duration::from_secs(4);

pub struct WorkloadSettings {
    /// The platform's own namespace.
    pub home: String,
    pub idle_timeout: Duration,
    /// No tenant's Ingress may have it.
    pub console_host: Option<String>,
    pub hostnames: Hostnames,
    /// Namespaces that are tenants with no label.
    pub listed: BTreeSet<String>,
    /// By type of queue.
    pub connector_images: BTreeMap<String, String>,
    /// Where connectors' relays reach a router.
    pub connector_url: String,
    pub key: Key,
}

struct Workload {
    /// What it stands for, as a notice with nothing said yet.
    subject: Notice,
    head: Id,
    /// Or why there can be none.
    content: Result<Content, String>,
}

struct Content {
    head: Value,
    /// `None` is one that must not exist.
    dependents: Vec<(Id, Option<Value>)>,
    /// Its pods are replaced when one of these changes.
    mounts: Mounts,
}

impl Workload {
    fn new(subject: &impl Object, head: Id, content: Result<Content, String>) -> Self {
        Self { subject: Notice::warning(subject, "NotDeployed", ""), head, content }
    }
}

pub struct Workloads {
    cluster: Cluster,
    catalog: Catalog,
    pods: Arc<Pods>,
    settings: WorkloadSettings,
    queues: Arc<Cache<MessageQueueTrigger>>,
    deployments: Arc<Cache<Deployment>>,
    ingresses: Arc<Cache<Ingress>>,
    /// By namespace.
    tenants: Mutex<HashMap<String, Served>>,
}

#[derive(Default)]
struct Served {
    tenant: Option<Arc<Tenant>>,
    /// Wakes its task, if it has one.
    task: Option<Arc<Notify>>,
    is_stale: bool,
    /// What was last said of each subject, by UID.
    troubles: HashMap<String, String>,
    /// Held for each round, so that a removal comes after it.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Workloads {
    pub fn follow(cluster: &Cluster, catalog: &Catalog, pods: &Arc<Pods>, settings: WorkloadSettings) -> Arc<Self> {
        let heads = |kind, namespace| cluster.watch(kind, namespace, watcher::Config::default().labels(TENANT));
        let this = Arc::new(Self {
            deployments: Cache::follow(heads(Deployment::kind(), ""), |it: &mut Deployment| {
                (it.spec, it.status) = (None, None)
            }),
            ingresses: Cache::follow(heads(Ingress::kind(), &settings.home), |it: &mut Ingress| it.spec = None),
            queues: catalog.store.cache(|_| ()),
            cluster: cluster.clone(),
            catalog: catalog.clone(),
            pods: pods.clone(),
            tenants: Mutex::default(),
            settings,
        });
        this.review_on(&catalog.functions, Object::namespace);
        this.review_on(&catalog.environments, Object::namespace);
        this.review_on(&catalog.packages, Object::namespace);
        this.review_on(&catalog.http_triggers, Object::namespace);
        this.review_on(&this.queues, Object::namespace);
        this.review_on(&this.deployments, |head| head.label(TENANT).unwrap_or_default());
        this.review_on(&this.ingresses, |head| head.label(TENANT).unwrap_or_default());
        this.review_on_claims();
        tokio::spawn(this.clone().remove_orphans());
        this
    }

    fn review_on<T: Object>(self: &Arc<Self>, cache: &Cache<T>, tenant_of: fn(&T) -> &str) {
        let this = self.clone();
        cache.listen(move |change| change.new.or(change.old).into_iter().for_each(|it| this.review(tenant_of(it))));
    }

    /// An Ingress is not in its tenant's namespace, so it outlives one that was deleted while no controller ran.
    async fn remove_orphans(self: Arc<Self>) {
        tokio::join!(self.ingresses.listed(), self.catalog.namespaces.listed());
        for ingress in self.ingresses.all() {
            let namespace = self.catalog.namespaces.get("", ingress.label(TENANT).unwrap_or_default());
            if namespace.is_none_or(|namespace| Some(namespace.uid()) != ingress.label(labels::TENANT_UID))
                && let Err(error) = self.delete(&Id::of(ingress.as_ref())).await
            {
                tracing::warn!("cannot delete the Ingress {}: {error}", ingress.name());
            }
        }
    }

    pub(crate) async fn live(&self) -> Result<(), WatchError> {
        self.catalog.live().await?;
        self.queues.live().await?;
        self.deployments.live().await?;
        self.ingresses.live().await
    }

    /// Once the tenant has been provisioned.
    pub(crate) fn serve(self: &Arc<Self>, tenant: &Arc<Tenant>) {
        self.tenants.lock().entry(tenant.name.clone()).or_default().tenant = Some(tenant.clone());
        self.review(&tenant.name);
    }

    /// The tenant as it was when last provisioned.
    pub(crate) fn served(&self, name: &str) -> Option<Arc<Tenant>> {
        self.tenants.lock().get(name)?.tenant.clone()
    }

    pub(crate) async fn remove(&self, tenant: &Tenant) -> Result<(), String> {
        let turn = self.tenants.lock().remove(&tenant.name).map(|served| served.turn).unwrap_or_default();
        let _after_its_round = turn.lock().await;
        self.live().await.map_err(|error| error.to_string())?;
        let is_ending = |name: &str| {
            self.catalog.namespaces.get("", name).is_none_or(|it| it.metadata.deletion_timestamp.is_some())
        };
        for (head, _) in self.heads(&tenant.name).iter().filter(|(head, _)| !is_ending(&head.namespace)) {
            self.delete(head).await.map_err(|error| format!("cannot delete {head}: {error}"))?;
        }
        Ok(())
    }

    fn review(self: &Arc<Self>, namespace: &str) {
        let mut tenants = self.tenants.lock();
        let Some(served) = tenants.get_mut(namespace) else { return };
        served.is_stale = true;
        match &served.task {
            Some(task) => task.notify_one(),
            None => drop(tokio::spawn(self.clone().work(namespace.into(), served.task.insert(Arc::default()).clone()))),
        }
    }

    async fn work(self: Arc<Self>, namespace: String, task: Arc<Notify>) -> Option<()> {
        let with_record = |change: &mut dyn FnMut(&mut Served)| {
            let mut tenants = self.tenants.lock();
            let served =
                tenants.get_mut(&namespace).filter(|it| it.task.as_ref().is_some_and(|it| Arc::ptr_eq(it, &task)))?;
            change(served);
            served.task.as_ref().and(served.tenant.clone()).zip(Some(served.turn.clone()))
        };
        loop {
            let (tenant, turn) = with_record(&mut |served| served.is_stale = false)?;
            let round = turn.lock().await;
            // Boxed, because most tenants have nothing here.
            let (mut troubles, must_poll) = Box::pin(self.reconcile(&tenant)).await;
            drop(round);
            with_record(&mut |served| {
                let news = troubles.iter().filter(|notice| served.troubles.get(&notice.uid) != Some(&notice.message));
                news.for_each(|notice| self.catalog.store.report(notice.clone()));
                served.troubles = troubles.drain(..).map(|notice| (notice.uid, notice.message)).collect();
                served.task.take_if(|_| !served.is_stale && !must_poll);
            })?;
            let _ = tokio::time::timeout(POLL, task.notified()).await;
        }
    }

    fn heads(&self, tenant: &str) -> Vec<(Id, ObjectMeta)> {
        let namespaces = self.pods.placement.annexes(tenant).chain([tenant]);
        let deployments = namespaces.flat_map(|namespace| self.deployments.list(namespace));
        let ingresses =
            self.ingresses.list(&self.settings.home).into_iter().filter(|it| it.label(TENANT) == Some(tenant));
        let deployments = deployments.filter(|it| it.label(TENANT) == Some(tenant));
        let deployments = deployments.map(|it| (Id::of(it.as_ref()), it.metadata.clone()));
        deployments.chain(ingresses.map(|it| (Id::of(it.as_ref()), it.metadata.clone()))).collect()
    }

    /// Gives what is wrong, and whether to look again although nothing that is watched changes.
    async fn reconcile(&self, tenant: &Tenant) -> (Vec<Notice>, bool) {
        let recorded = self.record_claims(tenant).await;
        let recorded =
            recorded.inspect_err(|error| tracing::warn!(tenant = tenant.name, "cannot record its routes: {error}"));
        // A suspended tenant keeps its Ingresses, so that callers learn why they are refused.
        let mut workloads = self.of_routes(tenant);
        if !tenant.is_suspended {
            workloads.extend(self.of_functions(tenant));
            workloads.extend(self.of_queues(tenant).await);
        }
        let (mut heads, mut troubles, mut must_poll) = (self.heads(&tenant.name), Vec::new(), recorded.is_err());
        for Workload { subject, head, content } in workloads {
            let outcome = match content {
                Ok(content) => {
                    let present = heads.extract_if(.., |(id, _)| *id == head).next().map(|(_, metadata)| metadata);
                    must_poll |= !content.mounts.is_empty();
                    let applied = self.apply(tenant, &subject.uid, &head, content, present).await;
                    applied.inspect_err(|_| must_poll = true)
                }
                Err(cause) => Err(cause),
            };
            troubles.extend(outcome.err().map(|message| Notice { message, ..subject }));
        }
        for (head, _) in &heads {
            if let Err(error) = self.delete(head).await {
                tracing::warn!(tenant = tenant.name, "cannot delete {head}: {error}");
                must_poll = true;
            }
        }
        (troubles, must_poll)
    }
}
