use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

type Lock = tokio::sync::Mutex<()>;
pub type Guard = OwnedMutexGuard<()>;

/// Puts changes that depend on what they have read into a row.
#[derive(Default)]
pub struct Locks(Mutex<HashMap<(String, String), Weak<Lock>>>);

impl Locks {
    /// For making a tenant.
    pub(crate) async fn tenants(&self) -> Guard {
        self.get("", "").lock_owned().await
    }

    /// For what counts against a tenant's quota, or must be unique within it. Taken after a function's lock.
    pub(crate) async fn tenant(&self, namespace: &str) -> Guard {
        self.get(namespace, "").lock_owned().await
    }

    pub(crate) async fn function(&self, namespace: &str, name: &str) -> Guard {
        self.get(namespace, name).lock_owned().await
    }

    pub(crate) fn function_if_free(&self, namespace: &str, name: &str) -> Option<Guard> {
        self.get(namespace, name).try_lock_owned().ok()
    }

    fn get(&self, namespace: &str, name: &str) -> Arc<Lock> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry((namespace.into(), name.into())).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
