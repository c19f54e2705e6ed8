//! The archives of Fission's storage API. Its clients do not say whose an archive is, so it is whoever's Package refers
//! to it first.
//!
//! An upload moves into that tenant's archives. What Fission left stays where it is, with a record of its owners.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use meitner_archives::{Digest, Entry, StoredFile, Uuid};
use meitner_resources::{ArchiveUrl, Object, Package, annotations};
use tokio::sync::{Mutex, mpsc};

use crate::{ArchiveId, ArtifactError, ArtifactStore, Result, Upload, total_bytes};

/// The ids that a Package's URLs refer to.
fn ids_in(package: &Package) -> impl Iterator<Item = ArchiveId> {
    let urls = package.archives().filter_map(|archive| archive.url.as_ref()?.parse().ok());
    urls.filter_map(|url| ArchiveId::of_url(&url))
}

fn refers_to(package: &Package, id: &ArchiveId) -> bool {
    let mut urls = package.archives().flat_map(|archive| &archive.url);
    urls.any(|url| url.contains(id.url_fragment())) && ids_in(package).any(|own| own == *id)
}

/// What the API offers.
impl ArtifactStore {
    /// Keeps an upload until a Package refers to it.
    pub async fn put_upload(&self, content: Bytes) -> Result<Upload> {
        let _lock = self.locks.archives("").await?;
        let limit = self.limits.quota.stored_bytes;
        let size = content.len() as u64;
        if total_bytes(&self.unowned_uploads().await?) + size > limit {
            return Err(ArtifactError::UploadsOverQuota { limit });
        }
        let holder = Upload::new_holder().map_err(ArtifactError::NoRandomness)?;
        let digest = self.storage.put(&holder, content).await.map_err(ArtifactError::unavailable)?;
        self.count_upload(size);
        Ok(Upload { holder, digest })
    }

    /// Deletes an upload that belongs to no tenant yet, and says whether there was one.
    pub async fn delete_upload(&self, upload: &Upload) -> Result<bool> {
        let entries = self.list(&upload.holder).await?;
        let Some(entry) = entries.iter().find(|entry| entry.digest == upload.digest) else { return Ok(false) };
        self.delete(entry).await?;
        Ok(true)
    }

    /// Those of all archives that have not been pruned, and of Fission's that a Package refers to.
    pub async fn list_ids(&self) -> Result<BTreeSet<String>> {
        let packages = self.catalog.packages.all();
        let referred = packages.iter().flat_map(|package| ids_in(package));
        let mut ids: BTreeSet<String> = referred.map(|id| id.to_string()).collect();
        for entry in self.list_all().await.map_err(ArtifactError::unavailable)? {
            let uploads = Upload::of(&entry).map_or_else(|| self.uploads_of(&entry.digest), |upload| vec![upload]);
            if uploads.is_empty() {
                ids.insert(entry.digest.to_string());
            }
            ids.extend(uploads.into_iter().map(|upload| ArchiveId::Upload(upload).to_string()));
        }
        Ok(ids)
    }

    /// Any tenant's archive, so it is only for the operator. The id of what the console or a build stored is its digest.
    pub async fn get_by_id(&self, id: &str) -> Result<Option<Bytes>> {
        let mut holder = None;
        let digest = match (ArchiveId::parse(id), Digest::parse(id)) {
            (Some(ArchiveId::Inherited(id)), _) => return self.get_inherited(&id).await,
            (Some(ArchiveId::Upload(upload)), _) => {
                holder = Some(upload.holder);
                upload.digest
            }
            (None, Some(digest)) => digest,
            (None, None) => return Ok(None),
        };
        let packages = self.catalog.packages.filtered(|it| it.spec.stored_archives().any(|it| it == digest.as_str()));
        for tenant in holder.into_iter().chain(self.tenants_of(&packages)) {
            if let Some(content) = self.get(&tenant, &digest).await? {
                return Ok(Some(content));
            }
        }
        // Nothing names it any more, and it waits to be pruned.
        let entries = self.list_all().await.map_err(ArtifactError::unavailable)?;
        let Some(entry) = entries.iter().find(|entry| entry.digest == digest) else { return Ok(None) };
        self.get(&entry.tenant, &digest).await
    }

