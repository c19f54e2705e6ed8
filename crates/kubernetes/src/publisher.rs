//! Puts each tenant's status on its Namespace, and files an Event for each change of phase.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use meitner_resources::{Namespace, Object};
use meitner_store::Cache;
use meitner_tasks::Backoff;
use meitner_tenancy::{Phase, Record, Registry, TenantStatus};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::api::{Cluster, ClusterError};
use crate::events::about_tenant;

const NEW_TENANTS_AT_ONCE: usize = 16;
const SETTLED_TENANTS_AT_ONCE: usize = 8;
/// While the API server is away, older changes of a tenant make way for newer ones.
const BACKLOG: usize = 8;

struct Publisher {
    cluster: Cluster,
    namespaces: Arc<Cache<Namespace>>,
    /// By tenant. Each queue has a task for as long as it is here.
    queues: Mutex<HashMap<String, VecDeque<Record>>>,
    /// One for each new tenant that is being written. Its owner's first request waits for its status.
    permits_for_new: Semaphore,
    /// The others take turns among themselves, because an outage changes the status of all of them at once.
    permits_for_settled: Semaphore,
}

fn is_settled(written: Option<&TenantStatus>) -> bool {
    written.is_some_and(|written| matches!(written.phase, Phase::Active | Phase::Failed))
}

/// To be called before the registry starts.
pub fn publish_records(cluster: Cluster, namespaces: &Arc<Cache<Namespace>>, registry: &Arc<Registry>) {
    let publisher = Publisher::new(cluster, namespaces);
    let this = publisher.clone();
    registry.listen(move |record| this.push(record.clone()));

    // Someone may replace the Namespace without its annotations.
    let registry = registry.clone();
    namespaces.listen(move |change| {
        if change.old.and_then(TenantStatus::written_on).is_some()
            && change.new.is_some_and(|new| TenantStatus::written_on(new).is_none())
            && let Some(record) = registry.record(change.name)
        {
            publisher.push(record);
        }
    });
}

impl Publisher {
    fn new(cluster: Cluster, namespaces: &Arc<Cache<Namespace>>) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            namespaces: namespaces.clone(),
            queues: Mutex::default(),
            permits_for_new: Semaphore::new(NEW_TENANTS_AT_ONCE),
            permits_for_settled: Semaphore::new(SETTLED_TENANTS_AT_ONCE),
        })
    }

    fn push(self: &Arc<Self>, record: Record) {
        let mut queues = self.queues.lock();
        let queue = queues.entry(record.tenant.name.clone()).or_insert_with(|| {
            let this = self.clone();
            let name = record.tenant.name.clone();
            meitner_tasks::spawn_restarting("publishing a tenant's status", move || this.clone().work(name.clone()));
            VecDeque::new()
        });
        if queue.len() >= BACKLOG {
            queue.pop_front();
        }
        queue.push_back(record);
    }

    /// Returns when the tenant's queue is empty.
    async fn work(self: Arc<Self>, name: String) {
        let mut written = self.namespaces.get("", &name).and_then(|namespace| TenantStatus::written_on(&namespace));
        let mut announced = written.as_ref().map(|status| status.phase);
        let mut backoff = Backoff::default();
        loop {
            let permits = if is_settled(written.as_ref()) { &self.permits_for_settled } else { &self.permits_for_new };
            let permit = permits.acquire().await;
            let Some(mut records) = self.take(&name) else { return };
            records.retain(|record| self.is_worth_publishing(record, written.as_ref()));
            let Some(latest) = records.back() else { continue };

            let outcome = self.annotate(latest, &mut written).await;
            for record in &records {
                if announced != Some(record.phase) {
                    announced = Some(record.phase);
                    self.announce(record).await;
                }
            }
            drop(permit);
            if let Err(error) = outcome {
                tracing::warn!(tenant = name, "cannot annotate the Namespace: {error}");
                backoff.wait().await;
                self.queues.lock().entry(name.clone()).or_default().push_front(latest.clone());
            }
        }
    }

    /// `None` ends the tenant's task.
    fn take(&self, name: &str) -> Option<VecDeque<Record>> {
        let mut queues = self.queues.lock();
        let records = std::mem::take(queues.get_mut(name)?);
        if records.is_empty() {
            queues.remove(name);
            return None;
        }
        Some(records)
    }

    fn is_worth_publishing(&self, record: &Record, written: Option<&TenantStatus>) -> bool {
        let is_there = self.namespaces.get("", &record.tenant.name).is_some_and(|namespace| {
            namespace.uid() == record.tenant.uid && namespace.metadata.deletion_timestamp.is_none()
        });
        // A new leader registers every tenant again, and that is no change to the tenant.
        let is_repeat = matches!(record.phase, Phase::Discovered | Phase::Registering) && is_settled(written);
        is_there && !is_repeat
    }

    async fn annotate(&self, record: &Record, written: &mut Option<TenantStatus>) -> Result<(), ClusterError> {
        let status = TenantStatus::from(record.clone());
        if written.as_ref().is_none_or(|old| old.phase != status.phase || old.last_error != status.last_error) {
            self.cluster.annotate_tenant(&self.namespaces, &record.tenant, status.annotations()).await?;
        }
        *written = Some(status);
        Ok(())
    }

    async fn announce(&self, record: &Record) {
        let phase = record.phase.as_str();
        let reason = format!("Tenant{}{}", phase[..1].to_uppercase(), &phase[1..]);
        let error = record.last_error.clone().filter(|_| record.phase == Phase::Failed);
        let is_warning = error.is_some();
        let message = error.unwrap_or_else(|| format!("The tenant is {phase}"));
        self.cluster.file_event(about_tenant(&record.tenant, is_warning, &reason, message)).await;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use meitner_resources::annotations;
    use serde_json::json;

    use super::*;
    use crate::testing::{Fixture, STALLED};

    #[tokio::test(start_paused = true)]
    async fn a_new_tenants_status_does_not_wait_for_the_others_after_an_outage() {
        let namespace = |name: &str, annotations| {
            let metadata = json!({ "name": name, "uid": name, "annotations": annotations });
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata })
        };
        let settled: Vec<_> = (0..100).map(|number| format!("{STALLED}-{number}")).collect();
        let namespaces = settled.iter().map(|name| namespace(name, json!({ annotations::PHASE: "failed" })));
        let fixture = Fixture::new(namespaces.chain([namespace("new", json!({}))])).await;
        let publisher = Publisher::new(fixture.cluster.clone(), &fixture.catalog.namespaces);

        for name in settled.iter().map(String::as_str).chain(["new"]) {
            publisher.push(Record {
                tenant: Arc::unwrap_or_clone(fixture.tenant(name)),
                phase: Phase::Active,
                generation: 1,
                last_error: None,
                changed_at: jiff::Timestamp::now(),
                parts: Default::default(),
            });
        }
        // The clock is paused, so this returns once no task can go on.
        tokio::time::sleep(Duration::from_millis(1)).await;

        let writes = fixture.writes();
        assert_eq!(writes["PATCH /api/v1/namespaces/new"]["metadata"]["annotations"][annotations::PHASE], "active");
        assert_eq!(writes.keys().filter(|request| request.contains(STALLED)).count(), SETTLED_TENANTS_AT_ONCE);
    }
}
