//! Finds the archives that a tenant's objects name, and that it cannot have.

use std::collections::HashSet;

use meitner_resources::{Archive, ArchiveUrl, Content};
use url::Url;

use crate::archive_id::is_storage_service;
use crate::{ArchiveId, ArtifactStore, Result};

impl ArtifactStore {
    /// Those among `archives`. What is elsewhere on the web is not asked for.
    pub async fn lost(&self, tenant: &str, archives: Vec<Archive>) -> Result<Vec<Archive>> {
        let listed: HashSet<_> = self.list(tenant).await?.into_iter().map(|entry| entry.digest.to_string()).collect();
        let mut lost = Vec::new();
        for archive in archives {
            let mut is_lost = false;
            for digest in archive.stored_parts() {
                // It may be under a UID that the tenant had before.
                is_lost |= !listed.contains(digest) && !self.has(tenant, digest).await?;
            }
            if let Some(Content::Remote(link)) = archive.content() {
                is_lost = self.is_link_dead(tenant, link).await?;
            }
            if is_lost {
                lost.push(archive);
            }
        }
        Ok(lost)
    }

    async fn is_link_dead(&self, tenant: &str, link: ArchiveUrl<'_>) -> Result<bool> {
        let Some(url) = Url::parse(link.url).ok().filter(is_storage_service) else { return Ok(false) };
        if self.has(tenant, &link.sha256.unwrap_or_default().to_ascii_lowercase()).await? {
            return Ok(false);
        }
        match ArchiveId::of_url(&url) {
            Some(id) => Ok(!self.owns(tenant, &id).await? && !self.copy_for_spec(tenant, link).await?),
            None => Ok(true),
        }
    }
}
