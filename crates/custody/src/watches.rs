//! Turns what the watches report into entries in the ledger.

use std::sync::Arc;

use meitner_resources::{FunctionVersion, Object};
use meitner_store::{Cache, Change};
use meitner_tasks::spawn_restarting;
use tokio::sync::{Mutex, mpsc};

use crate::backlog::Event;
use crate::{Custody, Result, TrackedObject};

/// Pruning enters the tenants whose changes do not fit.
const NAMESPACE_BACKLOG: usize = 10_000;

impl Custody {
    /// Starts following the watches. What is in the caches already is entered by pruning.
    pub fn start(self: &Arc<Self>) {
        self.follow_objects(&self.catalog.functions);
        self.follow_objects(&self.schedules);
        self.follow_objects(&self.queue_triggers);
        self.follow_archives(&self.catalog.packages, |package| package.spec.stored_archives().collect());
        self.follow_archives(&self.catalog.versions, |version| version.stored_archives().collect());
        let custody = self.clone();
        self.catalog.versions.listen(move |change| custody.note_restored_version(change));
        self.follow_namespaces();

        let custody = self.clone();
        spawn_restarting("custody of objects", move || custody.clone().record_events());
    }

    fn follow_objects<T: Object>(self: &Arc<Self>, cache: &Cache<T>) {
        let custody = self.clone();
        cache.listen(move |change| match (change.old, change.new) {
            (Some(old), None) if change.is_reported => custody.backlog.push(Event::Deleted(TrackedObject::of(old))),
            (old, Some(new)) if old.map(T::uid) != Some(new.uid()) => {
                custody.backlog.push(Event::Appeared(TrackedObject::of(new)));
            }
            _ => {}
        });
    }

    fn follow_archives<T: Object>(self: &Arc<Self>, cache: &Cache<T>, digests_of: fn(&T) -> Vec<String>) {
        let custody = self.clone();
        cache.listen(move |change| {
            let old = change.old.map(digests_of).unwrap_or_default();
            let new = change.new.map(digests_of).unwrap_or_default();
            let named = difference(&new, &old);
            if !named.is_empty() {
                custody.archives.note_use(change.namespace, &named);
                custody.backlog.push(Event::ArchivesNamed { namespace: change.namespace.into(), digests: named });
            }
            let unnamed = difference(&old, &new);
            if change.is_reported && !unnamed.is_empty() {
                custody.backlog.push(Event::ArchivesUnnamed { namespace: change.namespace.into(), digests: unnamed });
            }
        });
    }

    /// A restore may bring a version after its function, which must then claim it.
    fn note_restored_version(&self, change: &Change<'_, FunctionVersion>) {
        if let Some(version) = change.new
            && let Some(function) = self.catalog.functions.get(change.namespace, &version.spec.function_name)
            && !version.is_of(&function)
        {
            self.backlog.push(Event::Appeared(TrackedObject::of(function.as_ref())));
        }
    }

    async fn record_events(self: Arc<Self>) {
        while let Some(event) = self.backlog.next().await {
            if let Err(error) = self.record(event).await {
                tracing::warn!("cannot record a change in the ledger: {error}");
            }
        }
    }

    async fn record(&self, event: Event) -> Result<()> {
        match event {
            Event::Appeared(object) => self.enter_object(&object).await,
            Event::Deleted(object) => self.record_deletion(&object).await,
            Event::ArchivesNamed { namespace, digests } => self.withdraw_releases(&namespace, digests).await,
            Event::ArchivesUnnamed { namespace, digests } => self.record_releases(&namespace, digests).await,
        }
    }

    /// Tenants have a task of their own, so that many new ones do not hold up the record of deletions.
    fn follow_namespaces(self: &Arc<Self>) {
        let (sender, changed) = mpsc::channel(NAMESPACE_BACKLOG);
        self.catalog.namespaces.listen(move |change| {
            let _ = sender.try_send(change.name.to_owned());
        });
        let custody = self.clone();
        let changed = Arc::new(Mutex::new(changed));
        spawn_restarting("custody of tenants", move || custody.clone().enter_tenants(changed.clone()));
    }

    async fn enter_tenants(self: Arc<Self>, changed: Arc<Mutex<mpsc::Receiver<String>>>) {
        let mut changed = changed.lock().await;
        while let Some(name) = changed.recv().await {
            self.reconcile_tenant(&name).await;
        }
    }
}

/// Those of `these` that are not among `those`.
fn difference(these: &[String], those: &[String]) -> Vec<String> {
    these.iter().filter(|digest| !those.contains(digest)).cloned().collect()
}
