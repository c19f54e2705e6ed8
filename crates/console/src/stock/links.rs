//! The archive that a Package names by URL: from the tenant's own, from the storage API's, or from the web.

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use meitner_archives::{Archives, Digest, Sources};
use meitner_resources::ArchiveUrl;
use url::Url;

use super::{ArtifactStore, Origin};

const NOT_THE_TENANTS: &str = "the storage service has no such archive for this namespace; \
    an upload belongs to the first namespace that refers to it";

fn refused(why: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, format!("cannot get the archive at its Package's URL: {why}"))
}

#[async_trait]
impl Sources for ArtifactStore {
    async fn fetch(&self, tenant: &str, link: ArchiveUrl<'_>) -> io::Result<Bytes> {
        let url = Url::parse(link.url).map_err(refused)?;
        let parse =
            |sum: &str| Digest::parse(&sum.to_ascii_lowercase()).ok_or_else(|| refused("its checksum is no SHA-256"));
        let sum = link.sha256.map(parse).transpose()?;
        if let Some(kept) = self.kept(tenant, sum.as_ref()).await? {
            return Ok(kept);
        }
        if let Some(origin) = Origin::of_url(&url)
            && let Some(content) = self.claimed(tenant, &origin).await?
        {
            return verified(content, sum).await;
        } else if Origin::is_the_service(&url) {
            return Err(refused(NOT_THE_TENANTS));
        }

        let (turn, this, tenant) = (self.locks.download(tenant).await, self.clone(), tenant.to_owned());
        // A task, so that a cell which gives up waiting finds it done when it asks again.
        let download = async move {
            let _turn = turn;
            this.download(&tenant, url, sum).await
        };
        tokio::spawn(download).await?
    }
}

impl ArtifactStore {
    async fn kept(&self, tenant: &str, sum: Option<&Digest>) -> io::Result<Option<Bytes>> {
        let Some(sum) = sum else { return Ok(None) };
        self.get(tenant, sum).await
    }

    async fn download(&self, tenant: &str, url: Url, sum: Option<Digest>) -> io::Result<Bytes> {
        if let Some(kept) = self.kept(tenant, sum.as_ref()).await? {
            return Ok(kept);
        }
        let content = verified(self.downloads.get(url).await.map_err(refused)?, sum.clone()).await?;
        if sum.is_some() {
            // Without room for it, it is only downloaded again.
            let _ = self.put(tenant, content.clone()).await;
        }
        Ok(content)
    }
}

async fn verified(content: Bytes, sum: Option<Digest>) -> io::Result<Bytes> {
    let check = move || match sum.map(|sum| (Digest::of(&content), sum)) {
        Some((found, sum)) if found != sum => {
            Err(refused(format!("its SHA-256 is {found}, and the checksum says {sum}")))
        }
        _ => Ok(content),
    };
    tokio::task::spawn_blocking(check).await?
}
