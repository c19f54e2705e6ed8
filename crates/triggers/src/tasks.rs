//! Keeps one task for each trigger of an active tenant.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use meitner_resources::Reported;
use meitner_store::{Cache, WatchError};
use meitner_tenancy::Tenant;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Shared;

/// What a trigger's task is given.
pub struct TriggerTask<T> {
    pub shared: Arc<Shared>,
    pub tenant: Arc<Tenant>,
    /// It closes when the trigger or its tenant is gone, and then the task must end.
    pub changes: watch::Receiver<Arc<T>>,
}

struct ActiveTenant<T> {
    tenant: Arc<Tenant>,
    /// The triggers that have a task, by name. Dropping a sender ends its task.
    triggers: HashMap<String, watch::Sender<Arc<T>>>,
}

/// The tasks of one kind of trigger.
pub struct Tasks<T, F> {
    shared: Arc<Shared>,
    cache: Arc<Cache<T>>,
    needs_task: fn(&T) -> bool,
    run: fn(TriggerTask<T>) -> F,
    /// By namespace.
    tenants: Mutex<HashMap<String, ActiveTenant<T>>>,
}

/// [`Tasks`] of whichever kind.
#[async_trait]
pub trait AnyTasks: Send + Sync {
    /// Waits for the kind's first listing. Fails while its watch is broken.
    async fn live(&self) -> Result<(), WatchError>;

    fn add(&self, tenant: &Arc<Tenant>);

    fn remove(&self, tenant: &Tenant);
}

impl<T: Reported, F: Future<Output = ()> + Send + 'static> Tasks<T, F> {
    pub fn follow(shared: &Arc<Shared>, needs_task: fn(&T) -> bool, run: fn(TriggerTask<T>) -> F) -> Arc<dyn AnyTasks> {
        let cache = shared.dependencies.store.cache_reported();
        let tasks = Arc::new(Self { shared: shared.clone(), cache, needs_task, run, tenants: Mutex::default() });
        let this = tasks.clone();
        tasks.cache.listen(move |change| this.update(change.namespace, change.name));
        tasks
    }

    fn update(&self, namespace: &str, name: &str) {
        let mut tenants = self.tenants.lock();
        let Some(ActiveTenant { tenant, triggers }) = tenants.get_mut(namespace) else { return };
        let Some(trigger) = self.cache.get(namespace, name).filter(|trigger| (self.needs_task)(trigger)) else {
            triggers.remove(name);
            return;
        };
        match triggers.get(name).filter(|sender| sender.borrow().uid() == trigger.uid()) {
            Some(sender) if sender.borrow().content_version() == trigger.content_version() => {}
            Some(sender) => {
                sender.send_replace(trigger);
            }
            None => {
                let (sender, changes) = watch::channel(trigger);
                self.spawn(tenant.clone(), changes);
                triggers.insert(name.into(), sender);
            }
        }
    }

    /// A task that panics is started again, and finds its state as it would after a change of leader.
    fn spawn(&self, tenant: Arc<Tenant>, changes: watch::Receiver<Arc<T>>) {
        let shared = self.shared.clone();
        let run = self.run;
        let tracked = shared.tasks.token();
        meitner_tasks::spawn_restarting("a trigger's task", move || {
            // The closure lives as long as the task, and a drain waits for as long as the token lives.
            let _tracked = &tracked;
            run(TriggerTask { shared: shared.clone(), tenant: tenant.clone(), changes: changes.clone() })
        });
    }
}

#[async_trait]
impl<T: Reported, F: Future<Output = ()> + Send + 'static> AnyTasks for Tasks<T, F> {
    async fn live(&self) -> Result<(), WatchError> {
        self.cache.live().await
    }

    fn add(&self, tenant: &Arc<Tenant>) {
        {
            let mut tenants = self.tenants.lock();
            // A tenant that turns out to be a restored one starts its triggers again, where they had stopped.
            if tenants.get(&tenant.name).is_none_or(|known| known.tenant.is_restored != tenant.is_restored) {
                tenants.insert(tenant.name.clone(), ActiveTenant { tenant: tenant.clone(), triggers: HashMap::new() });
            }
        }
        for trigger in self.cache.list(&tenant.name) {
            self.update(&tenant.name, trigger.name());
        }
    }

    fn remove(&self, tenant: &Tenant) {
        self.tenants.lock().remove(&tenant.name);
    }
}
