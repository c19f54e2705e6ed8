//! What a console answers. Tenants and triggers are named by their UIDs.

use std::time::Duration;

use jiff::Timestamp;
use meitner_archives::{ArchiveError, Digest};
use meitner_ledger::{LedgerError, QueueTrigger, Run, TickClaim};
use meitner_records::Pages;
use meitner_router::{Deploy, QueuedCall};
use meitner_rpc::{WithBytes, method};
use meitner_store::Stamp;
use meitner_wire::Failure;
use meitner_wire::usage::Batch;
use serde::{Deserialize, Serialize};

use crate::traffic::Never;

const LEDGER_TIME: Duration = Duration::from_secs(10);
const ARCHIVE_TIME: Duration = Duration::from_secs(300);

method! {
    pub PutArchive {
        name: "archives/put",
        request: WithBytes<NewArchive>,
        response: HexDigest,
        error: ArchiveError,
        time_limit: ARCHIVE_TIME,
    }
}

/// A [`Digest`] that is checked when it arrives, because it becomes a file's name.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HexDigest(pub Digest);

impl TryFrom<String> for HexDigest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Digest::parse(&text).map(Self).ok_or("the digest is malformed")
    }
}

impl From<HexDigest> for String {
    fn from(digest: HexDigest) -> Self {
        digest.0.to_string()
    }
}

#[derive(Serialize, Deserialize)]
pub struct NewArchive {
    pub tenant: String,
}

method! {
    pub GetArchive {
        name: "archives/get",
        request: StoredArchive,
        response: WithBytes<Presence>,
        error: ArchiveError,
        time_limit: ARCHIVE_TIME,
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredArchive {
    pub tenant: String,
    pub digest: HexDigest,
}

#[derive(Serialize, Deserialize)]
pub enum Presence {
    Found,
    Missing,
}

method! {
    /// Gets what a Package names by URL.
    pub FetchArchive {
        name: "archives/fetch",
        request: LinkedArchive,
        response: WithBytes,
        error: ArchiveError,
        time_limit: ARCHIVE_TIME,
    }
}

method! {
    pub PullImage {
        name: "archives/pull",
        request: WantedImage,
        response: HexDigest,
        error: ArchiveError,
        time_limit: ARCHIVE_TIME,
    }
}

#[derive(Serialize, Deserialize)]
pub struct WantedImage {
    pub tenant: String,
    pub namespace: String,
    pub image: meitner_resources::OciArchive,
}

method! {
    pub FindLost {
        name: "archives/lost",
        request: NamedArchives,
        response: Vec<meitner_resources::Archive>,
        error: ArchiveError,
        time_limit: ARCHIVE_TIME,
    }
}

#[derive(Serialize, Deserialize)]
pub struct NamedArchives {
    pub tenant: String,
    pub archives: Vec<meitner_resources::Archive>,
}

#[derive(Serialize, Deserialize)]
pub struct LinkedArchive {
    pub tenant: String,
    pub url: String,
    pub sha256: Option<String>,
}

method! {
    /// Says whether the tick is the claimant's to fire.
    pub ClaimTick {
        name: "runs/claim",
        request: TickClaim,
        response: bool,
        error: LedgerFailure,
        time_limit: LEDGER_TIME,
    }
}

method! {
    pub FinishRun {
        name: "runs/finish",
        request: FinishedRun,
        response: (),
        error: LedgerFailure,
        time_limit: LEDGER_TIME,
    }
}

#[derive(Serialize, Deserialize)]
pub struct FinishedRun {
    pub trigger: String,
    pub run: Run,
}

method! {
    pub ListRuns {
        name: "runs/list",
        request: LatestRuns,
        response: Vec<Run>,
        error: LedgerFailure,
        time_limit: LEDGER_TIME,
    }
}

#[derive(Serialize, Deserialize)]
pub struct LatestRuns {
    pub trigger: String,
    pub limit: usize,
}

method! {
    pub RewindRuns {
        name: "runs/rewind",
        request: Rewind,
        response: (),
        error: LedgerFailure,
        time_limit: LEDGER_TIME,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Rewind {
    pub trigger: String,
    pub now: Timestamp,
}

method! {
    /// Gives the UID that a Kafka trigger had before its tenant was first restored.
    pub FirstUid {
        name: "triggers/first-uid",
        request: QueueTrigger,
        response: String,
        error: LedgerFailure,
        time_limit: LEDGER_TIME,
    }
}

method! {
    /// Gives the id of the call.
    pub EnqueueCall {
        name: "calls/enqueue",
        request: QueuedCall,
        response: String,
        error: Failure,
        time_limit: LEDGER_TIME,
    }
}

method! {
    pub RegisterDeploy {
        name: "deploys/register",
        request: Deploy,
        response: (),
        error: Failure,
        time_limit: LEDGER_TIME,
    }
}

method! {
    pub StoreLines {
        name: "records/lines",
        request: LineBatch,
        response: (),
        error: LedgerFailure,
        time_limit: LEDGER_TIME,
    }
}

#[derive(Serialize, Deserialize)]
pub struct LineBatch {
    pub sender: String,
    pub number: u64,
    pub pages: Pages,
}

method! {
    pub StoreUsage {
        name: "records/usage",
        request: Batch,
        response: (),
        error: LedgerFailure,
        time_limit: LEDGER_TIME,
    }
}

method! {
    /// Answers when the console would serve a request as one that comes after these changes. Whoever made them is
    /// waiting, so the limit is short.
    pub CatchUp {
        name: "catalog/catch-up",
        request: Vec<Stamp>,
        response: (),
        error: Never,
        time_limit: Duration::from_secs(3),
    }
}

/// A [`LedgerError`] with its cause as text, so that it can travel.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum LedgerFailure {
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Malformed(String),
}

impl From<LedgerError> for LedgerFailure {
    fn from(error: LedgerError) -> Self {
        match error {
            LedgerError::Unavailable(cause) => Self::Unavailable(cause.to_string()),
            LedgerError::Unusable(cause) => Self::Unusable(cause.to_string()),
            LedgerError::Malformed(cause) => Self::Malformed(cause.to_string()),
        }
    }
}

impl From<LedgerFailure> for LedgerError {
    fn from(failure: LedgerFailure) -> Self {
        match failure {
            LedgerFailure::Unavailable(cause) => Self::Unavailable(cause.into()),
            LedgerFailure::Unusable(cause) => Self::Unusable(cause.into()),
            LedgerFailure::Malformed(cause) => Self::Malformed(cause.into()),
        }
    }
}
