//! Deletes the packages that a function has left behind. It follows the functions' changes, apart from the passes.

use std::sync::Arc;
use std::time::Duration;

use meitner_custody::superseded;
use meitner_ledger::KnownTenant;
use meitner_resources::{Function, Namespace, Object, Package};
use meitner_store::{StoreError, Write};
use meitner_tenancy::route_prefix;
use tokio::sync::Notify;

use crate::{Pruner, Result};

/// How long a superseded package stays, for calls that were already on their way to it.
const PACKAGE_GRACE: Duration = Duration::from_secs(5);

impl Pruner {
    pub(crate) fn start_collecting_packages(self: &Arc<Self>) {
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        self.catalog.functions.listen(move |_| notify.notify_one());
        let pruner = self.clone();
        meitner_tasks::spawn_restarting("superseded packages", move || {
            pruner.clone().collect_packages(changed.clone())
        });
    }

    async fn collect_packages(self: Arc<Self>, functions_changed: Arc<Notify>) {
        loop {
            let mut candidates = self.catalog.packages.all();
            // In other namespaces the console may not write, and `meitner deploy` clears up after itself.
            candidates.retain(|package| {
                superseded(&self.catalog, package).is_some() && route_prefix(package.namespace()).is_some()
            });
            tokio::time::sleep(PACKAGE_GRACE).await;
            for candidate in &candidates {
                if let Err(error) = self.delete_if_still_superseded(candidate).await {
                    let name = candidate.name();
                    tracing::warn!(tenant = candidate.namespace(), "cannot collect package {name}: {error}");
                }
            }
            if candidates.is_empty() {
                functions_changed.notified().await;
            }
        }
    }

    /// In any doubt the package stays, and is a candidate again.
    async fn delete_if_still_superseded(&self, candidate: &Package) -> Result<(), StoreError> {
        let catalog = &self.catalog;
        let namespace = candidate.namespace();
        let current = catalog.packages.get(namespace, candidate.name());
        let Some(package) = current.filter(|package| package.uid() == candidate.uid()) else { return Ok(()) };
        let Some(function) = superseded(catalog, &package) else { return Ok(()) };
        if self.may_yet_be_restored(namespace, function).await.unwrap_or(true) {
            return Ok(());
        }
        // While its function is being changed, a package may be on trial.
        let Some(_lock) = self.locks.function_if_free(namespace, function).await else { return Ok(()) };
        if catalog.catch_up(namespace).await.is_ok() && superseded(catalog, &package).is_some() {
            catalog.commit(vec![Write::delete(package.as_ref())]).await?;
        }
        Ok(())
    }

    /// Whether a function is missing but not deleted, as it is during a restore.
    async fn may_yet_be_restored(&self, namespace: &str, function: &str) -> Result<bool> {
        if self.catalog.functions.get(namespace, function).is_some() {
            return Ok(false);
        }
        let Some(namespace) = self.custody.enter_tenant(namespace).await? else { return Ok(true) };
        Ok(self.custody.is_being_restored(namespace.name())
            || self.ledger.known_object(namespace.uid(), Function::kind().name, function).await?.is_some()
            || self.has_a_missing_namesake(&namespace).await?)
    }

    /// If so, the namespace may be that tenant, restored, and only lack its stable id so far.
    async fn has_a_missing_namesake(&self, namespace: &Namespace) -> Result<bool> {
        let is_missing = |known: &KnownTenant| {
            known.uid != namespace.uid() && known.successor.is_none() && known.deleted_at.is_none()
        };
        Ok(self.ledger.tenants_named(namespace.name()).await?.iter().any(is_missing))
    }
}
