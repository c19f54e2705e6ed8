//! What pruning needs to know of the archives and to do with them, and what it reports back.

use std::collections::{HashMap, HashSet};
use std::io;

use meitner_archives::{Digest, Entry};
use meitner_resources::Object;

use crate::{ArtifactStore, RemovalError, Upload, total_bytes};

/// A tenant's UID and a digest, as [`Entry::key`] gives them.
pub type ArchiveKey = (String, String);

/// What this process knows beyond what is stored.
#[derive(Default)]
pub struct Notes {
    /// Stored by this process, and not named by anything since.
    never_used: HashSet<ArchiveKey>,
    /// These count against no quota.
    set_aside: HashSet<ArchiveKey>,
    /// The uploads that Packages have referred to. They keep their ids in their tenants' archives until they are pruned.
    uploads: HashMap<Digest, HashSet<String>>,
    totals: Totals,
}

/// What the last pruning kept, with the storage API's uploads since.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub archives: u64,
    pub bytes: u64,
}

impl ArtifactStore {
    /// The archives of all tenants. The error may name buckets and paths, so it is only for the log.
    pub async fn list_all(&self) -> io::Result<Vec<Entry>> {
        self.storage.list(None).await
    }

    /// Deletes an archive that pruning found unused, unless it has been stored again since it was listed.
    pub async fn prune(&self, entry: &Entry) -> Result<(), RemovalError> {
        // Without the lock, another console could store it anew between the check of its age and its deletion.
        let _lock = self.locks.archives(&entry.tenant).await?;
        self.storage.delete(entry).await.map_err(RemovalError::Delete)?;
        self.notes.lock().never_used.remove(&entry.key());
        Ok(())
    }

    /// Moves an archive to the UID under which its tenant was restored, whatever the quota.
    pub async fn move_to(&self, successor: &str, entry: &Entry) -> Result<(), RemovalError> {
        if let Some(content) = self.storage.get(&entry.tenant, &entry.digest).await.map_err(RemovalError::Copy)? {
            self.storage.put(successor, content).await.map_err(RemovalError::Copy)?;
        }
        self.prune(entry).await
    }

    pub(crate) fn note_new(&self, tenant: &str, digest: &Digest) {
        self.notes.lock().never_used.insert((tenant.into(), digest.to_string()));
    }

    /// An object in this namespace names these archives.
    pub fn note_use(&self, namespace: &str, digests: &[String]) {
        let Some(namespace) = self.catalog.namespaces.get("", namespace) else { return };
        let mut notes = self.notes.lock();
        for digest in digests {
            let key = (namespace.uid().to_owned(), digest.clone());
            notes.never_used.remove(&key);
            notes.set_aside.remove(&key);
        }
    }

    /// Whether this process stored it, and has seen nothing name it since.
    pub fn was_never_used(&self, entry: &Entry) -> bool {
        self.notes.lock().never_used.contains(&entry.key())
    }

    /// These are all the archives that are set aside.
    pub fn set_aside(&self, archives: HashSet<ArchiveKey>) {
        self.notes.lock().set_aside = archives;
    }

    pub(crate) fn is_set_aside(&self, entry: &Entry) -> bool {
        self.notes.lock().set_aside.contains(&entry.key())
    }

    pub fn totals(&self) -> Totals {
        self.notes.lock().totals
    }

    /// These are all the archives that there are.
    pub fn recount(&self, kept: &[Entry]) {
        let totals = Totals { archives: kept.len() as u64, bytes: total_bytes(kept) };
        let digests: HashSet<_> = kept.iter().map(|entry| &entry.digest).collect();
        let mut notes = self.notes.lock();
        notes.totals = totals;
        notes.uploads.retain(|digest, _| digests.contains(digest));
    }

    pub(crate) fn note_upload(&self, upload: &Upload) {
        self.notes.lock().uploads.entry(upload.digest.clone()).or_default().insert(upload.holder.clone());
    }

    pub(crate) fn uploads_of(&self, digest: &Digest) -> Vec<Upload> {
        let holders = self.notes.lock().uploads.get(digest).cloned().unwrap_or_default();
        holders.into_iter().map(|holder| Upload { holder, digest: digest.clone() }).collect()
    }

    pub(crate) fn count_upload(&self, bytes: u64) {
        let totals = &mut self.notes.lock().totals;
        totals.archives += 1;
        totals.bytes += bytes;
    }
}
