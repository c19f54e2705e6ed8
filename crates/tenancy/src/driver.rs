//! Brings one tenant to its desired state. Each tenant has a task of its own, so that a slow one delays no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use meitner_tasks::Backoff;
use tokio::sync::{Mutex, watch};

use crate::registry::Entry;
use crate::{Part, PartError, PartName, Phase, Record, Registry, Step, Tenant};

/// What a namespace asks for.
#[derive(Clone, PartialEq)]
pub(crate) enum Desired {
    Served(Arc<Tenant>),
    /// It has stopped being a tenant, but what runs for the namespace with this UID is left running.
    LeftRunning {
        uid: String,
    },
    Removed,
}

impl Desired {
    /// Says whether anything changed. A tenant keeps the source that it was first seen by.
    pub fn update(&mut self, mut new: Self) -> bool {
        if let (Self::Served(old), Self::Served(new)) = (&*self, &mut new)
            && old.uid == new.uid
        {
            Arc::make_mut(new).source = old.source;
        }
        let is_changed = *self != new;
        *self = new;
        is_changed
    }

    fn uid(&self) -> Option<&str> {
        match self {
            Self::Served(tenant) => Some(&tenant.uid),
            Self::LeftRunning { uid } => Some(uid),
            Self::Removed => None,
        }
    }

    fn is_left_running(&self) -> bool {
        matches!(self, Self::LeftRunning { .. })
    }
}

/// The pauses between attempts at a part, which reach 30 s at most. The jitter keeps tenants that failed together from
/// retrying together.
fn part_backoff() -> Backoff {
    Backoff::between(Duration::from_millis(50), Duration::from_secs(15)).with_jitter()
}

#[derive(Clone)]
pub(crate) struct Driver {
    pub registry: Arc<Registry>,
    pub entry: Arc<Entry>,
}

impl Driver {
    /// `former` is a tenant that an earlier process served, and that is none any more.
    pub fn spawn(self, former: Option<Arc<Tenant>>) {
        // Kept outside the task, so that what was set up is still removed after a part has panicked.
        let served = Arc::new(Mutex::new(former));
        meitner_tasks::spawn_restarting("a tenant's driver", move || {
            let driver = self.clone();
            let served = served.clone();
            async move { driver.run(&mut *served.lock().await).await }
        });
    }

    /// `served` is the tenant that the parts may have set something up for. Returns when the tenant is forgotten.
    async fn run(&self, served: &mut Option<Arc<Tenant>>) {
        let mut changes = self.entry.desired.subscribe();
        if let Some(tenant) = served {
            self.resume_if_left_running(tenant, &mut changes).await;
        }
        loop {
            let desired = changes.borrow_and_update().clone();
            if let Some(tenant) = served
                && desired.uid() != Some(&tenant.uid)
            {
                self.deregister(tenant, &mut changes).await;
                *served = None;
                continue;
            }
            match desired {
                Desired::Served(tenant) => {
                    tokio::select! {
                        biased;
                        () = self.serve(served.insert(tenant)) => {}
                        _ = changes.changed() => continue,
                    }
                }
                Desired::LeftRunning { .. } if served.is_some() => {
                    self.step(Step::Deregister, None);
                    self.step(Step::Finish, None);
                }
                Desired::LeftRunning { .. } | Desired::Removed => {
                    if self.forget_unless_changed(&changes) {
                        return;
                    }
                }
            }
            let _ = changes.changed().await;
        }
    }

    /// What an earlier process left running needs its parts in this process too, so they are activated once.
    async fn resume_if_left_running(&self, tenant: &Arc<Tenant>, changes: &mut watch::Receiver<Desired>) {
        if !changes.borrow().is_left_running() {
            return;
        }
        let mut record = self.entry.record.subscribe();
        tokio::select! {
            () = self.serve(tenant) => {}
            _ = record.wait_for(|record| record.phase == Phase::Active) => {}
            _ = changes.wait_for(|desired| !desired.is_left_running()) => {}
        }
    }

    async fn deregister(&self, tenant: &Arc<Tenant>, changes: &mut watch::Receiver<Desired>) {
        self.step(Step::Deregister, None);
        let removals = join_all(self.parts().map(|(name, part)| self.deactivate(tenant, name, part)));
        tokio::select! {
            _ = removals => {}
            // Labelled again. The removal may be waiting for a long call, and there is no need to see it through.
            _ = changes.wait_for(|desired| matches!(desired, Desired::Served(again) if again.uid == tenant.uid)) => {}
        }
        self.step(Step::Finish, None);
        self.registry.metrics.count_event("remove");
    }

