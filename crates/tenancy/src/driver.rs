//! One task for each tenant, so that a slow one delays no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;

use crate::registry::Entry;
use crate::{Part, PartError, PartName, Phase, Record, Registry, Step, Tenant};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// What a namespace asks for.
#[derive(Clone, PartialEq)]
pub(crate) enum Wish {
    Serve(Arc<Tenant>),
    /// No longer a tenant, but what runs for the namespace with this UID is left running.
    Leave {
        uid: String,
    },
    Remove,
}

impl Wish {
    /// Says whether anything changed. A tenant keeps the source that it was first seen by.
    pub fn update(&mut self, mut new: Self) -> bool {
        if let (Self::Serve(old), Self::Serve(new)) = (&*self, &mut new)
            && old.uid == new.uid
        {
            Arc::make_mut(new).source = old.source;
        }
        *self != new && {
            *self = new;
            true
        }
    }

    fn uid(&self) -> Option<&str> {
        match self {
            Self::Serve(tenant) => Some(&tenant.uid),
            Self::Leave { uid } => Some(uid),
            Self::Remove => None,
        }
    }
}

pub(crate) struct Driver {
    pub registry: Arc<Registry>,
    pub entry: Arc<Entry>,
}

impl Driver {
    /// `served` is a former tenant that an earlier process left behind.
    pub async fn run(self, mut served: Option<Arc<Tenant>>) {
        let mut wishes = self.entry.wish.subscribe();
        if let Some(tenant) = served.as_ref().filter(|_| matches!(*wishes.borrow(), Wish::Leave { .. })) {
            let mut record = self.entry.record.subscribe();
            tokio::select! {
                () = self.serve(tenant) => {}
                _ = record.wait_for(|record| record.phase == Phase::Active) => {}
                _ = wishes.wait_for(|wish| !matches!(wish, Wish::Leave { .. })) => {}
            }
        }
        loop {
            let wish = wishes.borrow_and_update().clone();
            if let Some(tenant) = served.take_if(|tenant| wish.uid() != Some(&tenant.uid)) {
                self.step(Step::Deregister, None);
                tokio::select! {
                    () = self.remove(&tenant) => {}
                    // Labelled again. The removal may be waiting for a long call, and there is no need to see it through.
                    _ = wishes.wait_for(|wish| matches!(wish, Wish::Serve(again) if again.uid == tenant.uid)) => {}
                }
                self.step(Step::Finish, None);
                self.registry.metrics.count_event("remove");
                continue;
            }
            match wish {
                Wish::Serve(tenant) => {
                    tokio::select! {
                        biased;
                        () = self.serve(served.insert(tenant)) => {}
                        _ = wishes.changed() => continue,
                    }
                }
                Wish::Leave { .. } if served.is_some() => {
                    self.step(Step::Deregister, None);
                    self.step(Step::Finish, None);
                }
                _ => {
                    // The registry wishes under this lock, so no wish is lost between the look and the removal.
                    let mut entries = self.registry.entries.lock();
                    if wishes.has_changed().is_ok_and(|changed| !changed) {
                        entries.remove(&self.entry.record.borrow().tenant.name);
                        return;
                    }
                }
            }
            let _ = wishes.changed().await;
        }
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
        let time_to_active = async {
            if is_new {
                self.registry.metrics.count_event("add");
                let _ = self.entry.record.subscribe().wait_for(|record| record.phase == Phase::Active).await;
                self.registry.metrics.time_to_active.observe(started.elapsed().as_secs_f64());
            }
        };
        tokio::join!(join_all(self.parts().map(|(name, part)| self.keep_active(tenant, name, part))), time_to_active);
    }

    async fn keep_active(&self, tenant: &Arc<Tenant>, name: PartName, part: &dyn Part) {
        let nudge = &self.entry.nudges[name as usize];
        let mut failures = 0;
        loop {
            if self.note(name, part.activate(tenant).await) {
                failures = 0;
                nudge.notified().await;
            } else {
                let _ = tokio::time::timeout(back_off(&mut failures), nudge.notified()).await;
            }
        }
    }

    async fn remove(&self, tenant: &Arc<Tenant>) {
        join_all(self.parts().map(|(name, part)| async move {
            let mut failures = 0;
            while !self.note(name, part.deactivate(tenant).await) {
                tokio::time::sleep(back_off(&mut failures)).await;
            }
        }))
        .await;
    }

    /// Puts the outcome of an attempt on the record, and says whether it succeeded.
    fn note(&self, part: PartName, outcome: Result<(), PartError>) -> bool {
        self.registry.metrics.count_attempt(part, outcome.is_ok());
        match &outcome {
            Ok(()) => self.step(Step::Succeeded(part), None),
            Err(error) => self.step(Step::Failed(part), Some(error.to_string())),
        };
        outcome.is_ok()
    }

    /// Gives the new phase, if the step led to one.
    fn step(&self, step: Step, error: Option<String>) -> Option<Phase> {
        let outline = |record: &Record| (record.phase, record.last_error.clone());
        let (from, last_error) = outline(&self.entry.record.borrow());
        self.entry.record.send_if_modified(|record| record.take(step, error));
        let record = self.entry.record.borrow();
        if outline(&record) != (from, last_error) {
            self.registry.listener.get().into_iter().for_each(|listener| listener(&record));
        }
        (record.phase != from).then(|| {
            let (tenant, error) = (record.tenant.name.as_str(), record.last_error.as_deref());
            tracing::info!(tenant, error, "tenant is {}", record.phase.as_str());
            record.phase
        })
    }
}

/// Doubles with each failure. The jitter keeps tenants that failed together from retrying together.
fn back_off(failures: &mut u32) -> Duration {
    let longest = FIRST_RETRY.saturating_mul(2u32.saturating_pow(*failures)).min(LONGEST_RETRY);
    *failures = failures.saturating_add(1);
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}