    /// Fission's `spec apply` uploads nothing if any namespace has the same bytes, and names that one's URL. This gives the
    /// tenant a copy, which it then finds by the checksum, and says whether it did.
    ///
    /// It rests on an admission policy, which lets only those write such a Package who can read every archive anyway.
    pub(crate) async fn copy_for_spec(&self, tenant: &str, link: ArchiveUrl<'_>) -> Result<bool> {
        // The policy tests for the same text.
        let is_guarded = self.limits.has_spec_policy && link.url.starts_with("http://storagesvc");
        let id = link.url.parse().ok().and_then(|url| ArchiveId::of_url(&url)).filter(|_| is_guarded);
        let namespace = self.catalog.namespaces.filtered(|namespace| namespace.uid() == tenant).pop();
        let (Some(id), Some(sum), Some(namespace)) = (id, link.sha256, namespace) else { return Ok(false) };

        // Not the catalog's, which may be behind that of whoever asks.
        let packages = self.catalog.store.list::<Package>(Some(namespace.name())).await;
        let asks_for_it = |package: &Package| {
            package.annotation(annotations::SPEC_UID).is_some()
                && package.archives().any(|archive| archive.url.as_deref() == Some(link.url))
        };
        if !packages.map_err(ArtifactError::unavailable)?.iter().any(asks_for_it) {
            return Ok(false);
        }
        let content = self.get_by_id(&id.to_string()).await?;
        let Some(content) = content.filter(|content| Digest::of(content).as_str() == sum) else { return Ok(false) };
        self.put(tenant, content).await?;
        Ok(true)
    }

    async fn unowned_uploads(&self) -> Result<Vec<Entry>> {
        let mut entries = self.list_all().await.map_err(ArtifactError::unavailable)?;
        entries.retain(|entry| Upload::of(entry).is_some());
        Ok(entries)
    }

    async fn get_inherited(&self, id: &Uuid) -> Result<Option<Bytes>> {
        let limit = self.limits.max_unpacked_bytes;
        let size = self.storage.inherited_size(id).await.map_err(ArtifactError::unavailable)?;
        if size.is_some_and(|size| size > limit) {
            return Err(ArtifactError::InheritedTooLarge { limit });
        }
        self.storage.inherited(id).await.map_err(ArtifactError::unavailable)
    }
}

/// Whose each archive is.
impl ArtifactStore {
    /// Starts giving each archive its owner as soon as a Package refers to it.
    pub fn follow_packages(&self) {
        let (sender, referred) = mpsc::unbounded_channel();
        let note = move |package: &Package| {
            for id in ids_in(package) {
                // The receiver is gone only when the process ends.
                let _ = sender.send(id);
            }
        };
        let note_later = note.clone();
        self.catalog.packages.listen(move |change| {
            if let Some(package) = change.new {
                note_later(package);
            }
        });
        for package in self.catalog.packages.all() {
            note(&package);
        }

        let store = self.clone();
        let referred = Arc::new(Mutex::new(referred));
        meitner_tasks::spawn_restarting("archive owners", move || store.clone().assign_owners(referred.clone()));
    }

    async fn assign_owners(self, referred: Arc<Mutex<mpsc::UnboundedReceiver<ArchiveId>>>) {
        let mut referred = referred.lock().await;
        while let Some(id) = referred.recv().await {
            // What fails here is tried again when the archive is needed, and the error is told then.
            match &id {
                ArchiveId::Upload(upload) => {
                    self.note_upload(upload);
                    let _ = self.move_to_owner(upload, None).await;
                }
                ArchiveId::Inherited(id) => _ = self.owners(id, None).await,
            }
        }
    }

    /// Every archive of the platform's, and those of Fission's that a Package names, each with its record of owners.
    pub async fn stored_files(&self) -> Result<Vec<StoredFile>> {
        let entries = self.storage.list(None).await.map_err(ArtifactError::unavailable)?.into_iter();
        let own =
            entries.filter_map(|it| Some(StoredFile::Archive { tenant: Uuid::parse(&it.tenant)?, digest: it.digest }));
        let mut files: Vec<_> = own.collect();
        for package in self.catalog.packages.all() {
            for id in ids_in(&package) {
                if let ArchiveId::Inherited(id) = id {
                    files.extend([StoredFile::Inherited(id.clone()), StoredFile::OwnersOfInherited(id)]);
                }
            }
        }
        Ok(files)
    }

