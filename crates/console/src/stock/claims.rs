//! Whose the archives of the storage API are. Fission's clients do not say, so it is whoever refers to one first.
//!
//! An upload moves into that tenant's archives. What Fission left stays where it is, with a record of its heirs.

use std::collections::BTreeSet;
use std::io;

use bytes::Bytes;
use meitner_archives::{Archives, Entry, Uuid};
use meitner_resources::quantity::Size;
use meitner_resources::{Object, Package};
use tokio::sync::mpsc;

use super::{ArtifactStore, Origin, Upload, unavailable};

fn origins(package: &Package) -> impl Iterator<Item = Origin> {
    package.archives().filter_map(|archive| Origin::of_url(&archive.url.as_ref()?.parse().ok()?))
}

impl ArtifactStore {
    /// Settles each claim as soon as it is made. One that fails is tried again when the archive is needed.
    pub(crate) fn follow_packages(&self) {
        let (claims, mut made) = mpsc::unbounded_channel();
        let note = move |package: &Package| origins(package).for_each(|origin| drop(claims.send(origin)));
        let later = note.clone();
        self.catalog.packages.listen(move |change| change.new.into_iter().for_each(&later));
        self.catalog.packages.all().iter().for_each(|package| note(package));
        let this = self.clone();
        tokio::spawn(async move {
            while let Some(origin) = made.recv().await {
                let _ = match &origin {
                    Origin::Upload(upload) => this.hand_over(upload, None).await,
                    Origin::Inherited(id) => this.heirs(id, None).await.map(drop),
                };
            }
        });
    }

    /// `None` if it is gone or someone else's, which a tenant must not be able to tell apart.
    pub(crate) async fn claimed(&self, tenant: &str, origin: &Origin) -> io::Result<Option<Bytes>> {
        match origin {
            Origin::Upload(upload) => {
                // The error may be about another tenant's quota.
                if let Err(error) = self.hand_over(upload, Some(tenant)).await
                    && self.referrers(origin, Some(tenant)).first().is_some_and(|first| first == tenant)
                {
                    return Err(error);
                }
                self.get(tenant, &upload.digest).await
            }
            Origin::Inherited(id) => {
                let heirs = self.heirs(id, Some(tenant)).await?;
                let is_heir = |uid: &str| heirs.lines().any(|heir| heir == uid);
                match is_heir(tenant) || self.former_uids(tenant).await?.iter().any(|uid| is_heir(uid)) {
                    true => self.inherited(id).await,
                    false => Ok(None),
                }
            }
        }
    }

    pub(crate) async fn inherited(&self, id: &Uuid) -> io::Result<Option<Bytes>> {
        let limit = self.limits.max_inherited_bytes;
        if self.storage.inherited_size(id).await.map_err(unavailable)?.is_some_and(|size| size > limit) {
            let message = format!("the archive that Fission left is over the limit of {}", Size(limit));
            return Err(io::Error::new(io::ErrorKind::NotFound, message));
        }
        self.storage.inherited(id).await.map_err(unavailable)
    }

    /// Keeps an upload until a Package refers to it.
    pub(crate) async fn hold(&self, content: Bytes) -> io::Result<Upload> {
        let _alone = self.locks.archives("").await?;
        let (limit, size) = (self.limits.quota.stored_bytes, content.len() as u64);
        let held: u64 = self.held().await?.iter().map(|entry| entry.bytes).sum();
        if held + size > limit {
            let message = format!("uploads that no Package refers to may take {} together", Size(limit));
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, message));
        }
        let holder = Upload::new_holder()?;
        let digest = self.storage.put(&holder, content).await.map_err(unavailable)?;
        self.totals.add(size);
        Ok(Upload { holder, digest })
    }

    /// The uploads that belong to no tenant yet.
    pub(crate) async fn held(&self) -> io::Result<Vec<Entry>> {
        let all = self.storage.list(None).await.map_err(unavailable)?;
        Ok(all.into_iter().filter(|entry| Upload::of(entry).is_some()).collect())
    }

    /// Deletes an upload, and says whether it was still held.
    pub(crate) async fn release(&self, upload: &Upload) -> io::Result<bool> {
        let entries = self.storage.list(Some(&upload.holder)).await.map_err(unavailable)?;
        let Some(entry) = entries.iter().find(|entry| entry.digest == upload.digest) else { return Ok(false) };
        self.storage.delete(entry).await.map(|()| true).map_err(unavailable)
    }

    /// The ids that Packages refer to.
    pub(crate) fn referred(&self) -> BTreeSet<String> {
        let packages = self.catalog.packages.all();
        packages.iter().flat_map(|package| origins(package)).map(|origin| origin.to_string()).collect()
    }

    /// UIDs of namespaces, in the order in which their Packages were written. The asker's may not be in the catalog yet.
    fn referrers(&self, origin: &Origin, asker: Option<&str>) -> Vec<String> {
        let mut packages = self.catalog.packages.all();
        packages.retain(|package| {
            package.archives().flat_map(|archive| &archive.url).any(|url| url.contains(origin.key()))
                && origins(package).any(|own| own == *origin)
        });
        packages.sort_by_key(|package| package.version().parse::<u64>().ok());
        let namespaces = packages.iter().filter_map(|package| self.catalog.namespaces.get("", package.namespace()));
        namespaces.map(|namespace| namespace.uid().to_owned()).chain(asker.map(Into::into)).collect()
    }

    async fn hand_over(&self, upload: &Upload, asker: Option<&str>) -> io::Result<()> {
        let _alone = self.locks.claim(&upload.holder).await?;
        if let Some(content) = self.get(&upload.holder, &upload.digest).await?
            && let Some(first) = self.referrers(&Origin::Upload(upload.clone()), asker).first()
        {
            self.put(first, content).await?;
            self.release(upload).await?;
        }
        Ok(())
    }

    /// All that refer to it when it is first seen, because Fission's CLI lets namespaces share an archive.
    async fn heirs(&self, id: &Uuid, asker: Option<&str>) -> io::Result<String> {
        let _alone = self.locks.claim(id.as_str()).await?;
        if let Some(recorded) = self.storage.heirs(id).await.map_err(unavailable)? {
            return Ok(String::from_utf8_lossy(&recorded).into());
        } else if self.storage.inherited_size(id).await.map_err(unavailable)?.is_none() {
            return Ok(String::new());
        }
        let heirs = BTreeSet::from_iter(self.referrers(&Origin::Inherited(id.clone()), asker));
        let heirs: String = heirs.into_iter().map(|heir| heir + "\n").collect();
        if !heirs.is_empty() {
            self.storage.record_heirs(id, heirs.clone().into()).await.map_err(unavailable)?;
        }
        Ok(heirs)
    }
}
