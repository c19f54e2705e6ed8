use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::RwLock;

use crate::{Archives, Digest, Entry};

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

fn scan(root: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for folder in fs::read_dir(root)? {
        let folder = folder?;
        let (Ok(tenant), true) = (folder.file_name().into_string(), folder.file_type()?.is_dir()) else { continue };
        for file in fs::read_dir(folder.path())? {
            let file = file?;
            if let Some(digest) = file.file_name().to_str().and_then(Digest::parse) {
                entries.push(Entry { tenant: tenant.clone(), digest, stored_at: file.metadata()?.modified()? });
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

    async fn list(&self) -> io::Result<Vec<Entry>> {
        let root = self.root.clone();
        tokio::task::spawn_blocking(move || scan(&root)).await?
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

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[tokio::test]
    async fn tenants_do_not_share_archives() {
        let root = tempfile::tempdir().unwrap();
        let archives = Folder::open(root.path().into()).unwrap();
        let digest = archives.put("a", "code".into()).await.unwrap();
        assert_eq!(archives.get("a", &digest).await.unwrap(), Some("code".into()));
        assert_eq!(archives.get("b", &digest).await.unwrap(), None);
    }

    #[tokio::test]
    async fn deleting_spares_strangers_files_and_what_was_stored_again() {
        let root = tempfile::tempdir().unwrap();
        let archives = Folder::open(root.path().into()).unwrap();
        let digest = archives.put("a", "code".into()).await.unwrap();
        fs::write(root.path().join("a/notes.txt"), "mine").unwrap();

        let [entry] = archives.list().await.unwrap().try_into().unwrap();
        archives.delete(&Entry { stored_at: SystemTime::UNIX_EPOCH, ..entry.clone() }).await.unwrap();
        assert!(archives.get("a", &digest).await.unwrap().is_some());
        archives.delete(&entry).await.unwrap();
        assert!(archives.get("a", &digest).await.unwrap().is_none());
        assert!(root.path().join("a/notes.txt").exists());
    }
}
