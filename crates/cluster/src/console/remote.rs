use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use meitner_archives::{ArchiveError, Archives, Digest, Sources};
use meitner_kubernetes::ports;
use meitner_ledger::{LedgerError, QueueTrigger, Run, Runs, TickClaim};
use meitner_records::{Pages, Sink};
use meitner_resources::{Archive, ArchiveUrl, OciArchive};
use meitner_router::{Deploy, QueuedCall, Registrar};
use meitner_rpc::{CallError, Client, Method, TransportError, WithBytes};
use meitner_wire::logs::BatchId;
use meitner_wire::usage::Batch;
use meitner_wire::{Failure, FailureKind, Keyring};

use super::methods::*;

/// Stands in for the archives, the ledger and the queue, in a process that has no console.
pub struct RemoteConsole(Client);

#[derive(Debug, thiserror::Error)]
#[error("cannot reach the console: {0}")]
struct Unreachable(TransportError);

impl RemoteConsole {
    /// `host` leads to any one of the consoles.
    pub fn new(host: &str, keys: &Keyring) -> Self {
        Self(Client::new(format_args!("{host}:{}", ports::PEERS), keys))
    }

    /// The inner result is the console's answer.
    async fn call<M: Method>(
        &self,
        method: M,
        request: &M::Request,
    ) -> Result<Result<M::Response, M::Error>, Unreachable> {
        match self.0.call(method, request).await {
            Ok(response) => Ok(Ok(response)),
            Err(CallError::Refused(error)) => Ok(Err(error)),
            Err(CallError::Transport(error)) => Err(Unreachable(error)),
        }
    }

    async fn call_archives<M>(&self, method: M, request: &M::Request) -> io::Result<M::Response>
    where
        M: Method<Error = ArchiveError>,
    {
        let answer = self.call(method, request).await.map_err(io::Error::other)?;
        answer.map_err(|error| match error {
            ArchiveError::NotFound(_) => io::Error::new(io::ErrorKind::NotFound, error),
            ArchiveError::QuotaExceeded(_) => io::Error::new(io::ErrorKind::QuotaExceeded, error),
            ArchiveError::Unavailable(_) => io::Error::other(error),
        })
    }

    async fn call_ledger<M>(&self, method: M, request: &M::Request) -> Result<M::Response, LedgerError>
    where
        M: Method<Error = LedgerFailure>,
    {
        Ok(self.call(method, request).await.map_err(LedgerError::unavailable)??)
    }
}

#[async_trait]
impl Archives for RemoteConsole {
    async fn put(&self, tenant: &str, content: Bytes) -> io::Result<Digest> {
        let request = WithBytes { fields: NewArchive { tenant: tenant.into() }, bytes: content };
        Ok(self.call_archives(PutArchive, &request).await?.0)
    }

    async fn get(&self, tenant: &str, digest: &Digest) -> io::Result<Option<Bytes>> {
        let request = StoredArchive { tenant: tenant.into(), digest: HexDigest(digest.clone()) };
        let answer = self.call_archives(GetArchive, &request).await?;
        match answer.fields {
            Presence::Found => Ok(Some(answer.bytes)),
            Presence::Missing => Ok(None),
        }
    }
}

#[async_trait]
impl Sources for RemoteConsole {
    async fn fetch(&self, tenant: &str, link: ArchiveUrl<'_>) -> io::Result<Bytes> {
        let request =
            LinkedArchive { tenant: tenant.into(), url: link.url.into(), sha256: link.sha256.map(Into::into) };
        Ok(self.call_archives(FetchArchive, &request).await?.bytes)
    }

    async fn pull(&self, tenant: &str, namespace: &str, image: &OciArchive) -> io::Result<Digest> {
        let request = WantedImage { tenant: tenant.into(), namespace: namespace.into(), image: image.clone() };
        Ok(self.call_archives(PullImage, &request).await?.0)
    }

    async fn lost(&self, tenant: &str, archives: Vec<Archive>) -> io::Result<Vec<Archive>> {
        self.call_archives(FindLost, &NamedArchives { tenant: tenant.into(), archives }).await
    }
}

#[async_trait]
impl Runs for RemoteConsole {
    async fn claim(&self, claim: TickClaim) -> Result<bool, LedgerError> {
        self.call_ledger(ClaimTick, &claim).await
    }

    async fn finish(&self, trigger: String, run: Run) -> Result<(), LedgerError> {
        self.call_ledger(FinishRun, &FinishedRun { trigger, run }).await
    }

    async fn runs(&self, trigger: String, limit: usize) -> Result<Vec<Run>, LedgerError> {
        self.call_ledger(ListRuns, &LatestRuns { trigger, limit }).await
    }

    async fn rewind(&self, trigger: String, now: Timestamp) -> Result<(), LedgerError> {
        self.call_ledger(RewindRuns, &Rewind { trigger, now }).await
    }

    async fn first_uid(&self, trigger: QueueTrigger) -> Result<String, LedgerError> {
        self.call_ledger(FirstUid, &trigger).await
    }
}

#[async_trait]
impl Registrar for RemoteConsole {
    async fn enqueue(&self, call: QueuedCall) -> Result<String, Failure> {
        self.call(EnqueueCall, &call).await.map_err(|error| {
            // The caller may be anyone, so only the log gets the cause.
            tracing::warn!("cannot queue a call: {error}");
            FailureKind::Unavailable
                .because("the queue is unavailable; try again, with the same X-Fission-Dedup-Key if any")
        })?
    }

    async fn register(&self, deploy: Deploy) -> Result<(), Failure> {
        self.call(RegisterDeploy, &deploy).await.map_err(|error| FailureKind::Unavailable.because(error))?
    }
}

#[async_trait]
impl Sink for RemoteConsole {
    async fn store_lines(&self, pages: &Pages, batch: &BatchId) -> io::Result<()> {
        let request = LineBatch { sender: batch.sender.clone(), number: batch.number, pages: pages.clone() };
        self.call_ledger(StoreLines, &request).await.map_err(io::Error::other)
    }

    async fn store_usage(&self, batch: &Batch) -> io::Result<()> {
        self.call_ledger(StoreUsage, batch).await.map_err(io::Error::other)
    }
}
