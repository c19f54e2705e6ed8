use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::RwLock;

use crate::{Archives, Digest, Entry, Storage, is_uid};

const INCOMING: &str = ".incoming";

/// Archives as files: `<root>/<tenant>/<digest>`.
pub struct Folder {
    root: Arc<Path>,
    /// Keeps a delete from coming between a put and its answer.
    pruning: RwLock<()>,
}

impl Folder {
    pub fn open(root: PathBuf) -> io::Result<Self> {
        let incoming = root.join(INCOMING);
        // A crash may have left half-written files.
        found(fs::remove_dir_all(&incoming))?;
        fs::create_dir_all(incoming)?;
        Ok(Self { root: root.into(), pruning: RwLock::default() })
    }

    fn path(&self, tenant: &str, digest: &Digest) -> PathBuf {
        self.root.join(tenant).join(digest.as_str())
    }
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn write(root: &Path, tenant: &str, content: &[u8]) -> io::Result<Digest> {
    let (folder, digest) = (root.join(tenant), Digest::of(content));
    let mut file = tempfile::NamedTempFile::new_in(root.join(INCOMING))?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    fs::create_dir_all(&folder)?;
    file.persist(folder.join(digest.as_str()))?;
    File::open(folder)?.sync_all()?;
    File::open(root)?.sync_all()?;
    Ok(digest)
}

fn scan(root: &Path, only: Option<String>) -> io::Result<Vec<Entry>> {
    let tenants = match only {
        Some(tenant) => vec![tenant.into()],
        None => fs::read_dir(root)?.map(|folder| Ok(folder?.file_name())).collect::<io::Result<Vec<_>>>()?,
    };
    let mut entries = Vec::new();
    for tenant in tenants.iter().filter_map(|name| name.to_str()).filter(|name| is_uid(name)) {
        for file in found(fs::read_dir(root.join(tenant)))?.into_iter().flatten() {
            let file = file?;
            if let Some(digest) = file.file_name().to_str().and_then(Digest::parse)
                && let Some(metadata) = found(file.metadata())?
            {
                entries.push(Entry {
                    tenant: tenant.into(),
                    digest,
                    bytes: metadata.len(),
                    stored_at: metadata.modified()?,
                });
            }
        }
    }
    Ok(entries)
}

#[async_trait]
impl Archives for Folder {
    async fn put(&self, tenant: &str, content: Bytes) -> io::Result<Digest> {
        let _writing = self.pruning.read().await;
        let (root, tenant) = (self.root.clone(), tenant.to_owned());
        tokio::task::spawn_blocking(move || write(&root, &tenant, &content)).await?
    }

    async fn get(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Bytes>> {
        Ok(found(tokio::fs::read(self.path(tenant, digest)).await)?.map(Bytes::from))
    }
}

#[async_trait]
impl Storage for Folder {
    async fn list(&self, tenant: Option<&str>) -> io::Result<Vec<Entry>> {
        let (root, tenant) = (self.root.clone(), tenant.map(String::from));
        tokio::task::spawn_blocking(move || scan(&root, tenant)).await?
    }

    async fn delete(&self, entry: &Entry) -> io::Result<()> {
        let _alone = self.pruning.write().await;
        let path = self.path(&entry.tenant, &entry.digest);
        if let Some(metadata) = found(tokio::fs::metadata(&path).await)?
            && metadata.modified()? == entry.stored_at
        {
            tokio::fs::remove_file(&path).await?;
            // Succeeds only for the tenant's last archive.
            let _ = tokio::fs::remove_dir(self.root.join(&entry.tenant)).await;
        }
        Ok(())
    }
}
