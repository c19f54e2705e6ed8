//! The seam between the console and the controller's account of a tenant.

use async_trait::async_trait;
use meitner_resources::{Namespace, Object};
use meitner_store::Cache;
use meitner_tenancy::{PartName, PartState, Record, Registry, TenantStatus};

/// Tells how far the controller has come with a tenant.
#[async_trait]
pub trait StatusSource: Send + Sync + 'static {
    fn status(&self, namespace: &Namespace) -> Option<TenantStatus>;

    /// Returns once provisioning has succeeded or failed. The tenant's routes must be served already.
    async fn wait_for_provisioning(&self, namespace: &Namespace);
}

fn is_past_provisioning(status: TenantStatus) -> bool {
    status.state(PartName::Provisioning) != PartState::Registering
}

/// Where the controller is in this process.
#[async_trait]
impl StatusSource for Registry {
    fn status(&self, namespace: &Namespace) -> Option<TenantStatus> {
        let record = self.record(namespace.name())?;
        (record.tenant.uid == namespace.uid()).then(|| record.into())
    }

    async fn wait_for_provisioning(&self, namespace: &Namespace) {
        self.wait_for(namespace.name(), |record: &Record| is_past_provisioning(record.clone().into())).await;
    }
}

/// Where it is in another, and writes the status on the Namespace.
#[async_trait]
impl StatusSource for Cache<Namespace> {
    fn status(&self, namespace: &Namespace) -> Option<TenantStatus> {
        TenantStatus::written_on(namespace)
    }

    async fn wait_for_provisioning(&self, namespace: &Namespace) {
        let is_ready =
            |current: Option<&Namespace>| current.and_then(TenantStatus::written_on).is_some_and(is_past_provisioning);
        self.wait_for("", namespace.name(), is_ready).await;
    }
}
