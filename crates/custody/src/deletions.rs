//! Records the deletions that the store has reported. Those that a namespace takes along as it goes do not count, because
//! it may be restored.
//!
//! An archive is *released* when the last object that named it is deleted. Only then may pruning delete it at once.

use std::collections::HashSet;
use std::sync::Arc;

use meitner_archives::Digest;
use meitner_resources::{Function, Namespace, Object};
use meitner_store::{Id, Write};

use crate::{Custody, CustodyError, Result, TrackedObject, is_present};

impl Custody {
    /// The UIDs that have records or volumes.
    pub async fn tenants_with_data(&self) -> Result<Vec<String>> {
        let mut tenants = self.ledger.tenants_with_records().await?;
        if let Some(volumes) = &self.volumes {
            tenants.extend(volumes.tenants().await.map_err(CustodyError::Volumes)?);
        }
        Ok(tenants)
    }

    /// Deletes a tenant's tokens, keys, queued calls, logs and volumes. Its usage stays.
    pub async fn erase_all_but_archives(&self, tenant_uid: &str) -> Result<()> {
        self.ledger.forget(tenant_uid).await?;
        if let Some(volumes) = &self.volumes {
            volumes.remove(tenant_uid, None).await.map_err(CustodyError::Volumes)?;
        }
        Ok(())
    }

    pub async fn erase(&self, tenant_uid: &str) -> Result<()> {
        self.erase_all_but_archives(tenant_uid).await?;
        for archive in self.archives.list(tenant_uid).await? {
            self.archives.delete(&archive).await?;
        }
        Ok(())
    }

    pub(crate) async fn record_deletion(&self, object: &TrackedObject) -> Result<()> {
        let Some(namespace) = self.namespace_if_staying(&object.id.namespace).await? else { return Ok(()) };
        if namespace.created_at().is_some_and(|created_at| created_at > object.created_at) {
            // The object went with an earlier namespace of this name.
            return Ok(());
        }
        self.ledger.forget_object(namespace.uid(), &object.uid).await?;
        if object.id.kind == Function::kind() {
            self.delete_versions_of(object).await?;
        }
        Ok(())
    }

    async fn delete_versions_of(&self, function: &TrackedObject) -> Result<()> {
        let Id { namespace, name, .. } = &function.id;
        let mut versions = self.catalog.versions.list(namespace);
        versions.retain(|version| version.function_uid() == Some(&function.uid));
        if versions.is_empty() {
            return Ok(());
        }
        let _lock = self.locks.versions(namespace, name).await?;
        // Another console may have deleted them, and a new function have taken their names.
        versions.retain(|listed| {
            self.catalog.versions.get(namespace, listed.name()).is_some_and(|current| current.uid() == listed.uid())
        });
        self.catalog.commit(versions.iter().map(|version| Write::delete(version.as_ref())).collect()).await?;
        Ok(())
    }

    /// Releases those of the archives that nothing else names.
    pub(crate) async fn record_releases(&self, namespace: &str, mut digests: Vec<String>) -> Result<()> {
        let named = self.named_archives(namespace);
        digests.retain(|digest| !named.contains(digest) && Digest::parse(digest).is_some());
        if !digests.is_empty()
            && let Some(namespace) = self.namespace_if_staying(namespace).await?
        {
            self.ledger.release_archives(namespace.uid(), &digests).await?;
        }
        Ok(())
    }

    /// For archives that are in use again.
    pub(crate) async fn withdraw_releases(&self, namespace: &str, digests: Vec<String>) -> Result<()> {
        let Some(namespace) = self.catalog.namespaces.get("", namespace) else { return Ok(()) };
        let archives: Vec<_> = digests.into_iter().map(|digest| (namespace.uid().to_owned(), digest)).collect();
        Ok(self.ledger.withdraw_releases(&archives).await?)
    }

    fn named_archives(&self, namespace: &str) -> HashSet<String> {
        let mut named = HashSet::new();
        for package in self.catalog.packages.list(namespace) {
            named.extend(package.spec.stored_archives());
        }
        for version in self.catalog.versions.list(namespace) {
            named.extend(version.stored_archives());
        }
        named
    }

    async fn namespace_if_staying(&self, name: &str) -> Result<Option<Arc<Namespace>>> {
        let Some(namespace) = self.catalog.namespaces.get("", name).filter(|namespace| is_present(namespace)) else {
            return Ok(None);
        };
        // Namespaces have a watch of their own, which may be behind.
        Ok(self.is_stored(&namespace).await?.then_some(namespace))
    }
}
