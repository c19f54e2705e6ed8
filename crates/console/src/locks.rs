use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore};

type Lock = tokio::sync::Mutex<()>;
pub type Guard = OwnedMutexGuard<()>;

/// Of all tenants together. Each has a cell.
const CHECKS_AT_ONCE: usize = 4;

/// Puts changes that depend on what they have read into a row.
pub struct Locks {
    held: Mutex<HashMap<(String, Scope), Weak<Lock>>>,
    pub(crate) checks: Semaphore,
}

/// In the order in which they are taken.
#[derive(PartialEq, Eq, Hash)]
enum Scope {
    Upload,
    Function(String),
    Tenant,
    Archives,
}

impl Default for Locks {
    fn default() -> Self {
        Self { held: Mutex::default(), checks: Semaphore::new(CHECKS_AT_ONCE) }
    }
}

impl Locks {
    /// For making a tenant.
    pub(crate) async fn tenants(&self) -> Guard {
        self.tenant("").await
    }

    /// An upload is held in memory, so a tenant has one at a time.
    pub(crate) async fn upload(&self, namespace: &str) -> Guard {
        self.get(namespace, Scope::Upload).lock_owned().await
    }

    pub(crate) async fn function(&self, namespace: &str, name: &str) -> Guard {
        self.get(namespace, Scope::Function(name.into())).lock_owned().await
    }

    pub(crate) fn function_if_free(&self, namespace: &str, name: &str) -> Option<Guard> {
        self.get(namespace, Scope::Function(name.into())).try_lock_owned().ok()
    }

    /// For what counts against a tenant's quota, or must be unique within it.
    pub(crate) async fn tenant(&self, namespace: &str) -> Guard {
        self.get(namespace, Scope::Tenant).lock_owned().await
    }

    pub(crate) async fn archives(&self, tenant: &str) -> Guard {
        self.get(tenant, Scope::Archives).lock_owned().await
    }

    fn get(&self, tenant: &str, scope: Scope) -> Arc<Lock> {
        let mut locks = self.held.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry((tenant.into(), scope)).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
