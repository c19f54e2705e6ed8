use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::stream::{BoxStream, StreamExt};
use meitner_resources::Object;
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::Event;

/// What a cache tells its listeners. At least one side is there.
pub struct Change<'a, T> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub old: Option<&'a T>,
    pub new: Option<&'a T>,
    /// The store told of this very write. Otherwise a listing only differs from the last, as it does after a restore,
    /// or the object cannot be read.
    pub is_witnessed: bool,
}

type Listener<T> = Box<dyn Fn(&Change<'_, T>) + Send + Sync>;

/// A live copy of all objects of one kind.
pub struct Cache<T> {
    namespaces: RwLock<BTreeMap<String, BTreeMap<String, Arc<T>>>>,
    listeners: RwLock<Vec<Listener<T>>>,
    progress: watch::Sender<Progress>,
}

#[derive(Default)]
struct Progress {
    listed: bool,
    broken: Option<String>,
    /// The cache has changed and its listeners have not all heard yet.
    announcing: bool,
}

impl<T: Object> Cache<T> {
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
        let cache = Arc::new(Self {
            namespaces: RwLock::default(),
            listeners: RwLock::new(vec![Box::new(listener)]),
            progress: watch::Sender::default(),
        });
        tokio::spawn(cache.clone().mirror(events, slim));
        cache
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        self.namespaces.read().get(namespace)?.get(name).cloned()
    }

    /// In order of name.
    pub fn list(&self, namespace: &str) -> Vec<Arc<T>> {
        self.namespaces.read().get(namespace).map(|objects| objects.values().cloned().collect()).unwrap_or_default()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.namespaces.read().values().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Calls `listener` after each later change, in order. It must be quick.
    pub fn listen(&self, listener: impl Fn(&Change<'_, T>) + Send + Sync + 'static) {
        self.listeners.write().push(Box::new(listener));
    }

    /// Waits until an object passes the test, and gives it. It may be absent.
    pub async fn wait_for(&self, namespace: &str, name: &str, test: impl Fn(Option<&T>) -> bool) -> Option<Arc<T>> {
        let mut found = None;
        let passes = |progress: &Progress| {
            found = self.get(namespace, name);
            !progress.announcing && test(found.as_deref())
        };
        let _ = self.progress.subscribe().wait_for(passes).await;
        found
    }

    /// Waits for the first full listing.
    pub async fn listed(&self) {
        let _ = self.progress.subscribe().wait_for(|progress| progress.listed).await;
    }

    pub fn is_listed(&self) -> bool {
        self.progress.borrow().listed
    }

    /// Waits for the first full listing, unless the watch is broken.
    pub async fn live(&self) -> Result<(), String> {
        let _ = self.progress.subscribe().wait_for(|progress| progress.listed || progress.broken.is_some()).await;
        self.progress.borrow().broken.clone().map_or(Ok(()), Err)
    }

    /// Waits until the cache and its listeners have seen this version of an object or a later one, or for `None`
    /// until they have seen it go.
    pub async fn reached(&self, namespace: &str, name: &str, version: Option<&str>) {
        let version = version.map(|version| version.parse::<u64>().unwrap_or(0));
        let is_seen = |object: Option<&T>| {
            let cached = object.map(|object| object.version().parse().unwrap_or(u64::MAX));
            if version.is_some() { cached >= version } else { cached.is_none() }
        };
        self.wait_for(namespace, name, is_seen).await;
    }

    async fn mirror(self: Arc<Self>, mut events: impl futures::Stream<Item = Event> + Unpin, slim: fn(&mut T)) {
        let mut unconfirmed = HashSet::<(String, String)>::new();
        let mut is_listing = false;
        while let Some(event) = events.next().await {
            match event {
                Event::Listing => {
                    is_listing = true;
                    unconfirmed = self.all().iter().map(|old| (old.namespace().into(), old.name().into())).collect();
                }
                Event::Listed => {
                    is_listing = false;
                    for (namespace, name) in std::mem::take(&mut unconfirmed) {
                        self.set(&namespace, &name, None, false);
                    }
                    self.progress.send_replace(Progress { listed: true, ..Progress::default() });
                }
                Event::Applied(id, json) => {
                    // An unreadable object harms only itself.
                    let mut object = json.parse::<T>().inspect_err(|error| tracing::warn!("{id}: {error}")).ok();
                    if let Some(object) = &mut object {
                        object.meta_mut().managed_fields = None;
                        slim(object);
                    }
                    let is_witnessed = !is_listing && object.is_some();
                    self.set(&id.namespace, &id.name, object, is_witnessed);
                    unconfirmed.remove(&(id.namespace, id.name));
                }
                Event::Deleted(id) => self.set(&id.namespace, &id.name, None, true),
                Event::Broken(reason) => {
                    let reason = format!("cannot watch {}: {reason}", T::kind().plural);
                    tracing::warn!("{reason}");
                    self.progress.send_modify(|progress| progress.broken = Some(reason));
                }
            }
        }
    }

    fn set(&self, namespace: &str, name: &str, new: Option<T>, is_witnessed: bool) {
        let (old, new) = (self.get(namespace, name), new.map(Arc::new));
        if old.as_deref().map(T::version) == new.as_deref().map(T::version) {
            return;
        }
        self.progress.send_modify(|progress| progress.announcing = true);
        {
            let mut namespaces = self.namespaces.write();
            let objects = namespaces.entry(namespace.into()).or_default();
            match &new {
                Some(object) => objects.insert(name.into(), object.clone()),
                None => objects.remove(name),
            };
            if objects.is_empty() {
                namespaces.remove(namespace);
            }
        }
        let change = Change { namespace, name, old: old.as_deref(), new: new.as_deref(), is_witnessed };
        self.listeners.read().iter().for_each(|listener| listener(&change));
        self.progress.send_modify(|progress| progress.announcing = false);
    }
}