    /// Takes the tenant out of the registry, and says whether it did.
    fn forget_unless_changed(&self, changes: &watch::Receiver<Desired>) -> bool {
        // The registry sets the desired state under this lock, so no change is lost between the check and the removal.
        let mut entries = self.registry.entries.lock();
        let is_unchanged = matches!(changes.has_changed(), Ok(false));
        if is_unchanged {
            entries.remove(&self.entry.record.borrow().tenant.name);
        }
        is_unchanged
    }

    fn parts(&self) -> impl Iterator<Item = (PartName, &dyn Part)> {
        self.registry.parts.get().into_iter().flatten().map(|(&name, part)| (name, part.as_ref()))
    }

    /// Keeps every part active, until dropped.
    async fn serve(&self, tenant: &Arc<Tenant>) {
        self.entry.record.send_modify(|record| {
            if record.tenant.uid == tenant.uid {
                record.tenant = Tenant::clone(tenant);
            } else {
                *record = Record::discovered(Tenant::clone(tenant), self.registry.part_names());
            }
        });
        let started = Instant::now();
        let is_new = self.step(Step::Register, None).is_some();
        if !is_new {
            tracing::info!(tenant = tenant.name, cause = "namespace", "tenant resync");
        }
        let time_to_active = async {
            if is_new {
                self.registry.metrics.count_event("add");
                let _ = self.entry.record.subscribe().wait_for(|record| record.phase == Phase::Active).await;
                self.registry.metrics.time_to_active.observe(started.elapsed().as_secs_f64());
            }
        };
        let parts = join_all(self.parts().map(|(name, part)| self.keep_active(tenant, name, part)));
        tokio::join!(parts, time_to_active);
    }

    async fn keep_active(&self, tenant: &Arc<Tenant>, name: PartName, part: &dyn Part) {
        let requeued = self.entry.requeued(name);
        let mut backoff = part_backoff();
        loop {
            let cause = if self.attempt(name, "activate", part.activate(tenant)).await {
                backoff.reset();
                requeued.notified().await;
                "change"
            } else {
                tokio::time::timeout(backoff.next_pause(), requeued.notified()).await.map_or("retry", |()| "change")
            };
            tracing::info!(tenant = tenant.name, part = name.as_str(), cause, "tenant resync");
        }
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>, name: PartName, part: &dyn Part) {
        let mut backoff = part_backoff();
        while !self.attempt(name, "deactivate", part.deactivate(tenant)).await {
            backoff.wait().await;
        }
    }

    /// Puts its outcome in the log and on the record, and says whether it succeeded.
    async fn attempt(&self, part: PartName, action: &str, work: impl Future<Output = Result<(), PartError>>) -> bool {
        let started = Instant::now();
        let outcome = work.await;
        let tenant = self.entry.record.borrow().tenant.name.clone();
        let ms = started.elapsed().as_millis() as u64;
        match &outcome {
            Ok(()) => tracing::info!(tenant, part = part.as_str(), action, ms, "tenant part succeeded"),
            Err(error) => tracing::warn!(tenant, part = part.as_str(), action, ms, %error, "tenant part failed"),
        }
        self.registry.metrics.count_attempt(part, outcome.is_ok());
        match &outcome {
            Ok(()) => self.step(Step::Succeeded(part), None),
            Err(error) => self.step(Step::Failed(part), Some(error.to_string())),
        };
        outcome.is_ok()
    }

    /// Gives the new phase, if the step led to one.
    fn step(&self, step: Step, error: Option<String>) -> Option<Phase> {
        let old_phase = self.entry.record.borrow().phase;
        let old_error = self.entry.record.borrow().last_error.clone();
        self.entry.record.send_if_modified(|record| record.apply(step, error));

        let record = self.entry.record.borrow();
        if (record.phase != old_phase || record.last_error != old_error)
            && let Some(listener) = self.registry.listener.get()
        {
            listener(&record);
        }
        if record.phase == old_phase {
            return None;
        }
        let error = record.last_error.as_deref();
        tracing::info!(tenant = record.tenant.name.as_str(), error, "tenant is {}", record.phase.as_str());
        Some(record.phase)
    }
}
