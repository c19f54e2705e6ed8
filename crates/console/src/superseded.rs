//! Removes the packages that a function has left behind.

use std::sync::Arc;
use std::time::Duration;

use meitner_ledger::KnownTenant;
use meitner_resources::{Function, Next, Object, Package, labels};
use meitner_store::{Catalog, Write};
use meitner_tenancy::route_prefix;
use tokio::sync::Notify;

use crate::Platform;

/// How long a superseded package stays, for calls that were already on their way to it.
const PACKAGE_GRACE: Duration = Duration::from_secs(5);

pub fn start(platform: &Arc<Platform>) {
    tokio::spawn(collect_packages(platform.clone()));
}

/// The function that the console made this package for, if no function uses the package now.
pub fn superseded<'a>(catalog: &Catalog, package: &'a Package) -> Option<&'a str> {
    let uses = |function: &Arc<Function>| {
        function.spec.package_name() == package.name()
            || Next::of(function).is_some_and(|it| it.package == package.name())
    };
    let is_used = || catalog.functions.list(package.namespace()).iter().any(uses);
    package.label(labels::FUNCTION).filter(|_| !is_used())
}

impl Platform {
    /// Whether a package's function is missing but not deleted, as it is during a restore.
    async fn may_yet_get_its_function(&self, package: &Package, function: &str) -> bool {
        if self.catalog.functions.get(package.namespace(), function).is_some() {
            return false;
        }
        let Ok(Some(namespace)) = self.enter_tenant(package.namespace()).await else { return true };
        // A namespace that lacks its mark so far may be restored all the same.
        let is_missed =
            |known: &KnownTenant| known.uid != namespace.uid() && known.heir.is_none() && known.deleted_at.is_none();
        self.is_being_restored(namespace.name())
            || !matches!(self.ledger.known_object(namespace.uid(), Function::kind().name, function).await, Ok(None))
            || !self.ledger.tenants_named(namespace.name()).await.is_ok_and(|known| !known.iter().any(is_missed))
    }
}

async fn collect_packages(platform: Arc<Platform>) {
    let (catalog, changed) = (&platform.catalog, Arc::new(Notify::new()));
    let notify = changed.clone();
    catalog.functions.listen(move |_| notify.notify_one());
    loop {
        let mut candidates = catalog.packages.all();
        // Elsewhere the console may not write, and `meitner deploy` clears up after itself.
        candidates.retain(|it| superseded(catalog, it).is_some() && route_prefix(it.namespace()).is_some());
        tokio::time::sleep(PACKAGE_GRACE).await;
        for candidate in &candidates {
            // While its function is being changed, a package may be on trial.
            if let Some(package) = catalog.packages.get(candidate.namespace(), candidate.name())
                && package.uid() == candidate.uid()
                && let Some(function) = superseded(catalog, &package)
                && !platform.may_yet_get_its_function(&package, function).await
                && let Some(_unchanging) = platform.locks.function_if_free(package.namespace(), function).await
                && catalog.catch_up(package.namespace()).await.is_ok()
                && superseded(catalog, &package).is_some()
                && let Err(error) = catalog.commit(vec![Write::delete(package.as_ref())]).await
            {
                tracing::warn!(tenant = package.namespace(), "cannot collect package {}: {error}", package.name());
            }
        }
        if candidates.is_empty() {
            changed.notified().await;
        }
    }
}
