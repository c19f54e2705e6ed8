//! Calls functions on schedules, for changes in the cluster and for Kafka's records, and steps canaries: the `triggers`
//! part of tenancy.
//!
//! Each trigger has a task of its own, so a slow function delays no other.
//!
//! It must not know which mode is running, or how a call finds its cell: every call goes through a router.

mod call;
mod canary;
pub mod kafka;
mod tasks;
mod timer;
mod watcher;
mod worker;

use std::sync::Arc;

use async_trait::async_trait;
pub use canary::{CountError, Counters};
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
    pub kafka: Option<kafka::Settings>,
    pub metrics: kafka::Metrics,
}

#[derive(Clone)]
pub struct Triggers {
    shared: Arc<Shared>,
    kinds: [Arc<dyn AnyTasks>; 4],
}

struct Shared {
    dependencies: Dependencies,
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Triggers {
    pub fn new(dependencies: Dependencies) -> Self {
        let shared = Arc::new(Shared { dependencies, stopping: CancellationToken::new(), tasks: TaskTracker::new() });
        let kinds = [
            Tasks::follow(&shared, |_| true, timer::run),
            Tasks::follow(&shared, watcher::needs_task, watcher::run),
            Tasks::follow(&shared, kafka::needs_task, kafka::run),
            Tasks::follow(&shared, canary::needs_task, canary::run),
        ];
        Self { shared, kinds }
    }

    /// Keeps tenants' records true while a watch breaks and mends. It never returns.
    pub async fn report_to(&self, registry: &Registry) {
        registry.requeue_on_change(PartName::Triggers, || self.live()).await;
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
        for kind in &self.kinds {
            kind.add(tenant);
        }
        Ok(self.live().await?)
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        for kind in &self.kinds {
            kind.remove(tenant);
        }
        Ok(())
    }
}
