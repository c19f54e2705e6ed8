//! Builds packages: the `builder` part of tenancy.
//!
//! A Package's status is the only state. Each tenant's packages are built one at a time, by a task that exists while
//! there are any. One that is `running` when no task has it was cut off by a restart, and is built again.

mod build;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use meitner_archives::Sources;
use meitner_resources::{Object, Package};
use meitner_router::Router;
use meitner_store::Catalog;
use meitner_telemetry::{Held, METRICS};
use meitner_tenancy::{Part, PartError, Tenant};
use meitner_wire::job::Tools;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Settings {
    pub timeout: Duration,
    /// Of all tenants together.
    pub at_once: usize,
    pub max_unpacked_bytes: u64,
    pub tools: Tools,
}

#[derive(Clone)]
pub struct Builder(Arc<Shared>);

struct Shared {
    catalog: Catalog,
    router: Arc<Router>,
    archives: Arc<dyn Sources>,
    settings: Settings,
    /// Given in order of asking, so a tenant with many builds waits behind those with one.
    turns: Semaphore,
    /// By namespace.
    tenants: Mutex<HashMap<String, Served>>,
}

struct Served {
    tenant: Arc<Tenant>,
    task: Option<AbortHandle>,
}

impl Builder {
    pub fn new(catalog: Catalog, router: Arc<Router>, archives: Arc<dyn Sources>, settings: Settings) -> Self {
        let (turns, tenants) = (Semaphore::new(settings.at_once), Mutex::default());
        let shared = Arc::new(Shared { catalog, router, archives, settings, turns, tenants });
        let this = shared.clone();
        shared.catalog.packages.listen(move |change| this.review(change.namespace));
        Self(shared)
    }
}

impl Shared {
    /// The package that has waited longest.
    fn next(&self, namespace: &str) -> Option<Arc<Package>> {
        let waiting = self.catalog.packages.list(namespace).into_iter().filter(|package| package.is_building());
        waiting.min_by_key(|package| package.version().parse::<u64>().ok())
    }

    fn review(self: &Arc<Self>, namespace: &str) {
        if let Some(Served { tenant, task: task @ None }) = self.tenants.lock().get_mut(namespace)
            && self.next(namespace).is_some()
        {
            *task = Some(tokio::spawn(self.clone().work(tenant.clone())).abort_handle());
        }
    }

    async fn work(self: Arc<Self>, tenant: Arc<Tenant>) {
        while let Some(package) = self.next_or_retire(&tenant.name) {
            let waiting = Held::new(&METRICS.builds_waiting);
            let turn = self.turns.acquire().await;
            drop(waiting);
            if let Err(error) = self.build(&tenant, package.name()).await {
                drop(turn);
                tracing::warn!(tenant = tenant.name, "cannot build package {}: {error}", package.name());
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Under the lock that [`review`](Self::review) takes, so that no package is overlooked.
    fn next_or_retire(&self, namespace: &str) -> Option<Arc<Package>> {
        let mut tenants = self.tenants.lock();
        let (served, next) = (tenants.get_mut(namespace)?, self.next(namespace));
        served.task.take_if(|_| next.is_none());
        next
    }
}

#[async_trait]
impl Part for Builder {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        if tenant.is_suspended {
            return self.deactivate(tenant).await;
        }
        self.0.catalog.listed().await;
        self.0.tenants.lock().entry(tenant.name.clone()).or_insert(Served { tenant: tenant.clone(), task: None });
        self.0.review(&tenant.name);
        Ok(())
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.tenants.lock().remove(&tenant.name).and_then(|served| served.task).inspect(AbortHandle::abort);
        Ok(())
    }
}
