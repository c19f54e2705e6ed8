//! The quota of stored bytes.

use std::collections::HashSet;

use meitner_archives::{Digest, Entry};
use meitner_resources::Object;

use crate::{ArtifactError, ArtifactStore, Result};

/// In bytes.
pub struct StorageUse {
    pub used: u64,
    pub limit: u64,
}

pub fn total_bytes(archives: &[Entry]) -> u64 {
    archives.iter().map(|entry| entry.bytes).sum()
}

impl ArtifactStore {
    /// How much of its quota a tenant's `archives` use. What is set aside is free, and so is its
    /// [history](Self::retain_history) up to as much again as the quota.
    pub fn storage_use(&self, tenant: &str, mut archives: Vec<Entry>) -> StorageUse {
        archives.retain(|entry| !self.is_set_aside(entry));
        let all = total_bytes(&archives);
        let namespace = self.catalog.namespaces.all().into_iter().find(|namespace| namespace.uid() == tenant);
        let Some(namespace) = namespace else {
            return StorageUse { used: all, limit: self.limits.quota.stored_bytes };
        };
        let limit = self.limits.quota.for_tenant(&namespace).stored_bytes;
        self.retain_history(namespace.name(), &mut archives);
        let free = total_bytes(&archives).min(limit);
        StorageUse { used: all - free, limit }
    }

    /// Leaves a tenant's history: those of its archives that versions name, and no Package does.
    pub fn retain_history(&self, namespace: &str, archives: &mut Vec<Entry>) {
        let versions = self.catalog.versions.list(namespace);
        let mut history: HashSet<String> = versions.iter().flat_map(|version| version.stored_archives()).collect();
        for package in self.catalog.packages.list(namespace) {
            for digest in package.spec.stored_archives() {
                history.remove(&digest);
            }
        }
        archives.retain(|entry| history.contains(entry.digest.as_str()));
    }

    /// What is `stored` already can always be stored again, since that takes no more room.
    pub(crate) fn check_room(&self, tenant: &str, stored: &[Entry], content: &[u8]) -> Result<()> {
        let size = content.len() as u64;
        let StorageUse { used, limit } = self.storage_use(tenant, stored.to_vec());
        let is_stored = || stored.iter().any(|entry| entry.bytes == size && entry.digest == Digest::of(content));
        if used + size > limit && !is_stored() {
            return Err(ArtifactError::OverQuota { size, used, limit });
        }
        Ok(())
    }
}
