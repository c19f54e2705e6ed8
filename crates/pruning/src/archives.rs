//! The archives that no Package or version of their namespace names. Only a namespace's own objects keep its archives,
//! or a tenant could learn what others have from which of its uploads are pruned.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use meitner_archives::Entry;
use meitner_artifacts::{ArchiveKey, Upload};
use meitner_resources::{FunctionVersion, Object, Package, PackageSpec};
use meitner_store::{Catalog, Id, Json, StoreError};

use crate::set_aside::{ARCHIVE, SetAsideList};
use crate::{Namespaces, Pruner, Result};

/// An upload through the storage API gets this many grace periods, because a person may be writing its Package.
const UPLOAD_GRACES: u32 = 60;
/// Until then, another console that took the upload may yet prune it.
const GRACES_BEFORE_SETTING_ASIDE: u32 = 3;

/// Names of namespaces, each with a digest that an object in it names.
#[derive(Default)]
struct Uses(HashSet<(String, String)>);

impl Uses {
    fn cached(catalog: &Catalog) -> Self {
        let mut uses = Self::default();
        for package in catalog.packages.all() {
            uses.add(package.namespace(), &package.spec);
        }
        for version in catalog.versions.all() {
            if let Some(code) = &version.spec.package {
                uses.add(version.namespace(), code);
            }
        }
        uses
    }

    /// By a fresh and complete listing. An object that cannot be read keeps all of the `candidates` that it mentions.
    async fn stored(catalog: &Catalog, candidates: &[Entry]) -> Result<Self, StoreError> {
        let mut uses = Self::default();
        let mut visit = |id: Id, json: Json| {
            match code_in(&id, &json) {
                Ok(code) => uses.add(&id.namespace, &code),
                Err(_) => {
                    let mentioned = candidates.iter().filter(|entry| json.0.contains(entry.digest.as_str()));
                    uses.0.extend(mentioned.map(|entry| (id.namespace.clone(), entry.digest.to_string())));
                }
            }
            Ok(())
        };
        catalog.store.scan_json(Package::kind(), &mut visit).await?;
        // A cluster may lack the kind.
        if catalog.versions.is_listed() || !catalog.store.list::<FunctionVersion>(None).await?.is_empty() {
            catalog.store.scan_json(FunctionVersion::kind(), visit).await?;
        }
        Ok(uses)
    }

    fn add(&mut self, namespace: &str, code: &PackageSpec) {
        self.0.extend(code.stored_archives().map(|digest| (namespace.into(), digest)));
    }

    fn includes(&self, entry: &Entry, present: &Namespaces) -> bool {
        match present.get(&entry.tenant) {
            Some(namespace) => self.0.contains(&(namespace.name().into(), entry.digest.to_string())),
            // It belongs to no namespace, so any may keep it.
            None => self.0.iter().any(|(_, digest)| digest == entry.digest.as_str()),
        }
    }
}

/// Of a Package or a version.
fn code_in(id: &Id, json: &Json) -> Result<PackageSpec, StoreError> {
    if id.kind == Package::kind() {
        return Ok(json.parse::<Package>()?.spec);
    }
    Ok(json.parse::<FunctionVersion>()?.spec.package.unwrap_or_default())
}

#[derive(Debug, PartialEq)]
enum Action {
    Keep,
    SetAside,
    Delete,
}

/// For an archive that nothing names. It `is_released` if its last use was deleted, or if it never had one.
fn action_for_unused(age: Duration, grace: Duration, is_released: bool) -> Action {
    if is_released && age >= grace {
        Action::Delete
    } else if !is_released && age >= grace.saturating_mul(GRACES_BEFORE_SETTING_ASIDE) {
        Action::SetAside
    } else {
        Action::Keep
    }
}

