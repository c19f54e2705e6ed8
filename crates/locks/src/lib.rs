//! The locks that make changes take turns when they depend on what they have read.
//!
//! A lock that guards a process's memory is that process's own, and gives a [`Guard`]. The others give a [`SharedGuard`],
//! and hold across all consoles that share a ledger.
//!
//! A task that needs several takes them in this order, so that no two tasks wait for each other: upload, sending,
//! function, tenant, versions, queue, download, archive owner, archives.
//!
//! This crate must not know what is done under a lock, or how its errors are answered.

mod error;
mod scope;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use error::{Busy, LockError};
use meitner_ledger::{Held, Ledger, LedgerError};
use meitner_store::Catalog;
use meitner_tasks::Backoff;
use parking_lot::Mutex;
use scope::{Scope, SharedScope};
use tokio::sync::{OwnedMutexGuard, Semaphore, SemaphorePermit};
use tokio::time::timeout;

/// Of all tenants together. Each check takes a cell.
const CHECKS_AT_ONCE: usize = 4;
/// Between attempts at a lock that another console has. Most are held for a few milliseconds.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

type Lock = tokio::sync::Mutex<()>;

/// Excludes this process's other tasks.
pub type Guard = OwnedMutexGuard<()>;

/// Excludes other consoles too.
pub struct SharedGuard {
    // Fields are dropped in this order, so the ledger's lock is given up before this console's next task asks for it.
    _in_ledger: Option<Held>,
    _local: Guard,
}

pub struct Locks {
    /// By owner, which is mostly a tenant. A lock exists only while a task holds it or waits for it.
    local: Mutex<HashMap<(String, Scope), Weak<Lock>>>,
    checks: Semaphore,
    /// `None` if no other console can use this ledger.
    shared: Option<Shared>,
}

struct Shared {
    ledger: Arc<Ledger>,
    catalog: Catalog,
}

impl Default for Locks {
    /// For the only console of an installation.
    fn default() -> Self {
        Self { local: Mutex::default(), checks: Semaphore::new(CHECKS_AT_ONCE), shared: None }
    }
}

impl Locks {
    pub fn new(ledger: &Arc<Ledger>, catalog: &Catalog) -> Arc<Self> {
        let shared = ledger.is_shared().then(|| Shared { ledger: ledger.clone(), catalog: catalog.clone() });
        Arc::new(Self { shared, ..Self::default() })
    }

    /// For making a tenant.
    pub async fn tenants(&self) -> Result<SharedGuard, LockError> {
        self.tenant("").await
    }

    /// An upload is held in memory, so a tenant has one at a time.
    pub async fn upload(&self, namespace: &str, wait: Duration) -> Result<Guard, Busy> {
        timeout(wait, self.lock_local(namespace, Scope::Upload)).await.map_err(|_| Busy::Upload)
    }

    /// Likewise, a tenant is sent one archive at a time.
    pub async fn sending(&self, namespace: &str, wait: Duration) -> Result<Guard, Busy> {
        timeout(wait, self.lock_local(namespace, Scope::Sending)).await.map_err(|_| Busy::Sending)
    }

