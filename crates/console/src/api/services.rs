use std::sync::Arc;
use std::time::Duration;

use meitner_artifacts::ArtifactStore;
use meitner_custody::Custody;
use meitner_deploy::Deploys;
use meitner_domains::Domains;
use meitner_identity::Authenticator;
use meitner_ledger::Ledger;
use meitner_locks::Locks;
use meitner_logs::LogStore;
use meitner_membership::Membership;
use meitner_queue::Queue;
use meitner_router::Router;
use meitner_state::State;
use meitner_store::Catalog;
use meitner_usage::UsageStore;
use meitner_volumes::Volumes;
use meitner_wire::Keyring;
use tokio_util::sync::CancellationToken;

use crate::answers::{Budget, CodeSender};
use crate::limits::ApiLimits;
use crate::quota_use::QuotaMeter;

/// What the handlers of the tenants' API call. It has no methods: logic belongs to the job that it is about.
pub struct Services {
    pub authenticator: Arc<Authenticator>,
    pub membership: Arc<Membership>,
    pub limits: ApiLimits,
    /// Signs passes.
    pub keys: Keyring,
    pub catalog: Catalog,
    pub router: Arc<Router>,
    pub locks: Arc<Locks>,
    pub ledger: Arc<Ledger>,
    pub archives: Arc<ArtifactStore>,
    pub deploys: Deploys,
    pub domains: Arc<Domains>,
    pub custody: Arc<Custody>,
    pub queue: Arc<Queue>,
    pub state: Arc<State>,
    pub volumes: Arc<Volumes>,
    pub logs: Arc<LogStore>,
    pub usage: Arc<UsageStore>,
    pub quota_meter: QuotaMeter,
    pub budget: Budget,
    pub code: CodeSender,
    /// Streams of logs would hold up a console that is stopping.
    pub end_of_streams: CancellationToken,
    pub settings: Settings,
}

/// As in [`Config`](crate::Config).
pub struct Settings {
    pub max_archive_bytes: u64,
    pub max_unpacked_bytes: u64,
    pub upload_wait: Duration,
    pub prune_grace: Duration,
}
