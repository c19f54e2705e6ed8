//! Follows every kind as it is stored, since the catalog leaves out the status, and the objects that do not parse.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use meitner_resources::Object;
use meitner_resources::review::Rules;
use meitner_store::{Cache, Event, Id, Json};
use meitner_tasks::spawn_restarting;

use crate::entry::Entry;
use crate::{Shared, Watched};

impl Shared {
    pub(crate) fn follow_objects(self: &Arc<Self>) {
        for rules in Rules::all() {
            let this = self.clone();
            spawn_restarting("a watch for the status", move || this.clone().follow(rules));
        }
        let catalog = &self.catalog;
        self.wake_on(&catalog.environments);
        self.wake_on(&catalog.packages);
        self.wake_on(&catalog.functions);
        self.wake_on(&catalog.http_triggers);
        self.wake_on(&catalog.versions);
        self.wake_on(&catalog.aliases);
        let this = self.clone();
        catalog.namespaces.listen(move |change| this.wake(change.name));
        let this = self.clone();
        catalog.store.troubles.listen(move |namespace| this.wake(namespace));
    }

    fn wake_on<T: Object>(self: &Arc<Self>, cache: &Cache<T>) {
        let this = self.clone();
        cache.listen(move |change| this.wake(change.namespace));
    }

    async fn follow(self: Arc<Self>, rules: Rules) {
        let mut events = self.catalog.store.watch_json(rules.kind);
        // During a listing: the namespaces and names that it has not named yet.
        let mut unconfirmed = HashSet::new();
        while let Some(event) = events.next().await {
            match event {
                Event::Listing => unconfirmed = self.known(rules),
                Event::Applied(id, json) => {
                    unconfirmed.remove(&(id.namespace.clone(), id.name.clone()));
                    self.observe(rules, id, &json);
                }
                Event::Deleted(id) => self.forget(id),
                Event::Listed => {
                    for (namespace, name) in unconfirmed.drain() {
                        self.forget(Id { kind: rules.kind, namespace, name });
                    }
                }
                Event::Broken(reason) => tracing::warn!("cannot check {}: {reason}", rules.kind.plural),
            }
        }
    }

    fn known(&self, rules: Rules) -> HashSet<(String, String)> {
        let namespaces = self.namespaces.lock();
        let ids = namespaces.values().flat_map(|watched| watched.entries.values()).map(|entry| &entry.id);
        ids.filter(|id| id.kind == rules.kind).map(|id| (id.namespace.clone(), id.name.clone())).collect()
    }

    fn observe(self: &Arc<Self>, rules: Rules, id: Id, json: &Json) {
        let namespace = id.namespace.clone();
        let key = (id.kind.name, id.name.clone());
        let before = self.with(&namespace, |watched| watched.entries.get(&key).cloned()).flatten();
        let Ok(entry) = Entry::read(rules, id, json, before.as_deref()) else { return };
        let mut namespaces = self.namespaces.lock();
        let watched = namespaces.entry(namespace.clone()).or_default();
        if let Some(before) = before.filter(|before| before.uid != entry.uid) {
            watched.forget(&before.uid);
        }
        watched.entries.insert(key, entry.into());
        drop(namespaces);
        self.wake(&namespace);
    }

    fn forget(self: &Arc<Self>, id: Id) {
        self.with(&id.namespace, |watched| {
            if let Some(entry) = watched.entries.remove(&(id.kind.name, id.name)) {
                watched.forget(&entry.uid);
            }
        });
        self.wake(&id.namespace);
    }
}

impl Watched {
    fn forget(&mut self, uid: &str) {
        self.loads.remove(uid);
        self.archives.remove(uid);
        self.writes.remove(uid);
    }
}
