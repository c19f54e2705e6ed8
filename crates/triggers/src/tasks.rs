//! Keeps one task for each trigger of an active tenant.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use meitner_resources::Object;
use meitner_store::{Cache, WatchError};
use meitner_tenancy::Tenant;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Shared;

/// What a trigger's task is given.
pub struct Duty<T> {
    pub shared: Arc<Shared>,
    pub tenant: Arc<Tenant>,
    /// It closes when the trigger or its tenant is gone, and then the task must end.
    pub changes: watch::Receiver<Arc<T>>,
}

/// A tenant, and its triggers that have a task, by name.
type Active<T> = (Arc<Tenant>, HashMap<String, watch::Sender<Arc<T>>>);

/// The tasks of one kind.
pub struct Tasks<T, F> {
    shared: Arc<Shared>,
    cache: Arc<Cache<T>>,
    is_due: fn(&T) -> bool,
    run: fn(Duty<T>) -> F,
    /// By namespace.
    tenants: Mutex<HashMap<String, Active<T>>>,
}

#[async_trait]
pub trait AnyTasks: Send + Sync {
    async fn live(&self) -> Result<(), WatchError>;

    fn add(&self, tenant: &Arc<Tenant>);

    fn remove(&self, tenant: &Tenant);
}

impl<T: Object, F: Future<Output = ()> + Send + 'static> Tasks<T, F> {
    /// A trigger has a task for as long as it `is_due`.
    pub fn follow(shared: &Arc<Shared>, is_due: fn(&T) -> bool, run: fn(Duty<T>) -> F) -> Arc<dyn AnyTasks> {
        let cache = shared.means.store.cache(|_| ());
        let tasks = Arc::new(Self { shared: shared.clone(), cache, is_due, run, tenants: Mutex::default() });
        let this = tasks.clone();
        tasks.cache.listen(move |change| this.update(change.namespace, change.name));
        tasks
    }

    fn update(&self, namespace: &str, name: &str) {
        let mut tenants = self.tenants.lock();
        let Some((tenant, handles)) = tenants.get_mut(namespace) else { return };
        let trigger = self.cache.get(namespace, name).filter(|trigger| (self.is_due)(trigger));
        let Some(trigger) = trigger else { return drop(handles.remove(name)) };
        match handles.get(name).filter(|handle| handle.borrow().uid() == trigger.uid()) {
            Some(handle) if handle.borrow().version() == trigger.version() => {}
            Some(handle) => drop(handle.send_replace(trigger)),
            None => {
                let (handle, changes) = watch::channel(trigger);
                let duty = Duty { shared: self.shared.clone(), tenant: tenant.clone(), changes };
                self.shared.tasks.spawn((self.run)(duty));
                handles.insert(name.into(), handle);
            }
        }
    }
}

#[async_trait]
impl<T: Object, F: Future<Output = ()> + Send + 'static> AnyTasks for Tasks<T, F> {
    async fn live(&self) -> Result<(), WatchError> {
        self.cache.live().await
    }

    fn add(&self, tenant: &Arc<Tenant>) {
        {
            let mut tenants = self.tenants.lock();
            // A tenant that turns out to be a restored one starts its triggers again, where they had stopped.
            if tenants.get(&tenant.name).is_none_or(|(known, _)| known.is_restored != tenant.is_restored) {
                tenants.insert(tenant.name.clone(), (tenant.clone(), HashMap::new()));
            }
        }
        self.cache.list(&tenant.name).iter().for_each(|trigger| self.update(&tenant.name, trigger.name()));
    }

    fn remove(&self, tenant: &Tenant) {
        self.tenants.lock().remove(&tenant.name);
    }
}
