use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use meitner_resources::{Namespace, Object, labels};
use meitner_store::Cache;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::driver::{Desired, Driver};
use crate::metrics::Metrics;
use crate::{PartName, Parts, Phase, Record, Source, Summary, Tenant, TenantStatus, is_barred};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Namespaces that are tenants with no label.
    pub listed: BTreeSet<String>,
    pub removal: Removal,
}

/// What removing the label does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Removal {
    /// Everything stops; the tenant's own objects stay.
    #[default]
    DispatchRemove,
    /// The record says `removed`, and what runs keeps running until the namespace is deleted.
    TrackOnly,
}

type Listener = Box<dyn Fn(&Record) + Send + Sync>;

pub struct Registry {
    settings: Settings,
    pub(crate) parts: OnceLock<Parts>,
    pub(crate) entries: Mutex<HashMap<String, Arc<Entry>>>,
    pub(crate) metrics: Metrics,
    pub(crate) listener: OnceLock<Listener>,
}

/// What the registry shares with one tenant's driver.
pub(crate) struct Entry {
    pub desired: watch::Sender<Desired>,
    pub record: watch::Sender<Record>,
    requeues: [Notify; PartName::ALL.len()],
}

impl Entry {
    /// Notified when the part is to run again.
    pub fn requeued(&self, part: PartName) -> &Notify {
        &self.requeues[part as usize]
    }
}

impl Registry {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            parts: OnceLock::new(),
            entries: Mutex::default(),
            metrics: Metrics::default(),
            listener: OnceLock::new(),
        })
    }

    /// The namespaces that are tenants with no label.
    pub fn listed(&self) -> &BTreeSet<String> {
        &self.settings.listed
    }

    /// Calls `listener` whenever a record's phase or last error changes. It must be quick, and there can be only one.
    pub fn listen(&self, listener: impl Fn(&Record) + Send + Sync + 'static) {
        let _ = self.listener.set(Box::new(listener));
    }

    /// Takes on the tenants among `namespaces`, which must have been listed, and follows them from then on. It is
    /// separate from [`new`](Self::new) because parts read the registry themselves.
    pub fn start(self: &Arc<Self>, namespaces: &Arc<Cache<Namespace>>, parts: Parts) {
        if self.parts.set(parts).is_err() {
            return;
        }
        let registry = self.clone();
        let cache = namespaces.clone();
        namespaces.listen(move |change| registry.observe(&cache, change.name, Source::Watcher, false));
        for namespace in namespaces.all() {
            let was_served = TenantStatus::written_on(&namespace)
                .is_some_and(|status| status.phase != Phase::Removed || self.settings.removal == Removal::TrackOnly);
            self.observe(namespaces, namespace.name(), Source::Backfill, was_served);
        }
    }

    /// Says that an earlier process served this namespace. If it is no tenant, its removal is carried out.
    pub fn finish_removal(self: &Arc<Self>, namespaces: &Cache<Namespace>, name: &str) {
        // The caller's evidence may be forged from within the namespace, so it must never lead to serving it.
        if self.settings.removal == Removal::DispatchRemove {
            self.observe(namespaces, name, Source::Backfill, true);
        }
    }

    /// Tells the namespace's driver what is desired of it, and starts one if there is work for it.
    fn observe(self: &Arc<Self>, namespaces: &Cache<Namespace>, name: &str, source: Source, was_served: bool) {
        // Read under the lock, so that the backfill cannot overwrite a newer change.
        let mut entries = self.entries.lock();
        let namespace = namespaces.get("", name).filter(|namespace| namespace.metadata.deletion_timestamp.is_none());
        let desired = namespace.as_deref().map_or(Desired::Removed, |namespace| self.desired(namespace, source));
        if let Some(entry) = entries.get(name) {
            entry.desired.send_if_modified(|current| current.update(desired));
            return;
        }

        let tenant = match (&desired, namespace) {
            (Desired::Served(tenant), _) => tenant.clone(),
            (_, Some(namespace)) if was_served => Arc::new(Tenant::of(&namespace, source)),
            _ => return,
        };
        let is_former = !matches!(desired, Desired::Served(_));
        let entry = Arc::new(Entry {
            desired: watch::Sender::new(desired),
            record: watch::Sender::new(Record::discovered(Tenant::clone(&tenant), self.part_names())),
            requeues: Default::default(),
        });
        entries.insert(name.into(), entry.clone());
        Driver { registry: self.clone(), entry }.spawn(is_former.then_some(tenant));
    }

    fn desired(&self, namespace: &Namespace, source: Source) -> Desired {
        if is_barred(namespace) {
            Desired::Removed
        } else if self.settings.listed.contains(namespace.name()) {
            Desired::Served(Arc::new(Tenant::of(namespace, Source::Env)))
        } else if namespace.label(labels::MANAGED) == Some("true") {
            Desired::Served(Arc::new(Tenant::of(namespace, source)))
        } else if self.settings.removal == Removal::TrackOnly {
            Desired::LeftRunning { uid: namespace.uid().into() }
        } else {
            Desired::Removed
        }
    }

    pub(crate) fn part_names(&self) -> impl Iterator<Item = PartName> {
        self.parts.get().into_iter().flat_map(Parts::keys).copied()
    }

    pub fn record(&self, name: &str) -> Option<Record> {
        self.entries.lock().get(name).map(|entry| entry.record.borrow().clone())
    }

    /// Waits until the tenant's record passes the test, and gives it. `None` if there is no such tenant, or it goes.
    pub async fn wait_for(&self, name: &str, test: impl FnMut(&Record) -> bool) -> Option<Record> {
        let mut record = self.entries.lock().get(name)?.record.subscribe();
        record.wait_for(test).await.ok().map(|record| record.clone())
    }

    /// Runs a part again for a tenant now, because something that it looks after has changed.
    pub fn requeue(&self, name: &str, part: PartName) {
        if let Some(entry) = self.entries.lock().get(name) {
            entry.requeued(part).notify_one();
        }
    }

    /// Runs a part again for every tenant whenever `probe` gives something new. It never returns.
    pub async fn requeue_on_change<P: Future<Output: PartialEq>>(&self, part: PartName, probe: impl Fn() -> P) {
        let mut last = probe().await;
        loop {
            tokio::time::sleep(PROBE_INTERVAL).await;
            let new = probe().await;
            if new != last {
                for entry in self.entries.lock().values() {
                    entry.requeued(part).notify_one();
                }
                last = new;
            }
        }
    }

    /// Waits until each tenant that there is now has been tried.
    pub async fn settled(&self) {
        let names: Vec<_> = self.entries.lock().keys().cloned().collect();
        for name in names {
            self.wait_for(&name, |record| !matches!(record.phase, Phase::Discovered | Phase::Registering)).await;
        }
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary { parts: self.part_names().collect(), ..Summary::default() };
        for entry in self.entries.lock().values() {
            let record = entry.record.borrow();
            summary.total += 1;
            summary.live += usize::from(record.phase.is_live());
            *summary.phases.entry(record.phase).or_default() += 1;
            *summary.sources.entry(record.tenant.source).or_default() += 1;
        }
        summary
    }
}
