//! The namespace's stored archives. One that no Package names is pruned soon, so upload just before writing that.

use std::time::Duration;

use http::Method;
use indicatif::HumanBytes;
use meitner_api::archives::StoredArchive;
use meitner_resources::{Archive, Content, Object, Package};

use super::{Connection, Request};
use crate::{Result, fail, output, pack};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(660);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Source,
    Deployment,
}

fn path_of(id: &str) -> Result<String> {
    if id.len() != 64 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        fail!("{id:?} is not an archive's id; `meitner archive list` shows them");
    }
    Ok(format!("/archives/{id}"))
}

impl Connection {
    /// Gives [`pack::archive_of`] the content, and uploads it if a Package cannot hold it.
    pub async fn store(&self, content: Vec<u8>) -> Result<Archive> {
        if content.is_empty() {
            fail!("the code is an empty file");
        }
        let archive = pack::archive_of(&content);
        if archive.url.is_some() {
            self.upload(content).await?;
        }
        Ok(archive)
    }

    /// Shows its progress on a terminal.
    pub async fn upload(&self, content: Vec<u8>) -> Result<StoredArchive> {
        let bytes = content.len() as u64;
        // The Kubernetes client takes a body only as a whole.
        let bar = match self.console_url() {
            Some(_) => output::progress("Uploading", Some(bytes)),
            None => output::progress(format_args!("Uploading {}", HumanBytes(bytes)), None),
        };
        let request = Request::new(Method::POST, "/archives").body("application/octet-stream", content);
        self.api(Request { progress: Some(bar), ..request.within(TRANSFER_TIMEOUT) }).await?.json().await
    }

    pub async fn archives(&self) -> Result<Vec<StoredArchive>> {
        self.api(Request::get("/archives")).await?.json().await
    }

    /// Those of these archives that are to be among the stored ones, and are not.
    pub async fn lost<'a>(&self, archives: impl IntoIterator<Item = &'a Archive>) -> Result<Vec<Archive>> {
        let mut lost: Vec<_> = archives.into_iter().cloned().collect();
        lost.retain(|archive| !archive.stored_parts().is_empty());
        if !lost.is_empty() {
            let stored = self.archives().await?;
            lost.retain(|archive| archive.stored_parts().iter().any(|id| stored.iter().all(|kept| kept.id != *id)));
        }
        Ok(lost)
    }

    pub async fn download(&self, id: &str) -> Result<Vec<u8>> {
        self.fetch(path_of(id)?).await
    }

    pub async fn delete_archive(&self, id: &str) -> Result<()> {
        self.api(Request::new(Method::DELETE, path_of(id)?)).await?;
        Ok(())
    }

    /// What a package holds, wherever that is kept. `None` if it has no such part.
    pub async fn content(&self, package: &Package, part: Part) -> Result<Option<Vec<u8>>> {
        let (content, segment) = match part {
            Part::Source => (package.source(), "source"),
            Part::Deployment => (package.deployment(), "deployment"),
        };
        match content {
            None => Ok(None),
            Some(Content::Literal(bytes)) => Ok(Some(bytes.into())),
            Some(Content::Stored(id)) => self.download(id).await.map(Some),
            Some(Content::Layered(_) | Content::Remote(_)) => {
                self.fetch(format!("/packages/{}/{segment}", package.name())).await.map(Some)
            }
        }
    }

    async fn fetch(&self, path: String) -> Result<Vec<u8>> {
        let _spinner = output::progress("Downloading", None);
        self.api(Request::get(path).within(TRANSFER_TIMEOUT)).await?.bytes().await
    }
}
