//! Builds packages: the `builder` part of tenancy.
//!
//! A Package's status is the only state. Each tenant's packages are built one at a time, by a task that exists while
//! there are any. One that is `running` when no task has it was cut off by a restart, and is built again.
//!
//! It must not know what runs a job's cell, nor where archives are kept, and it runs no tenant's code itself.

mod build;
mod error;
mod jobs;
mod layer;
mod method;
mod outage;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use meitner_archives::Sources;
use meitner_cells::Cells;
use meitner_resources::{Object, Package};
use meitner_router::Router;
use meitner_store::{Catalog, StoreError};
use meitner_tasks::{Backoff, spawn_restarting};
use meitner_telemetry::{Held, METRICS};
use meitner_tenancy::{Part, PartError, Tenant};
use meitner_wire::job::Tools;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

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
    cells: Arc<dyn Cells>,
    archives: Arc<dyn Sources>,
    settings: Settings,
    /// Given in order of asking, so a tenant with many builds waits behind those with one.
    turns: Semaphore,
    /// By namespace.
    workers: Mutex<HashMap<String, Worker>>,
}

/// Builds one tenant's packages.
struct Worker {
    tenant: Arc<Tenant>,
    /// `None` while no package waits.
    task: Option<AbortHandle>,
}

impl Builder {
    pub fn new(
        catalog: Catalog,
        router: Arc<Router>,
        cells: Arc<dyn Cells>,
        archives: Arc<dyn Sources>,
        settings: Settings,
    ) -> Self {
        let turns = Semaphore::new(settings.at_once);
        let shared = Arc::new(Shared { catalog, router, cells, archives, settings, turns, workers: Mutex::default() });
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

    /// Starts the tenant's task, if it has none and a package waits.
    fn review(self: &Arc<Self>, namespace: &str) {
        let mut workers = self.workers.lock();
        let Some(worker) = workers.get_mut(namespace) else { return };
        if worker.task.is_none() && self.next(namespace).is_some() {
            let shared = self.clone();
            let tenant = worker.tenant.clone();
            let task = spawn_restarting("builds of a tenant", move || shared.clone().work(tenant.clone()));
            worker.task = Some(task.abort_handle());
        }
    }

    async fn work(self: Arc<Self>, tenant: Arc<Tenant>) {
        let mut backoff = Backoff::default();
        while let Some(package) = self.next_or_retire(&tenant.name) {
            match self.build_in_turn(&tenant, &package).await {
                Ok(()) => backoff.reset(),
                Err(error) => {
                    tracing::warn!(tenant = tenant.name, "cannot build package {}: {error}", package.name());
                    backoff.wait().await;
                }
            }
        }
    }

    async fn build_in_turn(&self, tenant: &Tenant, package: &Package) -> Result<(), StoreError> {
        let _turn = {
            let _waiting = Held::new(&METRICS.builds_waiting);
            self.turns.acquire().await
        };
        self.build(tenant, package).await
    }

    /// Under the lock that [`review`](Self::review) takes, so that no package is overlooked.
    fn next_or_retire(&self, namespace: &str) -> Option<Arc<Package>> {
        let mut workers = self.workers.lock();
        let worker = workers.get_mut(namespace)?;
        let next = self.next(namespace);
        if next.is_none() {
            worker.task = None;
        }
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
        self.0.workers.lock().entry(tenant.name.clone()).or_insert(Worker { tenant: tenant.clone(), task: None });
        self.0.review(&tenant.name);
        Ok(())
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        let worker = self.0.workers.lock().remove(&tenant.name);
        if let Some(task) = worker.and_then(|worker| worker.task) {
            task.abort();
        }
        Ok(())
    }
}
