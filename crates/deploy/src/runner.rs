//! What a rollout needs of the running platform, and loading code to see whether it works.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use meitner_resources::{Function, HTTPTrigger};
use meitner_router::{Router, Target};
use meitner_tenancy::Tenant;
use meitner_wire::Failure;

use crate::Versions;

const LOAD_WAIT: Duration = Duration::from_secs(3);

/// Tests of the rollout have a fake of it.
#[async_trait]
pub(crate) trait Runner: Send + Sync {
    /// Waits until the namespace is a tenant whose code may run.
    async fn active_tenant(&self, namespace: &str) -> Arc<Tenant>;

    /// Loads a function as it would be. No call reaches it.
    async fn try_load(&self, tenant: &Tenant, function: &Function) -> Result<(), Failure>;

    /// Runs a command as that function's instances would.
    async fn release(&self, tenant: &Tenant, function: &Function, command: &str) -> Result<(), Failure>;

    /// Gives what a function runs a version, if it has none and loads.
    async fn keep_version(&self, namespace: &str, name: &str);

    /// Makes a version of a function as it would be, which has passed its trial.
    async fn keep_preview(&self, function: &Function, draft: &Function, id: &str) -> crate::Result<()>;

    /// Whether this edit of a trigger asks for requests that another tenant's route answers.
    fn would_take_over(&self, old: &HTTPTrigger, new: &HTTPTrigger) -> bool;
}

pub(crate) struct LiveRunner {
    pub router: Arc<Router>,
    pub versions: Versions,
}

#[async_trait]
impl Runner for LiveRunner {
    async fn active_tenant(&self, namespace: &str) -> Arc<Tenant> {
        self.router.table.serves_such(namespace, |tenant| !tenant.is_suspended).await
    }

    async fn try_load(&self, tenant: &Tenant, function: &Function) -> Result<(), Failure> {
        self.router.load(&self.router.table.draft(tenant, function.clone())).await
    }

    async fn release(&self, tenant: &Tenant, function: &Function, command: &str) -> Result<(), Failure> {
        self.router.release(&self.router.table.draft(tenant, function.clone()), command).await
    }

    async fn keep_version(&self, namespace: &str, name: &str) {
        self.versions.keep_current(namespace, name).await;
    }

    async fn keep_preview(&self, function: &Function, draft: &Function, id: &str) -> crate::Result<()> {
        self.versions.add_preview(function, draft, id).await
    }

    fn would_take_over(&self, old: &HTTPTrigger, new: &HTTPTrigger) -> bool {
        self.router.table.would_take_over(old.clone(), new.clone())
    }
}

/// Whether a function's code loads, if that is known in time. The attempt goes on, so the next to ask knows.
pub async fn loads(router: &Arc<Router>, target: Arc<Target>) -> Option<Result<(), Failure>> {
    if target.is_building() {
        return None;
    }
    if let Some(outcome) = target.loaded() {
        return Some(outcome);
    }
    let router = router.clone();
    let attempt = tokio::spawn(async move { router.load(&target).await });
    tokio::time::timeout(LOAD_WAIT, attempt).await.ok()?.ok()
}
