//! Removes old versions, archives that no package or version refers to, and the records of what is gone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use meitner_archives::{Entry, Storage};
use meitner_ledger::LedgerError;
use meitner_resources::{FunctionVersion, Namespace, Object, Package, PackageSpec, TimeTrigger};
use meitner_store::{Catalog, Id, Json, StoreError};
use meitner_tenancy::is_barred;

use crate::stock::Upload;
use crate::{Locks, Platform};

/// An upload through the storage API gets this many grace periods, because a person may be writing its Package.
const UPLOAD_GRACES: u32 = 60;

pub fn start(platform: &Arc<Platform>) {
    let (platform, grace) = (platform.clone(), platform.settings.prune_grace);
    tokio::spawn(async move {
        loop {
            match prune(&platform.catalog, platform.archives.storage.as_ref(), &platform.locks, grace).await {
                Ok(kept) => {
                    platform.archives.totals.recount(&kept);
                    platform.sweep_versions(&kept).await;
                }
                Err(error) => tracing::warn!("cannot prune archives: {error}"),
            }
            if let Err(error) = prune_ledger(&platform).await {
                tracing::warn!("cannot prune the ledger: {error}");
            }
            tokio::time::sleep(grace).await;
        }
    });
}

#[derive(Debug, thiserror::Error)]
enum PruneError {
    #[error(transparent)]
    Archives(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

/// The digests that Packages and versions name. Only a namespace's own keep its archives, or a tenant could learn what others have
/// from which of its uploads are pruned. Any keeps an archive whose namespace is unknown.
struct Uses {
    /// By UID.
    namespaces: HashMap<String, String>,
    users: HashMap<String, HashSet<String>>,
}

impl Uses {
    fn new(catalog: &Catalog) -> Self {
        let namespaces = catalog.namespaces.all().iter().map(|it| (it.uid().into(), it.name().into())).collect();
        Self { namespaces, users: HashMap::new() }
    }

    fn note(&mut self, namespace: &str, code: &PackageSpec) {
        code.stored_archives().for_each(|digest| _ = self.users.entry(digest).or_default().insert(namespace.into()));
    }

    fn keep(&mut self, entry: &Entry) {
        self.users.entry(entry.digest.to_string()).or_default().extend(self.namespaces.get(&entry.tenant).cloned());
    }

    fn has(&self, entry: &Entry) -> bool {
        let owner = self.namespaces.get(&entry.tenant);
        self.users.get(entry.digest.as_str()).is_some_and(|users| owner.is_none_or(|owner| users.contains(owner)))
    }
}

/// Packages in every namespace count, whether or not it is a tenant now. Gives what is kept.
async fn prune(
    catalog: &Catalog,
    archives: &dyn Storage,
    locks: &Locks,
    grace: Duration,
) -> Result<Vec<Entry>, PruneError> {
    let mut all = archives.list(None).await?;
    let mut used = Uses::new(catalog);
    catalog.packages.all().iter().for_each(|package| used.note(package.namespace(), &package.spec));
    for version in catalog.versions.all() {
        version.spec.package.iter().for_each(|code| used.note(version.namespace(), code));
    }
    let is_unused = |entry: &mut Entry| {
        let grace = if Upload::of(entry).is_some() { grace.saturating_mul(UPLOAD_GRACES) } else { grace };
        !used.has(entry) && entry.stored_at.elapsed().is_ok_and(|age| age >= grace)
    };
    let unused: Vec<_> = all.extract_if(.., is_unused).collect();
    if unused.is_empty() {
        return Ok(all);
    }
    // The cache may be behind, so only a fresh and complete listing condemns an archive.
    let mut note = |id: Id, json: Json| {
        let code = match id.kind == Package::kind() {
            true => json.parse::<Package>().map(|package| package.spec),
            false => json.parse::<FunctionVersion>().map(|version| version.spec.package.unwrap_or_default()),
        };
        match code {
            Ok(code) => used.note(&id.namespace, &code),
            // It keeps all that it mentions, and holds up nothing else.
            Err(_) => {
                unused.iter().filter(|entry| json.0.contains(entry.digest.as_str())).for_each(|entry| used.keep(entry))
            }
        }
        Ok(())
    };
    catalog.store.scan_json(Package::kind(), &mut note).await?;
    // A cluster may lack the kind.
    if catalog.versions.is_listed() || !catalog.store.list::<FunctionVersion>(None).await?.is_empty() {
        catalog.store.scan_json(FunctionVersion::kind(), note).await?;
    }
    for entry in unused {
        if used.has(&entry) {
            all.push(entry);
        } else {
            // Or another console could store it anew between the check of its age and its deletion.
            let _alone = locks.archives(&entry.tenant).await?;
            archives.delete(&entry).await?;
        }
    }
    Ok(all)
}

async fn prune_ledger(platform @ Platform { catalog, ledger, .. }: &Platform) -> Result<(), PruneError> {
    platform.expire_records().await?;
    let mut orphans: HashSet<_> = ledger.owners().await?.into_iter().collect();
    catalog.namespaces.all().iter().for_each(|namespace| _ = !is_barred(namespace) && orphans.remove(namespace.uid()));
    // As above, only fresh listings condemn a record.
    if !orphans.is_empty() {
        catalog.store.scan(|trigger: TimeTrigger| _ = orphans.remove(trigger.uid())).await?;
    }
    if !orphans.is_empty() {
        catalog
            .store
            .scan(|namespace: Namespace| _ = !is_barred(&namespace) && orphans.remove(namespace.uid()))
            .await?;
    }
    for orphan in orphans {
        ledger.forget(orphan).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use meitner_archives::{Archives, Folder};
    use meitner_resources::{Archive, named};
    use meitner_store::Store;
    use meitner_store::sqlite::Sqlite;
    use proptest::prelude::*;

    use super::*;

    const TENANT: &str = "11111111-0000-0000-0000-000000000000";

    #[tokio::test]
    async fn only_old_archives_that_no_package_names_are_pruned() {
        let folder = tempfile::tempdir().unwrap();
        let archives = Folder::open(folder.path()).unwrap();
        let store = Store::new(Sqlite::open(&folder.path().join("store.db")).unwrap());
        let catalog = Catalog::follow(store.clone());
        let used = archives.put(TENANT, "used".into()).await.unwrap();
        let unused = archives.put(TENANT, "unused".into()).await.unwrap();
        let holder = "00000000-0000-1234-1234-123412341234";
        let unclaimed = archives.put(holder, "unclaimed".into()).await.unwrap();
        store.create(&Namespace { metadata: named("", "no-tenant"), ..Namespace::default() }).await.unwrap();
        let spec = PackageSpec { deployment: Some(Archive::stored(used.as_str())), ..PackageSpec::default() };
        store.create(&Package::new("no-tenant", "code", spec)).await.unwrap();

        prune(&catalog, &archives, &Locks::default(), Duration::from_secs(60)).await.unwrap();
        assert!(archives.get(TENANT, &unused).await.unwrap().is_some());
        let file = std::fs::File::open(folder.path().join(format!("archives/{holder}/{unclaimed}"))).unwrap();
        file.set_modified(std::time::SystemTime::now() - Duration::from_secs(3000)).unwrap();
        assert_eq!(prune(&catalog, &archives, &Locks::default(), Duration::from_secs(60)).await.unwrap().len(), 3);
        prune(&catalog, &archives, &Locks::default(), Duration::ZERO).await.unwrap();
        assert!(archives.get(holder, &unclaimed).await.unwrap().is_none());
        assert!(archives.get(TENANT, &unused).await.unwrap().is_none());
        assert!(archives.get(TENANT, &used).await.unwrap().is_some());

        store.create(&Namespace { metadata: named("", "other"), ..Namespace::default() }).await.unwrap();
        let other = catalog.namespaces.wait_for("", "other", |it| it.is_some()).await.unwrap();
        archives.put(other.uid(), "used".into()).await.unwrap();
        prune(&catalog, &archives, &Locks::default(), Duration::ZERO).await.unwrap();
        assert!(archives.get(other.uid(), &used).await.unwrap().is_none());
    }

    /// Of four archives in each of two tenants: whether it is stored, whether it is old, and whether a package names it.
    async fn prunes_just_what_is_old_and_not_named_by_its_own_tenant(cases: [[bool; 3]; 8]) {
        let (folder, grace) = (tempfile::tempdir().unwrap(), Duration::from_secs(600));
        let archives = Folder::open(folder.path()).unwrap();
        let store = Store::new(Sqlite::open(&folder.path().join("store.db")).unwrap());
        let (catalog, mut expected) = (Catalog::follow(store.clone()), HashSet::new());
        for (tenant, cases) in ["ada", "bob"].into_iter().zip(cases.chunks(4)) {
            store.create(&Namespace { metadata: named("", tenant), ..Namespace::default() }).await.unwrap();
            let uid = catalog.namespaces.wait_for("", tenant, |it| it.is_some()).await.unwrap().uid().to_owned();
            for (number, &[is_stored, is_old, is_named]) in cases.iter().enumerate() {
                let digest = archives.put(&uid, number.to_string().into()).await.unwrap();
                let file = folder.path().join(format!("archives/{uid}/{digest}"));
                let time = std::time::SystemTime::now() - grace * 2 * is_old.into();
                std::fs::File::open(&file).unwrap().set_modified(time).unwrap();
                if !is_stored {
                    std::fs::remove_file(file).unwrap();
                } else if is_named || !is_old {
                    expected.insert((uid.clone(), digest.to_string()));
                }
                // Past the catalog, which may not have seen it yet.
                let spec = PackageSpec {
                    deployment: is_named.then(|| Archive::stored(digest.as_str())),
                    ..PackageSpec::default()
                };
                store.create(&Package::new(tenant, &format!("p{number}"), spec)).await.unwrap();
            }
        }
        let ids =
            |entries: Vec<Entry>| HashSet::from_iter(entries.into_iter().map(|it| (it.tenant, it.digest.to_string())));
        assert_eq!(ids(prune(&catalog, &archives, &Locks::default(), grace).await.unwrap()), expected);
        assert_eq!(ids(archives.list(None).await.unwrap()), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 32, ..Default::default() })]

        #[test]
        fn whatever_is_stored_and_named(cases: [[bool; 3]; 8]) {
            tokio::runtime::Runtime::new().unwrap().block_on(prunes_just_what_is_old_and_not_named_by_its_own_tenant(cases));
        }
    }
}
