//! Pruning. Data goes when its deletion is on record, or when its time is up. What is only unaccounted for is
//! [set aside](set_aside), and is in use again as soon as its objects are back.

mod archives;
mod objects;
pub(crate) mod set_aside;
mod tenants;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use meitner_ledger::LedgerError;
use meitner_resources::{Namespace, Object};
use meitner_store::StoreError;
use set_aside::Shelf;

use crate::ApiError;
use crate::Platform;
use crate::clock::Clock;
use crate::custody::is_present;
use crate::installation::InstallationError;

const BETWEEN_LEDGER_CHECKS: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, thiserror::Error)]
enum PruneError {
    #[error(transparent)]
    Archives(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Installation(#[from] InstallationError),
    #[error(transparent)]
    Lock(#[from] meitner_locks::LockError),
    #[error(transparent)]
    Removal(#[from] meitner_artifacts::RemovalError),
    #[error(transparent)]
    Other(#[from] ApiError),
    #[error("{0}")]
    Blind(meitner_store::WatchError),
}

type Result<T> = std::result::Result<T, PruneError>;

/// By UID.
type Namespaces = HashMap<String, Arc<Namespace>>;

pub fn start(platform: &Arc<Platform>) {
    let platform = platform.clone();
    tokio::spawn(async move {
        // The clock may have jumped while no console ran.
        let clock = platform.ledger.pruned_at().await.ok().flatten().map(Clock::from).unwrap_or_default();
        let mut checked_at = None::<Instant>;
        loop {
            if let Err(error) = platform.prune(&clock).await {
                tracing::warn!("cannot prune: {error}");
            }
            if let Err(error) = platform.expire_records(clock.earliest()).await {
                tracing::warn!("cannot prune the ledger: {error}");
            }
            if checked_at.is_none_or(|time| time.elapsed() >= BETWEEN_LEDGER_CHECKS) {
                checked_at = platform.installation.check_ledger().await.ok().map(|()| Instant::now());
            }
            tokio::time::sleep(platform.settings.prune_grace).await;
        }
    });
}

impl Platform {
    async fn prune(&self, clock: &Clock) -> Result<()> {
        let Self { catalog, custody, .. } = self;
        for live in [catalog.live().await, custody.schedules.live().await, custody.queue_triggers.live().await] {
            live.map_err(PruneError::Blind)?;
        }
        // Each time, because a database can be restored under a running console.
        let has_archives = self.installation.verify_again().await?;
        let namespaces = catalog.namespaces.all().into_iter().filter(|namespace| is_present(namespace));
        let present = Namespaces::from_iter(namespaces.map(|namespace| (namespace.uid().into(), namespace)));
        for name in present.values().map(|namespace| namespace.name()) {
            if let Err(error) = self.keep_tenant(name).await {
                tracing::warn!(tenant = name, "cannot enter the tenant in the ledger yet: {error}");
            }
        }
        let mut shelf = Shelf::new(self.ledger.set_aside().await?, clock);
        self.prune_objects(&present, &mut shelf).await?;
        if !has_archives {
            return Ok(());
        }
        let stored = self.archives.list_all().await?;
        let stored = self.prune_tenants(&present, stored, &mut shelf).await?;
        let kept = self.prune_archives(&present, stored, &mut shelf).await?;
        self.archives.recount(&kept);
        self.sweep_versions(&kept).await;
        self.store_shelf(shelf).await
    }
}
