//! The archives, with each tenant held to its quota of bytes.

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use http::StatusCode;
use meitner_archives::{Archives, Digest, Storage};
use meitner_resources::quantity::Size;
use meitner_router::HttpError;

use crate::Locks;

pub struct Stock {
    pub(crate) storage: Box<dyn Storage>,
    bytes_per_tenant: u64,
    locks: Locks,
}

impl Stock {
    pub fn new(storage: Box<dyn Storage>, bytes_per_tenant: u64) -> Self {
        Self { storage, bytes_per_tenant, locks: Locks::default() }
    }
}

/// The cause names the operator's buckets and paths, so only the log gets it.
fn unavailable(error: io::Error) -> io::Error {
    tracing::warn!("the archives are unavailable: {error}");
    io::Error::other("the archives are unavailable; the operator's log has the cause")
}

pub fn refusal(error: io::Error) -> HttpError {
    match error.kind() {
        io::ErrorKind::QuotaExceeded => HttpError::new(StatusCode::FORBIDDEN, error),
        _ => HttpError::unavailable(error),
    }
}

#[async_trait]
impl Archives for Stock {
    async fn put(&self, tenant: &str, content: Bytes) -> io::Result<Digest> {
        let _alone = self.locks.archives(tenant).await;
        let (stored, size) = (self.storage.list(Some(tenant)).await.map_err(unavailable)?, content.len() as u64);
        let used: u64 = stored.iter().map(|entry| entry.bytes).sum();
        let is_stored = || stored.iter().any(|entry| entry.bytes == size && entry.digest == Digest::of(&content));
        if used + size > self.bytes_per_tenant && !is_stored() {
            let message = format!(
                "the quota of stored bytes has no room for {size} more ({used} of {} used); \
                 archives that no function uses are freed within minutes",
                Size(self.bytes_per_tenant)
            );
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, message));
        }
        self.storage.put(tenant, content).await.map_err(unavailable)
    }

    async fn get(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Bytes>> {
        self.storage.get(tenant, digest).await.map_err(unavailable)
    }
}
