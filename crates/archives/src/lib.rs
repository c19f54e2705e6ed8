//! Code that is too large for a Package, kept by its SHA-256. Each tenant has archives of its own, so a digest says
//! nothing about what other tenants have.
//!
//! It must not know what is in an archive, what a tenant may store, or when an archive is due to be deleted.

mod error;
mod folder;
mod s3;
mod stored_file;
mod whereabouts;

use std::time::SystemTime;
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
pub use error::ArchiveError;
pub use folder::Folder;
use futures::stream::BoxStream;
use meitner_resources::{Archive, ArchiveUrl, OciArchive};
pub use s3::{Bucket, BucketSettings};
use sha2::{Digest as _, Sha256};
pub use stored_file::StoredFile;

/// What every role can do with archives. `tenant` is the UID of a namespace.
#[async_trait]
pub trait Archives: Send + Sync + 'static {
    /// Durable when it returns. Storing what is there already renews its age.
    async fn put(&self, tenant: &str, content: Bytes) -> io::Result<Digest>;

    async fn get(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Bytes>>;
}

/// Also what Packages name by URL.
#[async_trait]
pub trait Sources: Archives {
    /// `NotFound` means that the tenant cannot have it, and says why. Other errors may pass.
    async fn fetch(&self, tenant: &str, link: ArchiveUrl<'_>) -> io::Result<Bytes>;

    /// Stores the files of an image as a zip. Its errors are as those of [`Self::fetch`].
    async fn pull(&self, tenant: &str, namespace: &str, image: &OciArchive) -> io::Result<Digest>;

    /// Those among `archives` that the platform should have for the tenant, and has not.
    async fn lost(&self, tenant: &str, archives: Vec<Archive>) -> io::Result<Vec<Archive>>;
}

/// The seam: where archives are kept. The console alone opens it.
#[async_trait]
pub trait Storage: Archives {
    /// One tenant's archives, or all. Only what the platform itself wrote.
    async fn list(&self, tenant: Option<&str>) -> io::Result<Vec<Entry>>;

    /// An archive that is read only as fast as it is taken.
    async fn stream(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Streamed>>;

    /// Deletes an archive, unless it has been stored again since it was listed.
    async fn delete(&self, entry: &Entry) -> io::Result<()>;

    /// The size of an archive that Fission left in the same volume or bucket. Those are never changed or deleted.
    async fn inherited_size(&self, id: &Uuid) -> io::Result<Option<u64>>;

    async fn inherited(&self, id: &Uuid) -> io::Result<Option<Bytes>>;

    /// Puts such an archive back from a backup.
    async fn restore_inherited(&self, id: &Uuid, content: Bytes) -> io::Result<()>;

    /// The tenants that such an archive belongs to, one to a line, once that has been recorded.
    async fn owners(&self, id: &Uuid) -> io::Result<Option<Bytes>>;

    async fn record_owners(&self, id: &Uuid, tenants: Bytes) -> io::Result<()>;

    /// The id of the installation that these archives belong to, once that has been recorded.
    async fn installation(&self) -> io::Result<Option<String>>;

    async fn join_installation(&self, id: &str) -> io::Result<()>;
}

fn id_in(content: Bytes) -> Option<String> {
    Some(String::from_utf8_lossy(&content).trim().to_owned()).filter(|id| !id.is_empty())
}

pub struct Streamed {
    pub bytes: u64,
    pub pieces: BoxStream<'static, io::Result<Bytes>>,
}

/// These two are beside the tenants' folders.
const INSTALLATION: &str = "installation";
const OWNERS: &str = "heirs";

/// A UUID, and so a safe file name.
#[derive(Clone, Debug, PartialEq)]
pub struct Uuid(String);

impl Uuid {
    pub fn parse(text: &str) -> Option<Self> {
        is_uid(text).then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub tenant: String,
    pub digest: Digest,
    pub bytes: u64,
    pub stored_at: SystemTime,
}

impl Entry {
    /// Its tenant and its digest.
    pub fn key(&self) -> (String, String) {
        (self.tenant.clone(), self.digest.to_string())
    }
}

/// Whether a folder's name could be a tenant's UID. Others are not the platform's.
fn is_uid(name: &str) -> bool {
    name.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && name.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// A SHA-256 in lower-case hex, and so a safe file name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(String);

impl Digest {
    pub fn of(content: &[u8]) -> Self {
        Self(hex::encode(Sha256::digest(content)))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_digest = text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_digest.then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
