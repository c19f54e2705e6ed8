//! The archives, with each tenant held to its quota of bytes, and the ways in which code gets there from elsewhere.

mod claims;
mod downloads;
mod keeping;
mod links;
mod metrics;
mod origin;

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
pub use downloads::{Downloads, Reach};
use meitner_api::ErrorCode;
use meitner_archives::{Archives, Digest, Entry, Storage, Streamed};
use meitner_ledger::Ledger;
use meitner_resources::quantity::Size;
use meitner_resources::{Object, Quota};
use meitner_store::Catalog;
pub use metrics::StorageMetrics;
pub(crate) use origin::{Origin, Upload};
use parking_lot::Mutex;

use crate::ApiError;
use crate::Locks;
use crate::installation::Installation;

#[derive(Clone)]
pub struct ArtifactStore {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) totals: Arc<metrics::Totals>,
    catalog: Catalog,
    ledger: Arc<Ledger>,
    notes: Arc<Mutex<keeping::Notes>>,
    downloads: Arc<Downloads>,
    limits: ArtifactLimits,
    locks: Arc<Locks>,
}

#[derive(Clone, Copy)]
pub struct ArtifactLimits {
    /// The default. Its stored bytes also bound all uploads together that belong to no tenant yet.
    pub quota: Quota,
    /// Of one archive that Fission left.
    pub max_inherited_bytes: u64,
}

impl ArtifactStore {
    pub fn new(
        Installation { archives, catalog, ledger, .. }: &Installation,
        downloads: Downloads,
        limits: ArtifactLimits,
        locks: Arc<Locks>,
    ) -> Self {
        let (storage, catalog, ledger) = (archives.clone(), catalog.clone(), ledger.clone());
        Self {
            storage,
            totals: Arc::default(),
            catalog,
            ledger,
            notes: Arc::default(),
            downloads: downloads.into(),
            limits,
            locks,
        }
    }

    pub(crate) async fn has(&self, tenant: &str, digest: &str) -> io::Result<bool> {
        Ok(self.stream(tenant, digest).await?.is_some())
    }

    pub(crate) async fn stream(&self, tenant: &str, digest: &str) -> io::Result<Option<Streamed>> {
        let Some(digest) = Digest::parse(digest) else { return Ok(None) };
        let digest = &digest;
        self.find(tenant, |uid| async move { self.storage.stream(&uid, digest).await }).await
    }

    /// Looks under the tenant's UID, and then under those that it had before it was restored.
    async fn find<T, F>(&self, tenant: &str, look: impl Fn(String) -> F) -> io::Result<Option<T>>
    where
        F: Future<Output = io::Result<Option<T>>>,
    {
        if let Some(found) = look(tenant.into()).await.map_err(unavailable)? {
            return Ok(Some(found));
        }
        let mut former = self.former_uids(tenant).await?;
        // Its own folder comes again, because pruning may have moved the archive there meanwhile.
        former.extend((!former.is_empty()).then(|| tenant.into()));
        for uid in former {
            if let Some(found) = look(uid).await.map_err(unavailable)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Leaves those of a tenant's archives that versions name, and no Package does.
    pub(crate) fn retain_history(&self, namespace: &str, archives: &mut Vec<Entry>) {
        let (versions, packages) = (self.catalog.versions.list(namespace), self.catalog.packages.list(namespace));
        let mut history = HashSet::<String>::from_iter(versions.iter().flat_map(|version| version.stored_archives()));
        packages.iter().flat_map(|package| package.spec.stored_archives()).for_each(|it| _ = history.remove(&it));
        archives.retain(|entry| history.contains(entry.digest.as_str()));
    }

    /// How much of its quota a tenant's archives use, and that quota. History is free up to as much again.
    pub(crate) fn used_and_limit(&self, tenant_uid: &str, mut archives: Vec<Entry>) -> (u64, u64) {
        let bytes = |archives: &[Entry]| archives.iter().map(|entry| entry.bytes).sum::<u64>();
        archives.retain(|entry| !self.notes.lock().set_aside.contains(&entry.key()));
        let namespace = self.catalog.namespaces.all().into_iter().find(|namespace| namespace.uid() == tenant_uid);
        let Some(namespace) = namespace else { return (bytes(&archives), self.limits.quota.stored_bytes) };
        let (all, limit) = (bytes(&archives), self.limits.quota.for_tenant(&namespace).stored_bytes);
        self.retain_history(namespace.name(), &mut archives);
        (all - bytes(&archives).min(limit), limit)
    }
}

/// The cause names the operator's buckets and paths, so only the log gets it.
pub fn unavailable(error: io::Error) -> io::Error {
    tracing::warn!("the archives are unavailable: {error}");
    io::Error::other("the archives are unavailable; the operator's log has the cause")
}

pub fn refusal(error: io::Error) -> ApiError {
    match error.kind() {
        io::ErrorKind::QuotaExceeded => ApiError::new(ErrorCode::QuotaExceeded, error),
        io::ErrorKind::NotFound => ApiError::not_found(error),
        _ => ApiError::unavailable(error),
    }
}

#[async_trait]
impl Archives for ArtifactStore {
    async fn put(&self, tenant: &str, content: Bytes) -> io::Result<Digest> {
        let _alone = self.locks.archives(tenant).await?;
        let (stored, size) = (self.storage.list(Some(tenant)).await.map_err(unavailable)?, content.len() as u64);
        let is_stored = || stored.iter().any(|entry| entry.bytes == size && entry.digest == Digest::of(&content));
        let (used, limit) = self.used_and_limit(tenant, stored.clone());
        if used + size > limit && !is_stored() {
            let message = format!(
                "the quota of stored bytes has no room for {size} more ({used} of {} used); \
                 archives that no function uses are freed within minutes",
                Size(limit)
            );
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, message));
        }
        let digest = self.storage.put(tenant, content).await.map_err(unavailable)?;
        // One that was there already may have a use that is only missing.
        if !stored.iter().any(|entry| entry.digest == digest) {
            self.notes.lock().never_used.insert((tenant.into(), digest.to_string()));
        }
        Ok(digest)
    }

    async fn get(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Bytes>> {
        self.find(tenant, |uid| async move { self.storage.get(&uid, digest).await }).await
    }
}
