//! Tenants' archives as the platform uses them. Over the plain [`Storage`], an [`ArtifactStore`] holds each tenant to its
//! quota of bytes, finds a restored tenant's archives, downloads what Packages name by URL or as an image, and decides whose the
//! archives of Fission's storage API are.
//!
//! This crate must not know how a request is served, what is in an archive, or when one is due to be deleted.

mod archive_id;
mod downloads;
mod error;
mod images;
mod lost;
mod quota;
mod registry;
mod storage_api;
mod upkeep;
mod urls;

use std::io;
use std::sync::Arc;

pub use archive_id::{ArchiveId, Upload};
use async_trait::async_trait;
use bytes::Bytes;
pub use downloads::{DownloadError, Downloads, Reach};
pub use error::{ArtifactError, RemovalError, UrlError};
use meitner_archives::{Archives, Digest, Entry, Sources, Storage, Streamed};
use meitner_ledger::Ledger;
use meitner_locks::Locks;
use meitner_resources::{Archive, ArchiveUrl, OciArchive, Quota};
use meitner_store::Catalog;
use parking_lot::Mutex;
pub use quota::{StorageUse, total_bytes};
pub use registry::PullError;
pub use upkeep::{ArchiveKey, Totals};

type Result<T, E = ArtifactError> = std::result::Result<T, E>;

/// Clones share their state. Tenants are named by their namespaces' UIDs.
#[derive(Clone)]
pub struct ArtifactStore {
    storage: Arc<dyn Storage>,
    catalog: Catalog,
    ledger: Arc<Ledger>,
    locks: Arc<Locks>,
    downloads: Arc<Downloads>,
    limits: ArtifactLimits,
    notes: Arc<Mutex<upkeep::Notes>>,
}

#[derive(Clone, Copy)]
pub struct ArtifactLimits {
    /// The default. Its stored bytes also bound all uploads together that belong to no tenant yet.
    pub quota: Quota,
    /// Of one archive that Fission left, and of the files of an image.
    pub max_unpacked_bytes: u64,
    /// The cluster has the admission policy for the Packages of Fission's `spec apply`.
    pub has_spec_policy: bool,
}

impl ArtifactStore {
    pub fn new(
        storage: Arc<dyn Storage>,
        catalog: Catalog,
        ledger: Arc<Ledger>,
        locks: Arc<Locks>,
        downloads: Downloads,
        limits: ArtifactLimits,
    ) -> Self {
        Self { storage, catalog, ledger, locks, downloads: downloads.into(), limits, notes: Arc::default() }
    }

    /// Stores an archive if the tenant's quota has room for it. Storing what is there already renews its age.
    pub async fn put(&self, tenant: &str, content: Bytes) -> Result<Digest> {
        let _lock = self.locks.archives(tenant).await?;
        let stored = self.list(tenant).await?;
        self.check_room(tenant, &stored, &content)?;
        let digest = self.storage.put(tenant, content).await.map_err(ArtifactError::unavailable)?;
        // One that was there already may have a use that is only missing.
        if !stored.iter().any(|entry| entry.digest == digest) {
            self.note_new(tenant, &digest);
        }
        Ok(digest)
    }

    pub async fn get(&self, tenant: &str, digest: &Digest) -> Result<Option<Bytes>> {
        self.find(tenant, |uid| async move { self.storage.get(&uid, digest).await }).await
    }

    /// An archive that is read only as fast as it is taken. A malformed digest names none.
    pub async fn stream(&self, tenant: &str, digest: &str) -> Result<Option<Streamed>> {
        let Some(digest) = &Digest::parse(digest) else { return Ok(None) };
        self.find(tenant, |uid| async move { self.storage.stream(&uid, digest).await }).await
    }

    pub async fn has(&self, tenant: &str, digest: &str) -> Result<bool> {
        Ok(self.stream(tenant, digest).await?.is_some())
    }

    /// What is stored under this very UID, and not under those that the tenant had before a restore.
    pub async fn list(&self, tenant: &str) -> Result<Vec<Entry>> {
        self.storage.list(Some(tenant)).await.map_err(ArtifactError::unavailable)
    }

    /// Deletes an archive at someone's request, unless it has been stored again since it was listed.
    pub async fn delete(&self, entry: &Entry) -> Result<()> {
        self.storage.delete(entry).await.map_err(ArtifactError::unavailable)
    }

    /// Looks under the tenant's UID, and then under those that it had before it was restored.
    async fn find<T, F>(&self, tenant: &str, look_under: impl Fn(String) -> F) -> Result<Option<T>>
    where
        F: Future<Output = io::Result<Option<T>>>,
    {
        if let Some(found) = look_under(tenant.into()).await.map_err(ArtifactError::unavailable)? {
            return Ok(Some(found));
        }
        let mut uids = self.former_uids(tenant).await?;
        if !uids.is_empty() {
            // Its own UID comes again, because pruning may have moved the archive there meanwhile.
            uids.push(tenant.into());
        }
        for uid in uids {
            if let Some(found) = look_under(uid).await.map_err(ArtifactError::unavailable)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The UIDs that a tenant had before it was restored.
    async fn former_uids(&self, tenant: &str) -> Result<Vec<String>> {
        self.ledger.former_uids(tenant).await.map_err(ArtifactError::unavailable)
    }
}

/// For the roles, which may be in another process and so know only the traits.
#[async_trait]
impl Archives for ArtifactStore {
    async fn put(&self, tenant: &str, content: Bytes) -> io::Result<Digest> {
        Ok(ArtifactStore::put(self, tenant, content).await?)
    }

    async fn get(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Bytes>> {
        Ok(ArtifactStore::get(self, tenant, digest).await?)
    }
}

#[async_trait]
impl Sources for ArtifactStore {
    async fn fetch(&self, tenant: &str, link: ArchiveUrl<'_>) -> io::Result<Bytes> {
        Ok(ArtifactStore::fetch(self, tenant, link).await?)
    }

    async fn pull(&self, tenant: &str, namespace: &str, image: &OciArchive) -> io::Result<Digest> {
        Ok(ArtifactStore::pull(self, tenant, namespace, image).await?)
    }

    async fn lost(&self, tenant: &str, archives: Vec<Archive>) -> io::Result<Vec<Archive>> {
        Ok(ArtifactStore::lost(self, tenant, archives).await?)
    }
}
