//! A copy in memory of all objects of one kind, which a watch keeps up to date.

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::stream::{BoxStream, StreamExt};
use meitner_resources::Reported;
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::{Cached, Event, Id, Json, WatchError};

/// What a cache tells its listeners. At least one of `old` and `new` is there.
pub struct Change<'a, T> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub old: Option<&'a T>,
    pub new: Option<&'a T>,
    /// The store reported this very write. Otherwise the change is inferred: a listing differs from the last, as it
    /// does after a restore, or the object cannot be read. Only a reported deletion is evidence of one.
    pub is_reported: bool,
}

type Listener<T> = Box<dyn Fn(&Change<'_, T>) + Send + Sync>;

/// A live copy of all objects of one kind.
pub struct Cache<T> {
    /// Each one's objects are in order of name. Most have one or two of a kind, for which a tree is ten times as large.
    namespaces: RwLock<BTreeMap<String, Vec<Arc<T>>>>,
    listeners: RwLock<Vec<Listener<T>>>,
    progress: watch::Sender<Progress>,
    /// Whether a new version of an object is no news to the listeners.
    is_unchanged: fn(old: &T, new: &T) -> bool,
}

#[derive(Default)]
struct Progress {
    is_listed: bool,
    broken: Option<WatchError>,
    /// The cache has changed and its listeners have not all heard yet.
    is_announcing: bool,
}

impl<T: Reported> Cache<T> {
    pub(crate) fn follow_reported(events: BoxStream<'static, Event>) -> Arc<Self> {
        let is_unchanged =
            |old: &T, new: &T| old.progress() == new.progress() && old.content_version() == new.content_version();
        Self::start(events, T::slim, Vec::new(), is_unchanged)
    }
}

impl<T: Cached> Cache<T> {
    /// Follows a watch. `slim` drops what need not be kept in memory.
    pub fn follow(events: BoxStream<'static, Event>, slim: fn(&mut T)) -> Arc<Self> {
        Self::follow_with(events, slim, |_| ())
    }

    /// The same, with a listener that also hears of the first listing.
    pub fn follow_with(
        events: BoxStream<'static, Event>,
        slim: fn(&mut T),
        listener: impl Fn(&Change<'_, T>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::start(events, slim, vec![Box::new(listener)], |_, _| false)
    }

    fn start(
        events: BoxStream<'static, Event>,
        slim: fn(&mut T),
        listeners: Vec<Listener<T>>,
        is_unchanged: fn(&T, &T) -> bool,
    ) -> Arc<Self> {
        let cache = Arc::new(Self {
            is_unchanged,
            namespaces: RwLock::default(),
            listeners: RwLock::new(listeners),
            progress: watch::Sender::default(),
        });
        // The watch cannot be opened again from here, and a copy that has stopped changing must not be served from.
        meitner_tasks::spawn_essential(T::kind().plural, cache.clone().apply_events(events, slim));
        cache
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        let namespaces = self.namespaces.read();
        let objects = namespaces.get(namespace)?;
        objects.get(position(objects, name).ok()?).cloned()
    }

    /// In order of name.
    pub fn list(&self, namespace: &str) -> Vec<Arc<T>> {
        self.namespaces.read().get(namespace).cloned().unwrap_or_default()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.namespaces.read().values().flatten().cloned().collect()
    }

    pub fn filtered(&self, test: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.namespaces.read().values().flatten().filter(|object| test(object)).cloned().collect()
    }

    /// Calls `listener` after each later change, in order. It must be quick.
    pub fn listen(&self, listener: impl Fn(&Change<'_, T>) + Send + Sync + 'static) {
        self.listeners.write().push(Box::new(listener));
    }

    /// Waits until an object passes the test, and gives it. It may be absent.
    pub async fn wait_for(&self, namespace: &str, name: &str, test: impl Fn(Option<&T>) -> bool) -> Option<Arc<T>> {
        let mut found = None;
        self.wait_until(|progress| {
            found = self.get(namespace, name);
            !progress.is_announcing && test(found.as_deref())
        })
        .await;
        found
    }

    /// Waits for the first full listing.
    pub async fn listed(&self) {
        self.wait_until(|progress| progress.is_listed).await;
    }

    pub fn is_listed(&self) -> bool {
        self.progress.borrow().is_listed
    }

    /// Waits for the first full listing, unless the watch is broken.
    pub async fn live(&self) -> Result<(), WatchError> {
        self.wait_until(|progress| progress.is_listed || progress.broken.is_some()).await;
        match &self.progress.borrow().broken {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Waits until the cache and its listeners have seen this version of an object or a later one, or for `None`
    /// until they have seen it go.
    pub async fn reached(&self, namespace: &str, name: &str, version: Option<&str>) {
        // Versions that are not numbers have no order, so then any version will do.
        let wanted = version.map(|version| version.parse::<u64>().unwrap_or(0));
        let is_seen = |object: Option<&T>| match (wanted, object) {
            (Some(wanted), Some(object)) => object.version().parse().unwrap_or(u64::MAX) >= wanted,
            (Some(_), None) => false,
            (None, object) => object.is_none(),
        };
        self.wait_for(namespace, name, is_seen).await;
    }

    async fn wait_until(&self, test: impl FnMut(&Progress) -> bool) {
        // It fails only without a sender, and `self` has that.
        let _ = self.progress.subscribe().wait_for(test).await;
    }

    async fn apply_events(self: Arc<Self>, mut events: BoxStream<'static, Event>, slim: fn(&mut T)) {
        // During a listing: the namespaces and names of the cached objects that it has not named yet.
        let mut unconfirmed: Option<HashSet<(String, String)>> = None;
        while let Some(event) = events.next().await {
            match event {
                Event::Listing => unconfirmed = Some(self.keys()),
                Event::Listed => {
                    for (namespace, name) in unconfirmed.take().unwrap_or_default() {
                        self.set(&namespace, &name, None, false);
                    }
                    self.progress.send_replace(Progress { is_listed: true, ..Progress::default() });
                }
                Event::Applied(id, json) => {
                    let object = read(&id, &json, slim);
                    let is_reported = unconfirmed.is_none() && object.is_some();
                    self.set(&id.namespace, &id.name, object, is_reported);
                    if let Some(unconfirmed) = &mut unconfirmed {
                        unconfirmed.remove(&(id.namespace, id.name));
                    }
                }
                Event::Deleted(id) => self.set(&id.namespace, &id.name, None, true),
                Event::Broken(reason) => {
                    let error = WatchError::new(T::kind(), reason);
                    tracing::warn!("{error}");
                    self.progress.send_modify(|progress| progress.broken = Some(error));
                }
            }
        }
    }

    fn keys(&self) -> HashSet<(String, String)> {
        self.all().iter().map(|object| (object.namespace().into(), object.name().into())).collect()
    }

    fn set(&self, namespace: &str, name: &str, new: Option<T>, is_reported: bool) {
        let old = self.get(namespace, name);
        let new = new.map(Arc::new);
        if old.as_deref().map(T::version) == new.as_deref().map(T::version) {
            return;
        }
        self.progress.send_modify(|progress| progress.is_announcing = true);
        self.store(namespace, name, new.clone());
        if old.as_deref().zip(new.as_deref()).is_none_or(|(old, new)| !(self.is_unchanged)(old, new)) {
            self.announce(&Change { namespace, name, old: old.as_deref(), new: new.as_deref(), is_reported });
        }
        self.progress.send_modify(|progress| progress.is_announcing = false);
    }

    fn store(&self, namespace: &str, name: &str, object: Option<Arc<T>>) {
        let mut namespaces = self.namespaces.write();
        let objects = namespaces.entry(namespace.into()).or_default();
        let place = position(objects, name).map_or_else(|free| free..free, |taken| taken..taken + 1);
        objects.splice(place, object);
        if objects.is_empty() {
            namespaces.remove(namespace);
        }
    }

    fn announce(&self, change: &Change<'_, T>) {
        for listener in self.listeners.read().iter() {
            // An object that one listener cannot handle must not stop the others, nor other tenants' changes.
            if catch_unwind(AssertUnwindSafe(|| listener(change))).is_err() {
                let kind = T::kind().name;
                tracing::error!(tenant = change.namespace, "a listener panicked at {kind} {:?}", change.name);
            }
        }
    }
}

/// Where the object of this name is, or else where it belongs.
fn position<T: Cached>(objects: &[Arc<T>], name: &str) -> Result<usize, usize> {
    objects.binary_search_by(|object| object.name().cmp(name))
}

/// An object that cannot be read is logged and left out, so that it harms only itself.
fn read<T: Cached>(id: &Id, json: &Json, slim: fn(&mut T)) -> Option<T> {
    let mut object = T::read(json).inspect_err(|error| tracing::warn!("{id}: {error}")).ok()?;
    slim(&mut object);
    Some(object)
}

#[cfg(test)]
mod tests {
    use meitner_resources::ConfigMap;
    use parking_lot::Mutex;
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;

    /// A cache, the watch that feeds it, and what its listener has heard.
    struct Fixture {
        cache: Arc<Cache<ConfigMap>>,
        events: mpsc::UnboundedSender<Event>,
        heard: Arc<Mutex<Vec<String>>>,
    }

    impl Fixture {
        /// Its first listener panics at an object named `poison`.
        fn new() -> Self {
            let (events, mut receiver) = mpsc::unbounded_channel();
            let watch = futures::stream::poll_fn(move |context| receiver.poll_recv(context)).boxed();
            let cache = Cache::<ConfigMap>::follow_with(watch, |_| (), |change| assert_ne!(change.name, "poison"));
            let heard = Arc::new(Mutex::new(Vec::new()));
            let log = heard.clone();
            cache.listen(move |change| {
                let verb = if change.new.is_some() { "set" } else { "removed" };
                let how = if change.is_reported { "reported" } else { "inferred" };
                log.lock().push(format!("{} {verb}, {how}", change.name));
            });
            Self { cache, events, heard }
        }

        fn send(&self, events: impl IntoIterator<Item = Event>) {
            for event in events {
                self.events.send(event).unwrap();
            }
        }
    }

    fn id(name: &str) -> Id {
        Id { kind: ConfigMap::kind(), namespace: "shop".into(), name: name.into() }
    }

    fn applied(name: &str, version: &str) -> Event {
        let object = json!({ "metadata": { "namespace": "shop", "name": name, "resourceVersion": version } });
        Event::Applied(id(name), Json(object.to_string().into()))
    }

    #[tokio::test]
    async fn only_what_the_store_reports_counts_as_a_write() {
        let fixture = Fixture::new();
        fixture.send([Event::Listing, applied("a", "1"), applied("b", "2"), applied("c", "3"), Event::Listed]);
        fixture.send([Event::Deleted(id("a")), Event::Listing, applied("c", "3"), Event::Listed]);
        fixture.send([Event::Applied(id("c"), Json("[1".into())), applied("d", "4")]);
        fixture.cache.reached("shop", "d", Some("4")).await;

        let expected = ["a removed, reported", "b removed, inferred", "c removed, inferred", "d set, reported"];
        assert_eq!(fixture.heard.lock()[3..], expected);
    }

    #[tokio::test]
    async fn a_listener_that_panics_stops_neither_the_others_nor_the_cache() {
        let fixture = Fixture::new();
        fixture.send([Event::Listing, Event::Listed, applied("poison", "1"), applied("next", "2")]);
        fixture.cache.reached("shop", "next", Some("2")).await;
        assert_eq!(*fixture.heard.lock(), ["poison set, reported", "next set, reported"]);
    }

    #[tokio::test]
    async fn a_broken_watch_is_an_error_until_the_next_listing() {
        let fixture = Fixture::new();
        fixture.send([Event::Broken("forbidden".into())]);
        assert_eq!(fixture.cache.live().await.unwrap_err().to_string(), "cannot watch configmaps: forbidden");

        fixture.send([Event::Listing, Event::Listed]);
        fixture.cache.listed().await;
        assert_eq!(fixture.cache.live().await, Ok(()));
    }
}
