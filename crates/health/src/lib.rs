//! Keeps the status of tenants' objects true, and tells their owners of each new fault. Only the leading controller runs it.
//!
//! A tenant has a task here only while there is something to look at. In each [round], all of its objects are judged
//! by what is in memory, and those whose status differs are written.
//!
//! It must not know which mode is running. It starts no cell, and no call waits for it.

mod entry;
mod judge;
mod loads;
mod lost;
mod round;
mod verdict;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use entry::Entry;
use meitner_archives::Sources;
use meitner_controller::Controller;
use meitner_resources::Kind;
use meitner_router::{Router, Sighting, Witness};
use meitner_store::Catalog;
use meitner_tasks::spawn_restarting;
use meitner_tenancy::Registry;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;

/// Lets the objects of one apply be judged together, and the watches of their kinds agree.
const GATHER: Duration = Duration::from_millis(150);
const ROUNDS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Reporter(Arc<Shared>);

struct Shared {
    catalog: Catalog,
    registry: Arc<Registry>,
    router: Arc<Router>,
    controller: Controller,
    archives: Arc<dyn Sources>,
    /// By name. Only those that have objects.
    namespaces: Mutex<HashMap<String, Watched>>,
    /// The kinds whose CRD has no place for a status, each with the time of the next attempt.
    without_status: Mutex<HashMap<Kind, Instant>>,
    permits: Semaphore,
}

#[derive(Default)]
struct Watched {
    /// By kind and name.
    entries: BTreeMap<(&'static str, String), Arc<Entry>>,
    /// These three are by UID.
    loads: HashMap<String, loads::Loads>,
    archives: HashMap<String, lost::Checked>,
    writes: HashMap<String, round::LastWrite>,
    /// Wakes its task, if it has one.
    task: Option<Arc<Notify>>,
    /// Something has changed since its last round began.
    is_stale: bool,
}

impl Reporter {
    pub fn start(
        catalog: Catalog,
        registry: Arc<Registry>,
        router: Arc<Router>,
        controller: Controller,
        archives: Arc<dyn Sources>,
    ) -> Self {
        let shared = Arc::new(Shared {
            catalog,
            registry,
            router,
            controller,
            archives,
            namespaces: Mutex::default(),
            without_status: Mutex::default(),
            permits: Semaphore::new(ROUNDS_AT_ONCE),
        });
        shared.follow_objects();
        let this = shared.clone();
        spawn_restarting("search for lost archives", move || this.clone().look_for_lost_archives());
        Self(shared)
    }
}

#[async_trait]
impl Witness for Reporter {
    async fn tell(&self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            self.0.note(sighting);
        }
    }
}

impl Shared {
    /// `None` if the namespace has no objects.
    fn with<T>(&self, namespace: &str, change: impl FnOnce(&mut Watched) -> T) -> Option<T> {
        self.namespaces.lock().get_mut(namespace).map(change)
    }

    /// Asks for a round.
    fn wake(self: &Arc<Self>, namespace: &str) {
        self.with(namespace, |watched| {
            watched.is_stale = true;
            if let Some(task) = &watched.task {
                return task.notify_one();
            }
            let task = watched.task.insert(Arc::default()).clone();
            let this = self.clone();
            let namespace = namespace.to_owned();
            spawn_restarting("a tenant's status", move || this.clone().work(namespace.clone(), task.clone()));
        });
    }

    /// Runs rounds until one leaves nothing to wait for.
    async fn work(self: Arc<Self>, namespace: String, task: Arc<Notify>) {
        loop {
            tokio::time::sleep(GATHER).await;
            let permit = self.permits.acquire().await;
            self.with(&namespace, |watched| watched.is_stale = false);
            // Boxed, because a thousand tenants may wait here.
            let next_at = Box::pin(self.round(&namespace)).await;
            drop(permit);
            if let Some(next_at) = next_at {
                let _ = tokio::time::timeout_at(next_at, task.notified()).await;
            } else if self.retire_unless_stale(&namespace) {
                return;
            }
        }
    }

    fn retire_unless_stale(&self, namespace: &str) -> bool {
        let mut namespaces = self.namespaces.lock();
        let Some(watched) = namespaces.get_mut(namespace) else { return true };
        if watched.is_stale {
            return false;
        }
        watched.task = None;
        if watched.entries.is_empty() {
            namespaces.remove(namespace);
        }
        true
    }
}
