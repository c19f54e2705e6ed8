use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use meitner_resources::{Namespace, Object, labels};
use meitner_store::Cache;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::driver::{Driver, Wish};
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
    pub wish: watch::Sender<Wish>,
    pub record: watch::Sender<Record>,
    /// By part.
    pub nudges: [Notify; PartName::ALL.len()],
}

impl Registry {
    pub fn new(settings: Settings) -> Arc<Self> {
        let (parts, entries, metrics, listener) = Default::default();
        Arc::new(Self { settings, parts, entries, metrics, listener })
    }

    /// The namespaces that are tenants with no label.
    pub fn listed(&self) -> &BTreeSet<String> {
        &self.settings.listed
    }

    /// Calls `listener` whenever a record's phase or last error changes. It must be quick, and there can be only one.
    pub fn listen(&self, listener: impl Fn(&Record) + Send + Sync + 'static) {
        let _ = self.listener.set(Box::new(listener));
    }

    /// Takes on the tenants among `namespaces`, which must have been listed, and follows them from then on. Apart
    /// from [`new`](Self::new), because parts read the registry themselves.
    pub fn start(self: &Arc<Self>, namespaces: &Arc<Cache<Namespace>>, parts: Parts) {
        if self.parts.set(parts).is_err() {
            return;
        }
        let (registry, cache) = (self.clone(), namespaces.clone());
        namespaces.listen(move |change| registry.observe(&cache, change.name, Source::Watcher, false));
        for namespace in namespaces.all() {
            let is_unfinished =
                |old: TenantStatus| old.phase != Phase::Removed || self.settings.removal == Removal::TrackOnly;
            self.observe(
                namespaces,
                namespace.name(),
                Source::Backfill,
                TenantStatus::written_on(&namespace).is_some_and(is_unfinished),
            );
        }
    }

    /// Says that an earlier process served this namespace. If it is no tenant now, its removal is carried out.
    pub fn recall(self: &Arc<Self>, namespaces: &Cache<Namespace>, name: &str) {
        // What tells the caller so may be forged from within the namespace, so it must never lead to serving it.
        if self.settings.removal == Removal::DispatchRemove {
            self.observe(namespaces, name, Source::Backfill, true);
        }
    }

    fn observe(self: &Arc<Self>, namespaces: &Cache<Namespace>, name: &str, source: Source, was_served: bool) {
        // Read under the lock, so that the backfill cannot overwrite a newer change.
        let mut entries = self.entries.lock();
        let namespace = namespaces.get("", name);
        let wish = self.wish(namespace.as_deref(), source);
        if let Some(entry) = entries.get(name) {
            entry.wish.send_if_modified(|current| current.update(wish));
            return;
        }
        let (tenant, former) = match (&wish, namespace) {
            (Wish::Serve(tenant), _) => (Tenant::clone(tenant), None),
            (_, Some(namespace)) if was_served && namespace.metadata.deletion_timestamp.is_none() => {
                (Tenant::of(&namespace, source), Some(Arc::new(Tenant::of(&namespace, source))))
            }
            _ => return,
        };
        let record = watch::Sender::new(Record::discovered(tenant, self.part_names()));
        let entry = Arc::new(Entry { wish: watch::Sender::new(wish), record, nudges: Default::default() });
        entries.insert(name.into(), entry.clone());
        tokio::spawn(Driver { registry: self.clone(), entry }.run(former));
    }

    fn wish(&self, namespace: Option<&Namespace>, source: Source) -> Wish {
        let Some(namespace) = namespace.filter(|it| it.metadata.deletion_timestamp.is_none() && !is_barred(it)) else {
            return Wish::Remove;
        };
        let listed = self.settings.listed.contains(namespace.name());
        if listed || namespace.label(labels::MANAGED) == Some("true") {
            Wish::Serve(Arc::new(Tenant::of(namespace, if listed { Source::Env } else { source })))
        } else if self.settings.removal == Removal::TrackOnly {
            Wish::Leave { uid: namespace.uid().into() }
        } else {
            Wish::Remove
        }
    }

    pub(crate) fn part_names(&self) -> impl Iterator<Item = PartName> {
        self.parts.get().into_iter().flat_map(Parts::keys).copied()
    }

    pub fn record(&self, name: &str) -> Option<Record> {
        self.entries.lock().get(name).map(|entry| entry.record.borrow().clone())
    }

    /// Waits until the tenant's record passes the test, and gives it. `None` if there is no such tenant, or no longer.
    pub async fn wait_for(&self, name: &str, test: impl FnMut(&Record) -> bool) -> Option<Record> {
        let mut record = self.entries.lock().get(name)?.record.subscribe();
        record.wait_for(test).await.ok().map(|record| record.clone())
    }

    /// Runs a part again for a tenant now, because something that it looks after has changed.
    pub fn nudge(&self, name: &str, part: PartName) {
        if let Some(entry) = self.entries.lock().get(name) {
            entry.nudges[part as usize].notify_one();
        }
    }

    /// Runs a part again for every tenant whenever `probe` gives something new. It never returns.
    pub async fn nudge_on_change<P: Future<Output: PartialEq>>(&self, part: PartName, probe: impl Fn() -> P) {
        let mut last = probe().await;
        loop {
            tokio::time::sleep(PROBE_INTERVAL).await;
            let new = probe().await;
            if new != last {
                self.entries.lock().values().for_each(|entry| entry.nudges[part as usize].notify_one());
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
