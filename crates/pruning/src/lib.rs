//! Pruning. Data goes when its deletion is on record, or when its time is up. What is only unaccounted for is *set
//! aside*: it stays for a week, and is in use again as soon as its objects are back.
//!
//! Each pass decides by the caches, which may be behind, and asks the store itself before it deletes.
//!
//! This crate must not know how a request is served, or how long logs and usage are kept.

mod archives;
mod error;
mod objects;
mod packages;
mod report;
mod set_aside;
mod tenants;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use error::{PruneError, Result};
use jiff::Timestamp;
use meitner_archives::Entry;
use meitner_artifacts::ArtifactStore;
use meitner_custody::installation::{Installation, Verified};
use meitner_custody::{Clock, Custody, is_present};
use meitner_ledger::{Ledger, LedgerError};
use meitner_locks::Locks;
use meitner_resources::{Namespace, Object};
use meitner_store::Catalog;
pub use report::unaccounted;
use set_aside::SetAsideList;

const BETWEEN_LEDGER_CHECKS: Duration = Duration::from_secs(24 * 3600);

/// The namespaces that have a claim to data, by UID.
type Namespaces = HashMap<String, Arc<Namespace>>;

/// What other jobs keep by rules of their own. Pruning only says when to apply those.
#[async_trait]
pub trait Retention: Send + Sync {
    /// Deletes functions' old versions. `archives` are all that are stored.
    async fn trim_versions(&self, archives: &[Entry]);

    /// Deletes the logs, usage and finished calls that are too old at `now`.
    async fn expire_records(&self, now: Timestamp) -> Result<(), LedgerError>;
}

pub struct Pruner {
    pub catalog: Catalog,
    pub ledger: Arc<Ledger>,
    pub archives: Arc<ArtifactStore>,
    pub locks: Arc<Locks>,
    pub custody: Arc<Custody>,
    pub installation: Arc<Installation>,
    pub retention: Arc<dyn Retention>,
    /// The process's own, by which the age of an archive is told.
    pub clock: Arc<Clock>,
    /// How long an archive may be without a Package, which is written after it. Also the time between passes.
    pub grace: Duration,
}

impl Pruner {
    /// The catalog must have been listed.
    pub fn start(self) {
        let pruner = Arc::new(self);
        pruner.start_collecting_packages();
        meitner_tasks::spawn_restarting("pruning", move || pruner.clone().run());
    }

    async fn run(self: Arc<Self>) {
        // The wall clock may have jumped while no console ran, so this one goes on from the last pass.
        let last_pass = self.ledger.pruned_at().await.ok().flatten();
        let expiry_clock = last_pass.map(Clock::from).unwrap_or_default();
        let mut ledger_checked_at = None::<Instant>;
        loop {
            if let Err(error) = self.prune(&expiry_clock).await {
                tracing::warn!("cannot prune: {error}");
            }
            if let Err(error) = self.retention.expire_records(expiry_clock.earliest()).await {
                tracing::warn!("cannot prune the ledger: {error}");
            }
            let is_check_due = ledger_checked_at.is_none_or(|time| time.elapsed() >= BETWEEN_LEDGER_CHECKS);
            if is_check_due && self.installation.check_ledger().await.is_ok() {
                ledger_checked_at = Some(Instant::now());
            }
            tokio::time::sleep(self.grace).await;
        }
    }

    /// One pass.
    async fn prune(&self, expiry_clock: &Clock) -> Result<()> {
        self.custody.live().await?;
        // Each time, because a database can be restored under a running console.
        let verified = self.installation.verify_again().await?;
        let present = self.present_namespaces();
        for namespace in present.values() {
            self.custody.reconcile_tenant(namespace.name()).await;
        }

        let mut aside = SetAsideList::new(self.ledger.set_aside().await?, expiry_clock);
        self.prune_objects(&present, &mut aside).await?;
        if verified != Verified::AllParts {
            return Ok(());
        }
        let stored = self.archives.list_all().await.map_err(PruneError::ListArchives)?;
        let stored = self.prune_tenants(&present, stored, &mut aside).await?;
        let kept = self.prune_archives(&present, stored, &mut aside).await?;
        self.archives.recount(&kept);
        self.retention.trim_versions(&kept).await;
        self.store_and_report(aside).await
    }

    fn present_namespaces(&self) -> Namespaces {
        let present = self.catalog.namespaces.all().into_iter().filter(|namespace| is_present(namespace));
        present.map(|namespace| (namespace.uid().to_owned(), namespace)).collect()
    }
}
