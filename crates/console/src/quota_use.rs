//! How much of each quota a tenant uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use meitner_api::usage::QuotaUse;
use meitner_artifacts::ArtifactStore;
use meitner_deploy::Quotas;
use meitner_ledger::Ledger;
use meitner_resources::{
    CanaryConfig, ConfigMap, Environment, FunctionAlias, Kind, KubernetesWatchTrigger, MessageQueueTrigger, Object,
    QuotaName, Secret, TimeTrigger,
};
use meitner_router::Router;
use meitner_store::Catalog;
use meitner_tenancy::Tenant;
use meitner_volumes::{Volumes, total_bytes};

#[derive(Clone)]
pub struct QuotaMeter {
    pub catalog: Catalog,
    pub quotas: Quotas,
    pub ledger: Arc<Ledger>,
    pub archives: Arc<ArtifactStore>,
    pub volumes: Arc<Volumes>,
    pub router: Arc<Router>,
}

impl QuotaMeter {
    pub async fn measure(&self, tenant: &Tenant) -> BTreeMap<QuotaName, QuotaUse> {
        let quota = self.quotas.of(&tenant.name);
        let entry = async |name| (name, QuotaUse { used: self.used(tenant, name).await, limit: quota.limit(name) });
        join_all(QuotaName::ALL.map(entry)).await.into_iter().collect()
    }

    async fn used(&self, tenant: &Tenant, name: QuotaName) -> Option<u64> {
        let namespace = tenant.name.as_str();
        let count = match name {
            QuotaName::Functions => self.catalog.functions.list(namespace).len(),
            QuotaName::Packages => self.quotas.counted_packages(namespace),
            QuotaName::HttpTriggers => self.catalog.http_triggers.list(namespace).len(),
            QuotaName::TimeTriggers => self.count(TimeTrigger::kind(), namespace).await?,
            // In another's namespace, the console may not list these.
            QuotaName::Secrets | QuotaName::OtherObjects if !tenant.policy().is_namespace_dedicated => return None,
            QuotaName::Secrets => self.count(Secret::kind(), namespace).await?,
            QuotaName::OtherObjects => self.most_of_another_kind(namespace).await?,
            QuotaName::Tokens => self.ledger.tokens(tenant.uid.clone()).await.ok()?.len(),
            QuotaName::StorageBytes => {
                let stored = self.archives.list(&tenant.uid).await.ok()?;
                return Some(self.archives.storage_use(&tenant.uid, stored).used);
            }
            QuotaName::Pods => self.router.cells_up(&tenant.uid),
            QuotaName::LogBytes => return Some(self.ledger.log_extent(&tenant.uid).await.ok()?.bytes),
            QuotaName::StateBytes => return self.ledger.state_bytes(&tenant.uid).await.ok(),
            QuotaName::VolumeBytes => return Some(total_bytes(&self.volumes.claims(namespace).await.ok()?)),
            // Only the controller knows the sizes of cells.
            QuotaName::CpuRequestsMillis
            | QuotaName::CpuLimitsMillis
            | QuotaName::MemoryRequestsBytes
            | QuotaName::MemoryLimitsBytes => return None,
        };
        Some(count as u64)
    }

    async fn most_of_another_kind(&self, namespace: &str) -> Option<usize> {
        let kinds = [
            Environment::kind(),
            KubernetesWatchTrigger::kind(),
            MessageQueueTrigger::kind(),
            CanaryConfig::kind(),
            FunctionAlias::kind(),
            ConfigMap::kind(),
        ];
        let counts = join_all(kinds.map(|kind| self.count(kind, namespace))).await;
        counts.into_iter().try_fold(0, |most, count| Some(most.max(count?)))
    }

    async fn count(&self, kind: Kind, namespace: &str) -> Option<usize> {
        self.catalog.store.count(kind, namespace).await.ok()
    }
}
