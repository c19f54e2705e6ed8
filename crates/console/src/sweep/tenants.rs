//! The data of tenants whose namespaces are not there.

use std::collections::{BTreeMap, HashMap, HashSet};

use meitner_archives::Entry;
use meitner_artifacts::Upload;
use meitner_ledger::KnownTenant;
use meitner_resources::{Namespace, Object};

use super::set_aside::{Shelf, TENANT, TRACE, Term};
use super::{Namespaces, Result};
use crate::Platform;
use crate::custody::is_present;

impl Platform {
    /// Gives the archives that are left, but for those that have moved.
    pub(super) async fn prune_tenants(
        &self,
        present: &Namespaces,
        mut archives: Vec<Entry>,
        shelf: &mut Shelf,
    ) -> Result<Vec<Entry>> {
        let known: HashMap<_, _> =
            self.ledger.known_tenants().await?.into_iter().map(|it| (it.uid.clone(), it)).collect();
        let mut absent = BTreeMap::<String, Vec<Entry>>::new();
        absent.extend(self.ledger.tenants_with_records().await?.into_iter().map(|uid| (uid, Vec::new())));
        absent.retain(|uid, _| !present.contains_key(uid));
        for entry in archives.extract_if(.., |it| !present.contains_key(&it.tenant) && Upload::of(it).is_none()) {
            absent.entry(entry.tenant.clone()).or_default().push(entry);
        }

        for tenant in known.values().filter(|it| !present.contains_key(&it.uid) && !absent.contains_key(&it.uid)) {
            if tenant.heir.is_none()
                && shelf.put(&tenant.uid, TRACE, "", 0) != Term::Running
                && !self.is_back(&tenant.uid).await?
            {
                self.ledger.forget(&tenant.uid).await?;
                self.ledger.drop_tenant(&tenant.uid).await?;
            }
        }
        for (uid, own) in absent {
            let kept = match known.get(&uid) {
                // Its cells may have sent lines since, and archives take too long to move at once.
                Some(KnownTenant { heir: Some(heir), .. }) => self.move_to_heir(&uid, heir, own, present).await,
                Some(KnownTenant { deleted_at: Some(_), .. }) if !self.is_back(&uid).await? => {
                    self.erase(&uid).await.map(|()| Vec::new()).map_err(Into::into)
                }
                _ => self.set_tenant_aside(&uid, own, shelf).await,
            };
            match kept {
                Ok(kept) => archives.extend(kept),
                Err(error) => shelf.keep_all_of(&uid, &error),
            }
        }
        Ok(archives)
    }

    /// The cache may be behind, so only a fresh listing condemns a tenant.
    async fn is_back(&self, uid: &str) -> Result<bool> {
        let mut is_back = false;
        self.catalog.store.scan(|it: Namespace| is_back |= it.uid() == uid && is_present(&it)).await?;
        Ok(is_back)
    }

    /// If the heir is missing too, the data shares its fate from then on.
    async fn move_to_heir(&self, uid: &str, heir: &str, own: Vec<Entry>, present: &Namespaces) -> Result<Vec<Entry>> {
        if !present.contains_key(heir) && self.is_back(uid).await? {
            return Ok(own);
        }
        self.ledger.hand_over(uid, heir).await?;
        for entry in &own {
            self.archives.move_to(heir, entry).await?;
        }
        Ok(Vec::new())
    }

    async fn set_tenant_aside(&self, uid: &str, mut own: Vec<Entry>, shelf: &mut Shelf) -> Result<Vec<Entry>> {
        let term = shelf.put(uid, TENANT, "", own.iter().map(|entry| entry.bytes).sum());
        if term == Term::Running || self.is_back(uid).await? {
            return Ok(own);
        }
        // A Package that names one may have been restored without its namespace's mark.
        let packages = self.catalog.packages.all();
        let named = HashSet::<String>::from_iter(packages.iter().flat_map(|package| package.spec.stored_archives()));
        self.ledger.forget(uid).await?;
        let unnamed =
            Vec::from_iter(own.extract_if(.., |it| term == Term::Discarded || !named.contains(it.digest.as_str())));
        for entry in unnamed {
            self.archives.delete(&entry).await.map_err(crate::ApiError::from)?;
        }
        tracing::warn!("the data of the missing tenant {uid} has been deleted");
        Ok(own)
    }
}
