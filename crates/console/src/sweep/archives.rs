//! The archives that no Package or version of their namespace names. Only a namespace's own objects keep its archives,
//! or a tenant could learn what others have from which of its uploads are pruned.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use meitner_archives::Entry;
use meitner_artifacts::Upload;
use meitner_resources::{FunctionVersion, Object, Package, PackageSpec};
use meitner_store::{Catalog, Id, Json, StoreError};

use super::set_aside::{ARCHIVE, Shelf, Term};
use super::{Namespaces, Result};
use crate::Platform;

/// An upload through the storage API gets this many grace periods, because a person may be writing its Package.
const UPLOAD_GRACES: u32 = 60;
/// Until then, another console that took the upload may yet prune it.
const GRACES_BEFORE_SETTING_ASIDE: u32 = 3;

/// Namespaces, each with a digest that it names.
type Uses = HashSet<(String, String)>;

fn note(uses: &mut Uses, namespace: &str, code: &PackageSpec) {
    uses.extend(code.stored_archives().map(|digest| (namespace.into(), digest)));
}

fn cached_uses(catalog: &Catalog) -> Uses {
    let mut uses = Uses::new();
    catalog.packages.all().iter().for_each(|package| note(&mut uses, package.namespace(), &package.spec));
    for version in catalog.versions.all() {
        version.spec.package.iter().for_each(|code| note(&mut uses, version.namespace(), code));
    }
    uses
}

/// By a fresh and complete listing. An object that cannot be read keeps all of the `doubtful` that it mentions.
async fn stored_uses(catalog: &Catalog, doubtful: &[Entry]) -> std::result::Result<Uses, StoreError> {
    let mut uses = Uses::new();
    let mut visit = |id: Id, json: Json| {
        let code = match id.kind == Package::kind() {
            true => json.parse::<Package>().map(|package| package.spec),
            false => json.parse::<FunctionVersion>().map(|version| version.spec.package.unwrap_or_default()),
        };
        match code {
            Ok(code) => note(&mut uses, &id.namespace, &code),
            Err(_) => {
                let mentioned = doubtful.iter().filter(|entry| json.0.contains(entry.digest.as_str()));
                uses.extend(mentioned.map(|entry| (id.namespace.clone(), entry.digest.to_string())));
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

#[derive(Debug, PartialEq)]
enum Fate {
    Keep,
    SetAside,
    Delete,
}

/// Of an archive that nothing names. It `is_released` if its last use was deleted, or if it never had one.
fn fate(age: Duration, grace: Duration, is_released: bool) -> Fate {
    match is_released {
        true if age >= grace => Fate::Delete,
        false if age >= grace.saturating_mul(GRACES_BEFORE_SETTING_ASIDE) => Fate::SetAside,
        _ => Fate::Keep,
    }
}

impl Platform {
    /// Gives what is kept.
    pub(super) async fn prune_archives(
        &self,
        present: &Namespaces,
        stored: Vec<Entry>,
        shelf: &mut Shelf,
    ) -> Result<Vec<Entry>> {
        // Read before the uses, so that a release that is recorded meanwhile is not taken for an outdated one.
        let mut released = Uses::from_iter(self.ledger.released_archives().await?);
        let (uses, grace) = (cached_uses(&self.catalog), self.settings.prune_grace);
        let is_used = |uses: &Uses, entry: &Entry| match present.get(&entry.tenant) {
            Some(namespace) => uses.contains(&(namespace.name().into(), entry.digest.to_string())),
            None => uses.iter().any(|(_, digest)| digest == entry.digest.as_str()),
        };
        let now = SystemTime::from(self.clock.earliest());
        let (mut kept, mut doubtful, mut pending) = (Vec::new(), Vec::new(), Uses::new());
        for entry in stored {
            let (age, key) = (now.duration_since(entry.stored_at).unwrap_or_default(), entry.key());
            let fate = match present.get(&entry.tenant) {
                None if Upload::of(&entry).is_none() => Fate::Keep,
                None => fate(age, grace.saturating_mul(UPLOAD_GRACES), true),
                Some(namespace) if is_used(&uses, &entry) => {
                    self.archives.note_use(namespace.name(), std::slice::from_ref(&key.1));
                    Fate::Keep
                }
                Some(_) => {
                    pending.extend(released.take(&key));
                    fate(age, grace, pending.contains(&key) || self.archives.was_never_used(&entry))
                }
            };
            match fate {
                Fate::Keep => kept.push(entry),
                Fate::SetAside if shelf.put(&key.0, ARCHIVE, &key.1, entry.bytes) == Term::Running => kept.push(entry),
                _ => doubtful.push(entry),
            }
        }
        // These are in use again, or gone.
        released.retain(|(tenant, _)| present.contains_key(tenant));
        self.ledger.withdraw_releases(&Vec::from_iter(released)).await?;
        if doubtful.is_empty() {
            return Ok(kept);
        }

        // The cache may be behind, so only a fresh listing condemns an archive.
        let uses = stored_uses(&self.catalog, &doubtful).await?;
        for entry in doubtful {
            if is_used(&uses, &entry) {
                kept.push(entry);
            } else if let Err(error) = self.archives.prune(&entry).await {
                shelf.keep_all_of(&entry.tenant, &error.into());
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
        let fates = |is_released| {
            [59, 60, 179, 180].map(|age| fate(Duration::from_secs(age), Duration::from_secs(60), is_released))
        };
        assert_eq!(fates(true), [Fate::Keep, Fate::Delete, Fate::Delete, Fate::Delete]);
        assert_eq!(fates(false), [Fate::Keep, Fate::Keep, Fate::Keep, Fate::SetAside]);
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
        let uses = stored_uses(&Catalog::follow(store), &digests.clone().map(entry)).await.unwrap();
        assert_eq!(uses, Uses::from([("ada".into(), digests[0].to_string()), ("bob".into(), digests[1].to_string())]));
    }
}
