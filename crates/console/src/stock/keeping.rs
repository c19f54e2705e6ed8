//! What pruning needs of the stock.

use std::collections::HashSet;
use std::io;

use meitner_archives::Entry;
use meitner_resources::Object;

use super::ArtifactStore;

/// Archives are a tenant's UID and a digest.
#[derive(Default)]
pub struct Notes {
    /// Stored by this process, and not named by anything since.
    pub(super) never_used: HashSet<(String, String)>,
    /// These count against no quota.
    pub(super) set_aside: HashSet<(String, String)>,
}

impl ArtifactStore {
    pub(crate) fn note_use(&self, namespace: &str, digests: &[String]) {
        let Some(namespace) = self.catalog.namespaces.get("", namespace) else { return };
        let mut notes = self.notes.lock();
        for key in digests.iter().map(|digest| (namespace.uid().to_owned(), digest.clone())) {
            notes.never_used.remove(&key);
            notes.set_aside.remove(&key);
        }
    }

    pub(crate) fn was_never_used(&self, entry: &Entry) -> bool {
        self.notes.lock().never_used.contains(&entry.key())
    }

    pub(crate) fn set_aside(&self, archives: HashSet<(String, String)>) {
        self.notes.lock().set_aside = archives;
    }

    pub(crate) async fn delete(&self, entry: &Entry) -> io::Result<()> {
        // Or another console could store it anew between the check of its age and its deletion.
        let _alone = self.locks.archives(&entry.tenant).await?;
        self.storage.delete(entry).await?;
        self.notes.lock().never_used.remove(&entry.key());
        Ok(())
    }

    /// Moves an archive to the tenant that its own was restored as, whatever the quota.
    pub(crate) async fn move_to(&self, heir: &str, entry: &Entry) -> io::Result<()> {
        if let Some(content) = self.storage.get(&entry.tenant, &entry.digest).await? {
            self.storage.put(heir, content).await?;
        }
        self.delete(entry).await
    }

    /// The UIDs that a tenant had before it was restored.
    pub(super) async fn former_uids(&self, tenant: &str) -> io::Result<Vec<String>> {
        self.ledger.former_uids(tenant).await.map_err(|error| super::unavailable(io::Error::other(error)))
    }
}
