//! Removes superseded packages, and archives that no package refers to.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use meitner_archives::Archives;
use meitner_resources::{Object, Package, marks};
use meitner_store::{Catalog, StoreError, Write};
use tokio::sync::Notify;

use crate::Platform;

/// How long a superseded package stays, for calls that were already on their way to it.
const PACKAGE_GRACE: Duration = Duration::from_secs(5);
/// How long an archive may be without a package, which is written after it. Also the time between prunings.
const ARCHIVE_GRACE: Duration = Duration::from_secs(60);

pub fn start(platform: &Arc<Platform>) {
    tokio::spawn(collect_packages(platform.clone()));
    let platform = platform.clone();
    tokio::spawn(async move {
        loop {
            if let Err(error) = prune(&platform.catalog, platform.archives.as_ref(), ARCHIVE_GRACE).await {
                tracing::warn!("cannot prune archives: {error}");
            }
            tokio::time::sleep(ARCHIVE_GRACE).await;
        }
    });
}

/// The function that the console made this package for, if no function uses the package now.
pub fn superseded<'a>(catalog: &Catalog, package: &'a Package) -> Option<&'a str> {
    let is_used =
        || catalog.functions.list(package.namespace()).iter().any(|it| it.spec.package_name() == package.name());
    package.label(marks::FUNCTION).filter(|_| !is_used())
}

async fn collect_packages(platform: Arc<Platform>) {
    let (catalog, changed) = (&platform.catalog, Arc::new(Notify::new()));
    let notify = changed.clone();
    catalog.functions.listen(move |_| notify.notify_one());
    loop {
        let mut candidates = catalog.packages.all();
        candidates.retain(|package| superseded(catalog, package).is_some());
        tokio::time::sleep(PACKAGE_GRACE).await;
        for candidate in &candidates {
            // While its function is being changed, a package may be on trial.
            if let Some(package) = catalog.packages.get(candidate.namespace(), candidate.name())
                && package.uid() == candidate.uid()
                && let Some(function) = superseded(catalog, &package)
                && let Some(_unchanging) = platform.locks.function_if_free(package.namespace(), function)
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

#[derive(Debug, thiserror::Error)]
enum PruneError {
    #[error(transparent)]
    Archives(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Packages in every namespace count, whether or not it is a tenant now.
async fn prune(catalog: &Catalog, archives: &dyn Archives, grace: Duration) -> Result<(), PruneError> {
    let mut unused = archives.list().await?;
    let packages = catalog.packages.all();
    let cached: HashSet<_> = packages.iter().flat_map(|package| package.stored_archives()).collect();
    unused.retain(|entry| {
        !cached.contains(entry.digest.as_str()) && entry.stored_at.elapsed().is_ok_and(|age| age >= grace)
    });
    if unused.is_empty() {
        return Ok(());
    }
    // The cache may be behind, so only a fresh and complete listing condemns an archive.
    let mut listed = HashSet::new();
    catalog.store.scan(|package: Package| listed.extend(package.stored_archives().map(String::from))).await?;
    for entry in unused.iter().filter(|entry| !listed.contains(entry.digest.as_str())) {
        archives.delete(entry).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use meitner_archives::Folder;
    use meitner_resources::{Archive, Namespace, PackageSpec, named};
    use meitner_store::Store;
    use meitner_store::sqlite::Sqlite;

    use super::*;

    #[tokio::test]
    async fn only_old_archives_that_no_package_names_are_pruned() {
        let folder = tempfile::tempdir().unwrap();
        let archives = Folder::open(folder.path().join("archives")).unwrap();
        let store = Store::new(Sqlite::open(&folder.path().join("store.db")).unwrap());
        let catalog = Catalog::follow(store.clone());
        let used = archives.put("tenant", "used".into()).await.unwrap();
        let unused = archives.put("tenant", "unused".into()).await.unwrap();
        store.create(&Namespace { metadata: named("", "no-tenant"), ..Namespace::default() }).await.unwrap();
        let spec = PackageSpec { deployment: Some(Archive::stored(used.as_str())), ..PackageSpec::default() };
        store.create(&Package::new("no-tenant", "code", spec)).await.unwrap();

        prune(&catalog, &archives, ARCHIVE_GRACE).await.unwrap();
        assert!(archives.get("tenant", &unused).await.unwrap().is_some());
        prune(&catalog, &archives, Duration::ZERO).await.unwrap();
        assert!(archives.get("tenant", &unused).await.unwrap().is_none());
        assert!(archives.get("tenant", &used).await.unwrap().is_some());
    }
}
