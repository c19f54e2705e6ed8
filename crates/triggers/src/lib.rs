//! Calls functions on schedules, for changes in the cluster and for Kafka's records, and steps canaries: the `triggers`
//! part of tenancy.
//!
//! Each trigger has a task of its own, so a slow function delays no other.

mod call;
mod canary;
pub mod queue;
mod shift;
mod tasks;
mod timer;
mod watcher;

use std::sync::Arc;

use async_trait::async_trait;
pub use canary::Counters;
use meitner_ledger::Runs;
use meitner_router::Router;
use meitner_store::{Store, WatchError};
use meitner_tenancy::{Part, PartError, PartName, Registry, Tenant};
use tasks::{AnyTasks, Tasks};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// What triggers work with.
pub struct Dependencies {
    pub store: Store,
    pub router: Arc<Router>,
    pub runs: Arc<dyn Runs>,
    pub counters: Arc<dyn Counters>,
    pub kafka: Option<queue::Settings>,
    pub metrics: queue::Metrics,
}

#[derive(Clone)]
pub struct Triggers {
    shared: Arc<Shared>,
    kinds: [Arc<dyn AnyTasks>; 4],
}

struct Shared {
    means: Dependencies,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Triggers {
    pub fn new(means: Dependencies) -> Self {
        let shared = Arc::new(Shared { means, stopping: CancellationToken::new(), tasks: TaskTracker::new() });
        let kinds = [
            Tasks::follow(&shared, |_| true, timer::run),
            Tasks::follow(&shared, watcher::is_due, watcher::run),
            Tasks::follow(&shared, queue::is_due, queue::run),
            Tasks::follow(&shared, canary::is_due, canary::run),
        ];
        Self { shared, kinds }
    }

    /// Keeps tenants' records true while a watch breaks and mends. It never returns.
    pub async fn report_to(&self, registry: &Registry) {
        registry.nudge_on_change(PartName::Triggers, || self.live()).await;
    }

    /// Makes no more calls, and waits until the running ones are on record.
    pub async fn drain(&self) {
        self.shared.stopping.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }

    async fn live(&self) -> Result<(), WatchError> {
        for kind in &self.kinds {
            kind.live().await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Part for Triggers {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        if tenant.is_suspended {
            return self.deactivate(tenant).await;
        }
        // A kind that cannot be watched does not hold up the others.
        self.kinds.iter().for_each(|kind| kind.add(tenant));
        Ok(self.live().await?)
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.kinds.iter().for_each(|kind| kind.remove(tenant));
        Ok(())
    }
}
