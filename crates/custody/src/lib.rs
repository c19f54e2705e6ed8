//! Whose data is whose. [`Custody`] keeps the ledger's account of that: it enters each tenant, function and trigger,
//! gives a restored one its data back, and records deletions. Pruning goes by that account, and never by absence alone.
//! Whatever is missed here, in an outage or a flood, errs towards keeping: pruning sets it aside, or makes up for it.
//!
//! Two more things guard the data: the check that the parts of an [`installation`] belong together, and a [`Clock`]
//! that does not believe a jump at once.
//!
//! This crate must not know how a request is served or routed, how a function is deployed, or how long data is kept.

mod backlog;
mod clock;
mod deletions;
pub mod installation;
mod objects;
mod restore;
mod superseded;
mod tenants;
mod watches;

use std::collections::HashMap;
use std::sync::Arc;

use backlog::Backlog;
pub use clock::Clock;
use meitner_artifacts::{ArtifactError, ArtifactStore};
use meitner_cells::VolumeFolders;
use meitner_ledger::{Ledger, LedgerError};
use meitner_locks::{LockError, Locks};
use meitner_resources::{MessageQueueTrigger, TimeTrigger};
use meitner_store::{Cache, Catalog, StoreError, WatchError};
use meitner_tenancy::Tenant;
pub use objects::TrackedObject;
use parking_lot::Mutex;
pub use superseded::superseded;
pub use tenants::is_present;

#[derive(Debug, thiserror::Error)]
pub enum CustodyError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Archives(#[from] ArtifactError),
    #[error("cannot use the folder of volumes: {0}")]
    Volumes(std::io::Error),
}

type Result<T, E = CustodyError> = std::result::Result<T, E>;

/// Gives the tenant that this process serves in a namespace, if it serves one.
pub type TenantLookup = Box<dyn Fn(&str) -> Option<Arc<Tenant>> + Send + Sync>;

pub struct Custody {
    catalog: Catalog,
    /// The catalog lacks these two kinds, which have records too.
    schedules: Arc<Cache<TimeTrigger>>,
    queue_triggers: Arc<Cache<MessageQueueTrigger>>,
    ledger: Arc<Ledger>,
    archives: Arc<ArtifactStore>,
    volumes: Option<Arc<dyn VolumeFolders>>,
    locks: Arc<Locks>,
    clock: Arc<Clock>,
    served_tenant: TenantLookup,
    /// By namespace: what the ledger is known to have, so that it need not be asked again.
    entered: Mutex<HashMap<String, tenants::Entered>>,
    backlog: Backlog,
}

impl Custody {
    /// Nothing is recorded before [`Self::start`].
    pub fn new(
        catalog: Catalog,
        ledger: Arc<Ledger>,
        archives: Arc<ArtifactStore>,
        volumes: Option<Arc<dyn VolumeFolders>>,
        locks: Arc<Locks>,
        clock: Arc<Clock>,
        served_tenant: TenantLookup,
    ) -> Arc<Self> {
        Arc::new(Self {
            schedules: catalog.store.cache_reported(),
            queue_triggers: catalog.store.cache_reported(),
            catalog,
            ledger,
            archives,
            volumes,
            locks,
            clock,
            served_tenant,
            entered: Mutex::default(),
            backlog: Backlog::default(),
        })
    }

    pub fn queue_triggers(&self) -> &Arc<Cache<MessageQueueTrigger>> {
        &self.queue_triggers
    }

    /// Waits, for a few seconds at most, until the deletions that the catalog has seen are on record.
    pub async fn flush(&self) {
        self.backlog.flush().await;
    }

    /// Waits until all kinds have been listed, unless a watch is broken. Then what its cache lacks may exist all the same.
    pub async fn live(&self) -> Result<(), WatchError> {
        self.catalog.live().await?;
        self.schedules.live().await?;
        self.queue_triggers.live().await
    }
}
