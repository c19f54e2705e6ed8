//! Live copies of the provisioned objects. Each cache is of one kind and one name, in all namespaces, which is all that
//! the controller has the right to see.

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::{LimitRange, ResourceQuota, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use meitner_resources::{Kind, Object};
use meitner_store::{Cache, Json, StoreError, WatchError};
use parking_lot::Mutex;

use super::item::{Item, Provisioned};
use crate::Cluster;

pub struct Caches(HashMap<Item, Box<dyn ItemCache>>);

impl Caches {
    pub fn follow(cluster: &Cluster) -> Self {
        let cache_of = |item: Item| match item {
            Item::Account(_) => follow::<ServiceAccount>(cluster, item),
            Item::Role(_) => follow::<Role>(cluster, item),
            Item::Grant(_) | Item::ControllerGrant | Item::ConsoleGrant => follow::<RoleBinding>(cluster, item),
            Item::Ingress | Item::Egress | Item::ConnectorEgress => follow::<NetworkPolicy>(cluster, item),
            Item::Quota | Item::PodQuota => follow::<ResourceQuota>(cluster, item),
            Item::Limits => follow::<LimitRange>(cluster, item),
        };
        Self(Item::ALL.into_iter().map(|item| (item, cache_of(item))).collect())
    }

    pub fn get(&self, item: Item, namespace: &str) -> Option<Provisioned> {
        self.0[&item].object(item, namespace)
    }

    /// Calls `changed` with the namespace of each object that is there already, and of each that comes, changes or
    /// goes from then on.
    pub fn listen(&self, changed: impl Fn(Item, &str) + Clone + Send + Sync + 'static) {
        for (&item, cache) in &self.0 {
            let changed = changed.clone();
            cache.follow_changes(Arc::new(move |namespace| changed(item, namespace)));
        }
    }

    /// Waits for the first listings. Fails while a watch is broken.
    pub async fn live(&self) -> Result<(), WatchError> {
        for item in Item::ALL {
            self.0[&item].health().await?;
        }
        Ok(())
    }
}

fn follow<T: Object>(cluster: &Cluster, item: Item) -> Box<dyn ItemCache> {
    Box::new(Cache::<Packed<T>>::follow(cluster.watch_named(T::kind(), item.name()), |_| ()))
}

/// A cache of whichever kind.
#[async_trait]
trait ItemCache: Send + Sync {
    fn object(&self, item: Item, namespace: &str) -> Option<Provisioned>;

    fn follow_changes(&self, changed: Arc<dyn for<'a> Fn(&'a str) + Send + Sync>);

    async fn health(&self) -> Result<(), WatchError>;
}

#[async_trait]
impl<T: Object> ItemCache for Arc<Cache<Packed<T>>> {
    fn object(&self, item: Item, namespace: &str) -> Option<Provisioned> {
        let packed = self.get(namespace, item.name())?;
        // It was parsed once before it was cached.
        let mut object = item.parse(&packed.json).ok()?;
        object.metadata_mut().namespace = Some(namespace.into());
        object.metadata_mut().resource_version = Some(packed.version.to_string());
        Some(object)
    }

    fn follow_changes(&self, changed: Arc<dyn for<'a> Fn(&'a str) + Send + Sync>) {
        let listener = changed.clone();
        self.listen(move |change| listener(change.namespace));
        for packed in self.all() {
            changed(&packed.namespace);
        }
    }

    async fn health(&self) -> Result<(), WatchError> {
        self.live().await
    }
}

/// A `T` that is kept as text. Every tenant has a dozen of these objects, which are much larger once they are parsed.
struct Packed<T> {
    /// Without what tells it from its like in other namespaces, so that they share one text.
    json: Arc<str>,
    namespace: Box<str>,
    name: Box<str>,
    version: Box<str>,
    kind: PhantomData<T>,
}

impl<T: Object> meitner_store::Cached for Packed<T> {
    fn kind() -> Kind {
        T::kind()
    }

    fn read(json: &Json) -> Result<Self, StoreError> {
        let mut object: T = json.parse()?;
        let name = object.name().into();
        let metadata = object.meta_mut();
        let namespace = metadata.namespace.take().unwrap_or_default().into();
        let version = metadata.resource_version.take().unwrap_or_default().into();
        // The API server keeps these when the object is replaced.
        metadata.uid = None;
        metadata.creation_timestamp = None;
        metadata.managed_fields = None;
        let json = shared(&serde_json::to_string(&object)?);
        Ok(Self { json, namespace, name, version, kind: PhantomData })
    }

    fn namespace(&self) -> &str {
        &self.namespace
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> &str {
        &self.version
    }
}

fn shared(text: &str) -> Arc<str> {
    static TEXTS: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);
    let mut texts = TEXTS.lock();
    if let Some(known) = texts.get(text) {
        return known.clone();
    }
    if texts.len() == texts.capacity() {
        texts.retain(|known| Arc::strong_count(known) > 1);
    }
    let new = Arc::<str>::from(text);
    texts.insert(new.clone());
    new
}