impl Pruner {
    /// Gives what is kept.
    pub(crate) async fn prune_archives(
        &self,
        present: &Namespaces,
        stored: Vec<Entry>,
        aside: &mut SetAsideList,
    ) -> Result<Vec<Entry>> {
        // Read before the uses, so that a release that is recorded meanwhile is not taken for an outdated one.
        let released: HashSet<ArchiveKey> = self.ledger.released_archives().await?.into_iter().collect();
        let uses = Uses::cached(&self.catalog);
        let now = SystemTime::from(self.clock.earliest());

        let mut outdated_releases = released.clone();
        let mut kept = Vec::new();
        let mut candidates = Vec::new();
        for entry in stored {
            let age = now.duration_since(entry.stored_at).unwrap_or_default();
            let action = match present.get(&entry.tenant) {
                // A missing tenant's archives are kept or deleted together with its other data.
                None if Upload::of(&entry).is_none() => Action::Keep,
                None => action_for_unused(age, self.grace.saturating_mul(UPLOAD_GRACES), true),
                Some(namespace) if uses.includes(&entry, present) => {
                    self.archives.note_use(namespace.name(), &[entry.digest.to_string()]);
                    Action::Keep
                }
                Some(_) => {
                    outdated_releases.remove(&entry.key());
                    let is_released = released.contains(&entry.key()) || self.archives.was_never_used(&entry);
                    action_for_unused(age, self.grace, is_released)
                }
            };
            let may_go = match action {
                Action::Keep => false,
                Action::SetAside => {
                    aside.put(&entry.tenant, ARCHIVE, entry.digest.as_str(), entry.bytes).allows_deletion()
                }
                Action::Delete => true,
            };
            if may_go {
                candidates.push(entry);
            } else {
                kept.push(entry);
            }
        }

        // What is left was released, and is in use again or gone.
        let outdated: Vec<_> =
            outdated_releases.into_iter().filter(|(tenant, _)| present.contains_key(tenant)).collect();
        self.ledger.withdraw_releases(&outdated).await?;
        kept.extend(self.delete_if_unused(present, candidates, aside).await?);
        Ok(kept)
    }

    /// The cache may be behind, so only a fresh listing condemns an archive. Gives those that stay.
    async fn delete_if_unused(
        &self,
        present: &Namespaces,
        candidates: Vec<Entry>,
        aside: &mut SetAsideList,
    ) -> Result<Vec<Entry>> {
        let mut kept = Vec::new();
        if candidates.is_empty() {
            return Ok(kept);
        }
        let uses = Uses::stored(&self.catalog, &candidates).await?;
        for entry in candidates {
            if uses.includes(&entry, present) {
                kept.push(entry);
            } else if let Err(error) = self.archives.prune(&entry).await {
                aside.keep_all_of(&entry.tenant, &error.into());
                kept.push(entry);
            }
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use meitner_archives::Digest;
    use meitner_resources::{Archive, Namespace, named};
    use meitner_store::sqlite::Sqlite;
    use meitner_store::{Store, Write};

    use super::*;

    #[test]
    fn an_archive_goes_at_once_only_if_it_was_released() {
        let actions = |is_released| {
            [59, 60, 179, 180]
                .map(|age| action_for_unused(Duration::from_secs(age), Duration::from_secs(60), is_released))
        };
        assert_eq!(actions(true), [Action::Keep, Action::Delete, Action::Delete, Action::Delete]);
        assert_eq!(actions(false), [Action::Keep, Action::Keep, Action::Keep, Action::SetAside]);
    }

    #[tokio::test]
    async fn each_namespace_uses_what_its_own_packages_name_even_if_they_cannot_be_read() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(Sqlite::open(&folder.path().join("store.db")).unwrap());
        let digests = ["ada", "bob", "nobody"].map(|content| Digest::of(content.as_bytes()));
        for (name, digest) in ["ada", "bob"].into_iter().zip(&digests) {
            store.create(&Namespace { metadata: named("", name), ..Namespace::default() }).await.unwrap();
            let spec = PackageSpec { deployment: Some(Archive::stored(digest.as_str())), ..PackageSpec::default() };
            let package = Package::new(name, "code", spec);
            let mut json = serde_json::to_value(&package).unwrap();
            if name == "bob" {
                json["spec"]["source"] = 7.into();
            }
            store.commit(vec![Write::Create(Id::of(&package), json)]).await.unwrap();
        }
        let entry = |digest| Entry { tenant: String::new(), digest, bytes: 0, stored_at: SystemTime::now() };
        let uses = Uses::stored(&Catalog::follow(store), &digests.clone().map(entry)).await.unwrap();
        assert_eq!(
            uses.0,
            HashSet::from([("ada".into(), digests[0].to_string()), ("bob".into(), digests[1].to_string())])
        );
    }
}