    /// For checking an archive. Its caller holds the tenant's upload or sending lock, so a tenant has only one of each.
    pub async fn check(&self, wait: Duration) -> Result<SemaphorePermit<'_>, Busy> {
        match timeout(wait, self.checks.acquire()).await {
            Ok(Ok(permit)) => Ok(permit),
            // The semaphore is never closed, so the time is up.
            _ => Err(Busy::Checks),
        }
    }

    /// For changing a function's code or settings.
    pub async fn function(&self, namespace: &str, name: &str) -> Result<SharedGuard, LockError> {
        self.lock_shared(namespace, SharedScope::Function(name.into())).await
    }

    /// [`Self::function`] without waiting. `None` if it is held, or cannot be had for another reason.
    pub async fn function_if_free(&self, namespace: &str, name: &str) -> Option<SharedGuard> {
        let scope = SharedScope::Function(name.into());
        let local = self.local_lock(namespace, Scope::Shared(scope.clone())).try_lock_owned().ok()?;
        let Some(Shared { ledger, catalog }) = &self.shared else {
            return Some(SharedGuard { _in_ledger: None, _local: local });
        };
        let held = ledger.try_lock(&scope.name_in_ledger(namespace)).await.ok()??;
        catalog.catch_up(namespace).await.ok()?;
        Some(SharedGuard { _in_ledger: Some(held), _local: local })
    }

    /// For what counts against a tenant's quota, or must be unique within it.
    pub async fn tenant(&self, namespace: &str) -> Result<SharedGuard, LockError> {
        self.lock_shared(namespace, SharedScope::Tenant).await
    }

    /// For adding to a function's versions, or taking some away.
    pub async fn versions(&self, namespace: &str, function: &str) -> Result<SharedGuard, LockError> {
        self.lock_shared(namespace, SharedScope::Versions(function.into())).await
    }

    /// For queueing a call. With one write at a time, one tenant's flood of calls makes no other tenant's wait behind it.
    pub async fn queue(&self, namespace: &str) -> Guard {
        self.lock_local(namespace, Scope::Queue).await
    }

    /// For a download from a tenant's URL, which is held in memory as an upload is.
    pub async fn download(&self, tenant_uid: &str) -> Guard {
        self.lock_local(tenant_uid, Scope::Download).await
    }

    /// For deciding whose an archive of Fission's storage API is.
    pub async fn archive_owner(&self, id: &str) -> Result<SharedGuard, LockError> {
        self.lock_shared(id, SharedScope::ArchiveOwner).await
    }

    /// For storing or pruning one of a tenant's archives.
    pub async fn archives(&self, tenant_uid: &str) -> Result<SharedGuard, LockError> {
        self.lock_shared(tenant_uid, SharedScope::Archives).await
    }

    async fn lock_shared(&self, owner: &str, scope: SharedScope) -> Result<SharedGuard, LockError> {
        // The local lock comes first, so that only one of this console's tasks asks the ledger.
        let local = self.lock_local(owner, Scope::Shared(scope.clone())).await;
        let Some(Shared { ledger, catalog }) = &self.shared else {
            return Ok(SharedGuard { _in_ledger: None, _local: local });
        };
        let held = lock_in_ledger(ledger, &scope.name_in_ledger(owner)).await.map_err(LockError::Acquire)?;
        // The last holder waits for this console to see its changes, but may have died first, or given up.
        if scope.needs_current_catalog() && catalog.namespaces.get("", owner).is_some() {
            catalog.catch_up(owner).await.map_err(LockError::CatchUp)?;
        }
        Ok(SharedGuard { _in_ledger: Some(held), _local: local })
    }

    async fn lock_local(&self, owner: &str, scope: Scope) -> Guard {
        self.local_lock(owner, scope).lock_owned().await
    }

    fn local_lock(&self, owner: &str, scope: Scope) -> Arc<Lock> {
        let mut locks = self.local.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry((owner.into(), scope)).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}

/// Waits for the ledger's lock of this name. It asks again and again, because the ledger does not tell of a release.
pub async fn lock_in_ledger(ledger: &Ledger, name: &str) -> Result<Held, LedgerError> {
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    loop {
        if let Some(held) = ledger.try_lock(name).await? {
            return Ok(held);
        }
        backoff.wait().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAIT: Duration = Duration::from_millis(1);

    #[tokio::test]
    async fn a_check_that_gets_no_turn_is_told_to_try_again() {
        let locks = Locks::default();
        let mut permits = Vec::new();
        for _ in 0..CHECKS_AT_ONCE {
            permits.push(locks.check(WAIT).await.unwrap());
        }
        assert_eq!(locks.check(WAIT).await.unwrap_err(), Busy::Checks);
        permits.pop();
        assert!(locks.check(WAIT).await.is_ok());
    }

    #[tokio::test]
    async fn a_lock_excludes_only_its_own_function_and_only_while_it_is_held() {
        let locks = Locks::default();
        let guard = locks.function("ada", "hello").await.unwrap();
        assert!(locks.function_if_free("ada", "hello").await.is_none());
        assert!(locks.function_if_free("ada", "other").await.is_some());
        assert!(locks.function_if_free("bob", "hello").await.is_some());
        drop(guard);
        assert!(locks.function_if_free("ada", "hello").await.is_some());
    }
}
