//! Puts each tenant's status on its Namespace, and files an Event for each change of phase.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kube::api::{Patch, PatchParams};
use meitner_resources::{Namespace, Object};
use meitner_store::Cache;
use meitner_tenancy::{Phase, Record, Registry, TenantStatus};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::api::{ApiError, Cluster, ask, unless_gone};
use crate::events::about_tenant;

const TENANTS_AT_ONCE: usize = 16;
/// While the API server is away, older changes of a tenant make way for newer ones.
const BACKLOG: usize = 8;
const RETRY: Duration = Duration::from_secs(2);

struct Publisher {
    cluster: Cluster,
    namespaces: Arc<Cache<Namespace>>,
    /// By tenant. Each queue has a task for as long as it is here.
    queues: Mutex<HashMap<String, VecDeque<Record>>>,
    turns: Semaphore,
}

/// To be called before the registry starts.
pub fn publish_records(cluster: Cluster, namespaces: &Arc<Cache<Namespace>>, registry: &Arc<Registry>) {
    let (queues, turns) = (Mutex::default(), Semaphore::new(TENANTS_AT_ONCE));
    let publisher = Arc::new(Publisher { cluster, namespaces: namespaces.clone(), queues, turns });
    let (on_change, records) = (publisher.clone(), registry.clone());
    registry.listen(move |record| publisher.push(record.clone()));
    // Someone may replace the Namespace without its annotations.
    namespaces.listen(move |change| {
        if change.old.and_then(TenantStatus::written_on).is_some()
            && change.new.is_some_and(|new| TenantStatus::written_on(new).is_none())
        {
            records.record(change.name).into_iter().for_each(|record| on_change.push(record));
        }
    });
}

impl Publisher {
    fn push(self: &Arc<Self>, record: Record) {
        let mut queues = self.queues.lock();
        let queue = queues.entry(record.tenant.name.clone()).or_insert_with(|| {
            tokio::spawn(self.clone().work(record.tenant.name.clone()));
            VecDeque::new()
        });
        if queue.len() == BACKLOG {
            queue.pop_front();
        }
        queue.push_back(record);
    }

    async fn work(self: Arc<Self>, name: String) {
        let mut written = self.namespaces.get("", &name).and_then(|namespace| TenantStatus::written_on(&namespace));
        let mut announced = written.as_ref().map(|status| status.phase);
        loop {
            let turn = self.turns.acquire().await;
            let Some(records) = self.take(&name) else { return };
            let news: Vec<_> = records.into_iter().filter(|record| self.is_news(record, written.as_ref())).collect();
            let mut outcome = Ok(());
            if let Some(latest) = news.last() {
                outcome = self.annotate(latest, &mut written).await;
            }
            for record in &news {
                if announced.replace(record.phase) != Some(record.phase) {
                    self.announce(record).await;
                }
            }
            drop(turn);
            if let (Err(error), Some(latest)) = (outcome, news.last()) {
                tracing::warn!(tenant = name, "cannot annotate the Namespace: {error}");
                tokio::time::sleep(RETRY).await;
                self.queues.lock().entry(name.clone()).or_default().push_front(latest.clone());
            }
        }
    }

    /// `None` ends the tenant's task.
    fn take(&self, name: &str) -> Option<VecDeque<Record>> {
        let mut queues = self.queues.lock();
        let records = std::mem::take(queues.get_mut(name)?);
        if records.is_empty() { queues.remove(name).and(None) } else { Some(records) }
    }

    fn is_news(&self, record: &Record, written: Option<&TenantStatus>) -> bool {
        let namespace = self.namespaces.get("", &record.tenant.name);
        let is_there =
            namespace.is_some_and(|it| it.uid() == record.tenant.uid && it.metadata.deletion_timestamp.is_none());
        // A new leader registers every tenant again, and that is no change to the tenant.
        let is_repeat = matches!(record.phase, Phase::Discovered | Phase::Registering)
            && written.is_some_and(|written| matches!(written.phase, Phase::Active | Phase::Failed));
        is_there && !is_repeat
    }

    async fn annotate(&self, record: &Record, written: &mut Option<TenantStatus>) -> Result<(), ApiError> {
        let status = TenantStatus::from(record.clone());
        let patch =
            Patch::Merge(json!({ "metadata": { "uid": record.tenant.uid, "annotations": status.annotations() } }));
        let namespaces = self.cluster.objects(Namespace::kind(), "");
        if written.as_ref().is_none_or(|old| (old.phase, &old.last_error) != (status.phase, &status.last_error)) {
            let patched = ask(namespaces.patch(&record.tenant.name, &PatchParams::default(), &patch)).await;
            if let Ok(version) = patched.as_ref().map(|namespace| namespace.metadata.resource_version.as_deref()) {
                // The tenant's next task starts from what the cache says.
                let _ = tokio::time::timeout(RETRY, self.namespaces.reached("", &record.tenant.name, version)).await;
            }
            unless_gone(patched)?;
        }
        *written = Some(status);
        Ok(())
    }

    async fn announce(&self, record: &Record) {
        let phase = record.phase.as_str();
        let reason = format!("Tenant{}{}", phase[..1].to_uppercase(), &phase[1..]);
        let error = record.last_error.clone().filter(|_| record.phase == Phase::Failed);
        let (is_warning, message) = (error.is_some(), error.unwrap_or(format!("The tenant is {phase}")));
        self.cluster.file_event(about_tenant(&record.tenant, is_warning, &reason, message)).await;
    }
}
