use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use meitner_api::ErrorCode;
use meitner_ledger::{Held, Ledger};
use meitner_store::Catalog;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore, SemaphorePermit};

use crate::answers::Budget;
use crate::{ApiError, Result};

type Lock = tokio::sync::Mutex<()>;
pub type Guard = OwnedMutexGuard<()>;

/// Excludes other consoles too.
pub struct SharedGuard {
    _others: Option<Held>,
    _own: Guard,
}

/// Of all tenants together. Each has a cell.
const CHECKS_AT_ONCE: usize = 4;
/// Between attempts at a lock that another console has.
const LONGEST_PAUSE_MS: u64 = 100;

/// Puts changes that depend on what they have read into a row.
///
/// The locks that guard a process's memory are its own. The others hold across all consoles that share a ledger.
pub struct Locks {
    held: Mutex<HashMap<(String, Scope), Weak<Lock>>>,
    checks: Semaphore,
    pub(crate) answers: Budget,
    shared: Option<(Arc<Ledger>, Catalog)>,
}

/// In the order in which they are taken.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Upload,
    Sending,
    Function(String),
    Tenant,
    Versions(String),
    Queue,
    Download,
    Claim,
    Archives,
}

impl Default for Locks {
    fn default() -> Self {
        Self {
            held: Mutex::default(),
            checks: Semaphore::new(CHECKS_AT_ONCE),
            answers: Budget::default(),
            shared: None,
        }
    }
}

impl Scope {
    /// The name by which consoles know the lock. It must stay the same from one version to the next.
    fn name(&self, owner: &str) -> String {
        match self {
            Self::Function(name) => format!("function {owner} {name}"),
            Self::Versions(name) => format!("versions {owner} {name}"),
            Self::Claim => format!("claim {owner}"),
            Self::Archives => format!("archives {owner}"),
            _ => format!("tenant {owner}"),
        }
    }
}

impl Locks {
    pub fn new(ledger: &Arc<Ledger>, catalog: &Catalog) -> Arc<Self> {
        Arc::new(Self { shared: ledger.is_shared().then(|| (ledger.clone(), catalog.clone())), ..Self::default() })
    }

    /// For making a tenant.
    pub(crate) async fn tenants(&self) -> Result<SharedGuard> {
        self.tenant("").await
    }

    /// An upload is held in memory, so a tenant has one at a time.
    pub(crate) async fn upload(&self, namespace: &str, wait: Duration) -> Result<Guard> {
        let turn = self.get(namespace, Scope::Upload).lock_owned();
        within(wait, "another upload of this tenant is still under way", turn).await
    }

    /// Likewise an archive that is being sent to the tenant.
    pub(crate) async fn sending(&self, namespace: &str, wait: Duration) -> Result<Guard> {
        let turn = self.get(namespace, Scope::Sending).lock_owned();
        within(wait, "another download of this tenant is still under way", turn).await
    }

    /// For checking an upload. So a tenant has only one of these turns.
    pub(crate) async fn check(&self, wait: Duration) -> Result<SemaphorePermit<'_>> {
        within(wait, "too many archives are being checked", self.checks.acquire()).await?.map_err(ApiError::unavailable)
    }

    pub(crate) async fn function(&self, namespace: &str, name: &str) -> Result<SharedGuard> {
        self.take(namespace, Scope::Function(name.into())).await
    }

    pub(crate) async fn function_if_free(&self, namespace: &str, name: &str) -> Option<SharedGuard> {
        let scope = Scope::Function(name.into());
        let own = self.get(namespace, scope.clone()).try_lock_owned().ok()?;
        let Some((ledger, catalog)) = &self.shared else { return Some(SharedGuard { _others: None, _own: own }) };
        let held = ledger.try_lock(&scope.name(namespace)).await.ok()??;
        catalog.catch_up(namespace).await.ok()?;
        Some(SharedGuard { _others: Some(held), _own: own })
    }

    /// For what counts against a tenant's quota, or must be unique within it.
    pub(crate) async fn tenant(&self, namespace: &str) -> Result<SharedGuard> {
        self.take(namespace, Scope::Tenant).await
    }

    /// For adding to a function's versions, or taking some away.
    pub(crate) async fn versions(&self, namespace: &str, function: &str) -> Result<SharedGuard> {
        self.take(namespace, Scope::Versions(function.into())).await
    }

    /// With one write at a time, a tenant's flood of calls to queue makes no other tenant's wait behind it.
    pub(crate) async fn queue(&self, namespace: &str) -> Guard {
        self.get(namespace, Scope::Queue).lock_owned().await
    }

    /// A download is held in memory too.
    pub(crate) async fn download(&self, tenant: &str) -> Guard {
        self.get(tenant, Scope::Download).lock_owned().await
    }

    /// For deciding whose an archive of the storage API is.
    pub(crate) async fn claim(&self, id: &str) -> io::Result<SharedGuard> {
        self.take(id, Scope::Claim).await.map_err(io::Error::other)
    }

    pub(crate) async fn archives(&self, tenant: &str) -> io::Result<SharedGuard> {
        self.take(tenant, Scope::Archives).await.map_err(io::Error::other)
    }

    /// This console's own lock comes first, so that only one of its tasks asks the ledger.
    async fn take(&self, owner: &str, scope: Scope) -> Result<SharedGuard> {
        let own = self.get(owner, scope.clone()).lock_owned().await;
        let Some((ledger, catalog)) = &self.shared else { return Ok(SharedGuard { _others: None, _own: own }) };
        let (name, mut pause_ms) = (scope.name(owner), 2);
        let held = loop {
            if let Some(held) = ledger.try_lock(&name).await.map_err(ApiError::unavailable)? {
                break held;
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(pause_ms / 2..=pause_ms))).await;
            pause_ms = (pause_ms * 2).min(LONGEST_PAUSE_MS);
        };
        // The last holder waits for this console to see its changes, but may have died first, or given up.
        if matches!(scope, Scope::Tenant | Scope::Function(_)) && catalog.namespaces.get("", owner).is_some() {
            catalog.catch_up(owner).await?;
        }
        Ok(SharedGuard { _others: Some(held), _own: own })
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

async fn within<T>(wait: Duration, cause: &str, turn: impl Future<Output = T>) -> Result<T> {
    let busy = |_| ApiError::new(ErrorCode::TooManyRequests, format!("{cause}; try again"));
    tokio::time::timeout(wait, turn).await.map_err(busy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_check_that_gets_no_turn_is_told_to_try_again() {
        let (locks, wait) = (Locks::default(), Duration::from_millis(1));
        let mut turns =
            futures::future::try_join_all([wait; CHECKS_AT_ONCE].map(|wait| locks.check(wait))).await.unwrap();
        assert_eq!(locks.check(wait).await.unwrap_err().code(), ErrorCode::TooManyRequests);
        turns.pop();
        assert!(locks.check(wait).await.is_ok());
    }
}
