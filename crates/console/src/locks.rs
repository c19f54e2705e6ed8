use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::StatusCode;
use meitner_router::HttpError;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore, SemaphorePermit};

use crate::Result;

type Lock = tokio::sync::Mutex<()>;
pub type Guard = OwnedMutexGuard<()>;

/// Of all tenants together. Each has a cell.
const CHECKS_AT_ONCE: usize = 4;

/// Puts changes that depend on what they have read into a row.
pub struct Locks {
    held: Mutex<HashMap<(String, Scope), Weak<Lock>>>,
    checks: Semaphore,
}

/// In the order in which they are taken.
#[derive(PartialEq, Eq, Hash)]
enum Scope {
    Upload,
    Sending,
    Function(String),
    Tenant,
    Download,
    Claim,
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
        within(wait, "too many archives are being checked", self.checks.acquire())
            .await?
            .map_err(HttpError::unavailable)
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

    /// A download is held in memory too.
    pub(crate) async fn download(&self, tenant: &str) -> Guard {
        self.get(tenant, Scope::Download).lock_owned().await
    }

    /// For deciding whose an archive of the storage API is.
    pub(crate) async fn claim(&self, id: &str) -> Guard {
        self.get(id, Scope::Claim).lock_owned().await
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

async fn within<T>(wait: Duration, cause: &str, turn: impl Future<Output = T>) -> Result<T> {
    let busy = |_| HttpError::new(StatusCode::TOO_MANY_REQUESTS, format!("{cause}; try again"));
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
        assert_eq!(locks.check(wait).await.unwrap_err().status, StatusCode::TOO_MANY_REQUESTS);
        turns.pop();
        assert!(locks.check(wait).await.is_ok());
    }
}
