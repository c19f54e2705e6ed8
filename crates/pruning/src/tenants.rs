//! The data of tenants whose namespaces are not there.

use std::collections::{BTreeMap, HashSet};

use meitner_archives::Entry;
use meitner_artifacts::{Upload, total_bytes};
use meitner_custody::is_present;
use meitner_ledger::KnownTenant;
use meitner_resources::{Namespace, Object};

use crate::set_aside::{SetAsideList, TENANT, UNREPORTED, Verdict};
use crate::{Namespaces, Pruner, Result};

impl Pruner {
    /// Gives the archives that are left, without those that have moved.
    pub(crate) async fn prune_tenants(
        &self,
        present: &Namespaces,
        mut archives: Vec<Entry>,
        aside: &mut SetAsideList,
    ) -> Result<Vec<Entry>> {
        let known = self.ledger.tenants_not_deleted_since(aside.week_ago()).await?;
        let absent = self.absent_tenants(present, &mut archives).await?;

        for tenant in &known {
            if !present.contains_key(&tenant.uid) && !absent.contains_key(&tenant.uid) {
                self.prune_empty_tenant(tenant, aside).await?;
            }
        }
        for (uid, own) in absent {
            let kept = match &self.ledger.known_tenant(&uid).await? {
                Some(KnownTenant { successor: Some(successor), .. }) => {
                    self.move_to_successor(&uid, successor, own, present).await
                }
                Some(KnownTenant { deleted_at: Some(_), .. }) if !self.is_back(&uid).await? => self.erase(&uid).await,
                _ => self.set_tenant_aside(&uid, own, aside).await,
            };
            match kept {
                Ok(kept) => archives.extend(kept),
                Err(error) => aside.keep_all_of(&uid, &error),
            }
        }
        Ok(archives)
    }

    /// The UIDs that have data and no namespace, each with its archives, which are taken out of `archives`.
    async fn absent_tenants(
        &self,
        present: &Namespaces,
        archives: &mut Vec<Entry>,
    ) -> Result<BTreeMap<String, Vec<Entry>>> {
        let mut absent = BTreeMap::<String, Vec<Entry>>::new();
        for uid in self.custody.tenants_with_data().await? {
            if !present.contains_key(&uid) {
                absent.entry(uid).or_default();
            }
        }
        let is_absent = |entry: &mut Entry| !present.contains_key(&entry.tenant) && Upload::of(entry).is_none();
        for entry in archives.extract_if(.., is_absent) {
            absent.entry(entry.tenant.clone()).or_default().push(entry);
        }
        Ok(absent)
    }

    /// Of a tenant that has neither a namespace nor data, only its entry in the ledger is left. That goes after a week,
    /// which for one that was deleted has passed.
    async fn prune_empty_tenant(&self, tenant: &KnownTenant, aside: &mut SetAsideList) -> Result<()> {
        if tenant.successor.is_none()
            && (tenant.deleted_at.is_some() || aside.put(&tenant.uid, UNREPORTED, "", 0).allows_deletion())
            && !self.is_back(&tenant.uid).await?
        {
            self.ledger.forget(&tenant.uid).await?;
            self.ledger.drop_tenant(&tenant.uid).await?;
        }
        Ok(())
    }

    /// The cache may be behind, so only a fresh listing condemns a tenant.
    async fn is_back(&self, uid: &str) -> Result<bool> {
        let mut is_back = false;
        let visit = |namespace: Namespace| is_back |= namespace.uid() == uid && is_present(&namespace);
        self.catalog.store.scan(visit).await?;
        Ok(is_back)
    }

    /// For a tenant whose deletion is on record. Gives the archives that are left, which are none.
    async fn erase(&self, uid: &str) -> Result<Vec<Entry>> {
        self.custody.erase(uid).await?;
        Ok(Vec::new())
    }

    /// For a tenant that has been restored under another UID. Its old cells may have sent lines since, and its archives
    /// took too long to move at once. If the successor is missing too, the data shares its fate from then on.
    async fn move_to_successor(
        &self,
        uid: &str,
        successor: &str,
        own: Vec<Entry>,
        present: &Namespaces,
    ) -> Result<Vec<Entry>> {
        if !present.contains_key(successor) && self.is_back(uid).await? {
            return Ok(own);
        }
        self.ledger.hand_over(uid, successor).await?;
        for entry in &own {
            self.archives.move_to(successor, entry).await?;
        }
        Ok(Vec::new())
    }

    /// For a tenant that is only missing.
    async fn set_tenant_aside(&self, uid: &str, own: Vec<Entry>, aside: &mut SetAsideList) -> Result<Vec<Entry>> {
        let verdict = aside.put(uid, TENANT, "", total_bytes(&own));
        if verdict == Verdict::Keep || self.is_back(uid).await? {
            return Ok(own);
        }
        // A Package that names one of its archives may have been restored without its namespace's stable id.
        let packages = self.catalog.packages.all();
        let named: HashSet<String> = packages.iter().flat_map(|package| package.spec.stored_archives()).collect();
        self.custody.erase_all_but_archives(uid).await?;
        let mut kept = Vec::new();
        for entry in own {
            if verdict != Verdict::Discarded && named.contains(entry.digest.as_str()) {
                kept.push(entry);
            } else {
                self.archives.delete(&entry).await?;
            }
        }
        tracing::warn!("the data of the missing tenant {uid} has been deleted");
        Ok(kept)
    }
}
