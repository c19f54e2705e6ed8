use std::fmt::Display;
use std::io;

use meitner_archives::Digest;
use meitner_locks::LockError;
use meitner_resources::quantity::Size;
use tokio::task::JoinError;

use crate::{DownloadError, PullError};

/// Every message is fit to be shown to a tenant.
#[derive(Debug, thiserror::Error)]
pub enum ArtifactError {
    #[error(
        "the quota of stored bytes has no room for {size} more ({used} of {} used); \
         archives that no function uses are freed within minutes",
        Size(*.limit)
    )]
    OverQuota { size: u64, used: u64, limit: u64 },
    #[error("uploads that no Package refers to may take {} together", Size(*.limit))]
    UploadsOverQuota { limit: u64 },
    #[error("the archive that Fission left is over the limit of {}", Size(*.limit))]
    InheritedTooLarge { limit: u64 },
    #[error("cannot get the archive at its Package's URL: {0}")]
    Url(UrlError),
    #[error("cannot pull its image: {0}")]
    Pull(#[from] PullError),
    /// Made by [`Self::unavailable`].
    #[error("the archives are unavailable; the operator's log has the cause")]
    Unavailable,
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error("cannot make an id for the upload: {0}")]
    NoRandomness(getrandom::Error),
    #[error(transparent)]
    Interrupted(#[from] JoinError),
}

impl ArtifactError {
    /// The cause names the operator's buckets and paths, so only the log gets it.
    pub fn unavailable(cause: impl Display) -> Self {
        tracing::warn!("the archives are unavailable: {cause}");
        Self::Unavailable
    }
}

impl From<UrlError> for ArtifactError {
    fn from(error: UrlError) -> Self {
        Self::Url(error)
    }
}

/// The callers of [`Sources`](meitner_archives::Sources) tell by the kind whether another attempt may succeed.
impl From<ArtifactError> for io::Error {
    fn from(error: ArtifactError) -> Self {
        use ArtifactError::*;
        let kind = match error {
            OverQuota { .. } | UploadsOverQuota { .. } => io::ErrorKind::QuotaExceeded,
            InheritedTooLarge { .. } | Url(_) | Pull(_) => io::ErrorKind::NotFound,
            Unavailable | Lock(_) | NoRandomness(_) | Interrupted(_) => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// Why a tenant cannot have what a Package's URL names. None tells the URL, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error(transparent)]
    Malformed(url::ParseError),
    #[error("its checksum is no SHA-256")]
    MalformedChecksum,
    #[error(
        "the storage service has no such archive for this namespace; \
         an upload belongs to the first namespace that refers to it"
    )]
    NotTheTenants,
    #[error(transparent)]
    Download(DownloadError),
    #[error("its SHA-256 is {found}, and the checksum says {expected}")]
    WrongChecksum { found: Digest, expected: Digest },
}

/// Why pruning could not delete or move an archive. It may name buckets and paths, so it is only for the log.
#[derive(Debug, thiserror::Error)]
pub enum RemovalError {
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error("cannot copy an archive: {0}")]
    Copy(io::Error),
    #[error("cannot delete an archive: {0}")]
    Delete(io::Error),
}
