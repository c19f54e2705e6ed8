//! The archive that a Package names by URL: from the tenant's own, from the storage API's, or from the web.

use bytes::Bytes;
use meitner_archives::Digest;
use meitner_resources::ArchiveUrl;
use url::Url;

use crate::archive_id::is_storage_service;
use crate::{ArchiveId, ArtifactStore, Result, UrlError};

impl ArtifactStore {
    pub async fn fetch(&self, tenant: &str, link: ArchiveUrl<'_>) -> Result<Bytes> {
        let url = Url::parse(link.url).map_err(UrlError::Malformed)?;
        let checksum = link.sha256.map(parse_checksum).transpose()?;
        if let Some(cached) = self.cached(tenant, checksum.as_ref()).await? {
            return Ok(cached);
        }
        if let Some(id) = ArchiveId::of_url(&url)
            && let Some(content) = self.get_if_owner(tenant, &id).await?
        {
            return verified(content, checksum).await;
        }
        if is_storage_service(&url) {
            self.copy_for_spec(tenant, link).await?;
            return Ok(self.cached(tenant, checksum.as_ref()).await?.ok_or(UrlError::NotTheTenants)?);
        }

        let lock = self.locks.download(tenant).await;
        let store = self.clone();
        let tenant = tenant.to_owned();
        // A task, so that a cell which gives up waiting finds it done when it asks again.
        let download = tokio::spawn(async move {
            let _lock = lock;
            store.download(&tenant, url, checksum).await
        });
        download.await?
    }

    /// Only a checksum tells that one of the tenant's archives is what a URL names.
    async fn cached(&self, tenant: &str, checksum: Option<&Digest>) -> Result<Option<Bytes>> {
        let Some(checksum) = checksum else { return Ok(None) };
        self.get(tenant, checksum).await
    }

    async fn download(&self, tenant: &str, url: Url, checksum: Option<Digest>) -> Result<Bytes> {
        // The download that had the lock before may have been of the same archive.
        if let Some(cached) = self.cached(tenant, checksum.as_ref()).await? {
            return Ok(cached);
        }
        let content = self.downloads.get(url).await.map_err(UrlError::Download)?;
        let content = verified(content, checksum.clone()).await?;
        if checksum.is_some() {
            // Without room for it, it is only downloaded again.
            let _ = self.put(tenant, content.clone()).await;
        }
        Ok(content)
    }
}

fn parse_checksum(text: &str) -> Result<Digest, UrlError> {
    Digest::parse(&text.to_ascii_lowercase()).ok_or(UrlError::MalformedChecksum)
}

async fn verified(content: Bytes, checksum: Option<Digest>) -> Result<Bytes> {
    let Some(expected) = checksum else { return Ok(content) };
    let hashed = content.clone();
    let found = tokio::task::spawn_blocking(move || Digest::of(&hashed)).await?;
    if found != expected {
        return Err(UrlError::WrongChecksum { found, expected }.into());
    }
    Ok(content)
}