    /// `None` if it is gone or someone else's, which a tenant must not be able to tell apart.
    pub(crate) async fn get_if_owner(&self, tenant: &str, id: &ArchiveId) -> Result<Option<Bytes>> {
        match id {
            _ if !self.owns(tenant, id).await? => Ok(None),
            ArchiveId::Upload(upload) => self.get(tenant, &upload.digest).await,
            ArchiveId::Inherited(id) => self.get_inherited(id).await,
        }
    }

    /// Whether the archive is there, and is the tenant's. One that is nobody's yet gets its owner now.
    pub(crate) async fn owns(&self, tenant: &str, id: &ArchiveId) -> Result<bool> {
        match id {
            ArchiveId::Upload(upload) => {
                // Only the owner gets the error, which may be about its quota.
                if let Err(error) = self.move_to_owner(upload, Some(tenant)).await
                    && self.referrers(id, Some(tenant)).first().is_some_and(|first| first == tenant)
                {
                    return Err(error);
                }
                self.has(tenant, upload.digest.as_str()).await
            }
            ArchiveId::Inherited(id) => {
                let owners = self.owners(id, Some(tenant)).await?;
                let is_owner =
                    owners.contains(tenant) || self.former_uids(tenant).await?.iter().any(|uid| owners.contains(uid));
                Ok(is_owner && self.storage.inherited_size(id).await.map_err(ArtifactError::unavailable)?.is_some())
            }
        }
    }

    /// The tenants that refer to an archive, in the order in which their Packages were written. The one that asks comes
    /// last, because its Package may not be in the catalog yet.
    fn referrers(&self, id: &ArchiveId, asker: Option<&str>) -> Vec<String> {
        let mut packages = self.catalog.packages.all();
        packages.retain(|package| refers_to(package, id));
        packages.sort_by_key(|package| package.version().parse::<u64>().ok());
        let mut tenants = self.tenants_of(&packages);
        tenants.extend(asker.map(String::from));
        tenants
    }

    fn tenants_of(&self, packages: &[Arc<Package>]) -> Vec<String> {
        let namespaces = packages.iter().filter_map(|package| self.catalog.namespaces.get("", package.namespace()));
        namespaces.map(|namespace| namespace.uid().to_owned()).collect()
    }

    async fn move_to_owner(&self, upload: &Upload, asker: Option<&str>) -> Result<()> {
        let _lock = self.locks.archive_owner(&upload.holder).await?;
        if let Some(content) = self.get(&upload.holder, &upload.digest).await?
            && let Some(owner) = self.referrers(&ArchiveId::Upload(upload.clone()), asker).first()
        {
            self.put(owner, content).await?;
            self.delete_upload(upload).await?;
        }
        Ok(())
    }

    /// The owners of an archive that Fission left. They are all that refer to it when it is first seen, because
    /// Fission's CLI lets namespaces share an archive.
    async fn owners(&self, id: &Uuid, asker: Option<&str>) -> Result<BTreeSet<String>> {
        let _lock = self.locks.archive_owner(id.as_str()).await?;
        if let Some(recorded) = self.storage.owners(id).await.map_err(ArtifactError::unavailable)? {
            return Ok(String::from_utf8_lossy(&recorded).lines().map(String::from).collect());
        }
        if self.storage.inherited_size(id).await.map_err(ArtifactError::unavailable)?.is_none() {
            return Ok(BTreeSet::new());
        }
        let owners: BTreeSet<String> = self.referrers(&ArchiveId::Inherited(id.clone()), asker).into_iter().collect();
        if !owners.is_empty() {
            let lines: String = owners.iter().flat_map(|owner| [owner.as_str(), "\n"]).collect();
            self.storage.record_owners(id, lines.into()).await.map_err(ArtifactError::unavailable)?;
        }
        Ok(owners)
    }
}
