//! Calls functions on schedules: the `triggers` part of tenancy.
//!
//! Each TimeTrigger has a task of its own, so a slow function delays no other.

mod timer;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use meitner_ledger::Runs;
use meitner_resources::{Object, TimeTrigger};
use meitner_router::Router;
use meitner_store::{Cache, Store};
use meitner_tenancy::{Part, PartError, PartName, Registry, Tenant};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone)]
pub struct Triggers(Arc<Shared>);

/// Dropping it ends its trigger's task, once the call that may be running has ended.
type Handle = watch::Sender<Arc<TimeTrigger>>;

struct Shared {
    schedules: Arc<Cache<TimeTrigger>>,
    router: Arc<Router>,
    runs: Arc<dyn Runs>,
    /// By namespace, and then by name.
    tenants: Mutex<HashMap<String, (Arc<Tenant>, HashMap<String, Handle>)>>,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Triggers {
    pub fn new(store: &Store, router: Arc<Router>, runs: Arc<dyn Runs>) -> Self {
        let (tenants, stopping, tasks) = Default::default();
        let shared = Arc::new(Shared { schedules: store.cache(|_| ()), router, runs, tenants, stopping, tasks });
        let this = shared.clone();
        shared.schedules.listen(move |change| this.update(change.namespace, change.name));
        Self(shared)
    }

    /// Keeps tenants' records true while the watch breaks and mends. It never returns.
    pub async fn report_to(&self, registry: &Registry) {
        registry.nudge_on_change(PartName::Triggers, || self.0.schedules.live()).await;
    }

    /// Fires no more ticks, and waits until the running ones are on record.
    pub async fn drain(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }
}

impl Shared {
    fn update(self: &Arc<Self>, namespace: &str, name: &str) {
        let mut tenants = self.tenants.lock();
        let Some((tenant, handles)) = tenants.get_mut(namespace) else { return };
        let Some(trigger) = self.schedules.get(namespace, name) else { return drop(handles.remove(name)) };
        match handles.get(name).filter(|handle| handle.borrow().uid() == trigger.uid()) {
            Some(handle) if handle.borrow().version() == trigger.version() => {}
            Some(handle) => drop(handle.send_replace(trigger)),
            None => {
                let (handle, changes) = watch::channel(trigger);
                self.tasks.spawn(timer::run(self.clone(), tenant.clone(), changes));
                handles.insert(name.into(), handle);
            }
        }
    }
}

#[async_trait]
impl Part for Triggers {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.schedules.live().await?;
        self.0.tenants.lock().entry(tenant.name.clone()).or_insert_with(|| (tenant.clone(), HashMap::new()));
        self.0.schedules.list(&tenant.name).iter().for_each(|trigger| self.0.update(&tenant.name, trigger.name()));
        Ok(())
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.0.tenants.lock().remove(&tenant.name);
        Ok(())
    }
}
