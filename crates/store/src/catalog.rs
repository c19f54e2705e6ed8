use std::sync::Arc;
use std::time::Duration;

use meitner_resources::admission::Admissible;
use meitner_resources::{Environment, Function, HTTPTrigger, Language, Namespace, Object, ObjectMeta, Package};
use serde::Deserialize;

use crate::{Cache, Store, StoreError, Write, Written};

/// How long a writer waits to see its own write. It is durable either way.
const CATCH_UP: Duration = Duration::from_secs(5);

/// A live copy of the objects that calls depend on: one watch for each kind, however many tenants there are.
#[derive(Clone)]
pub struct Catalog {
    pub store: Store,
    pub namespaces: Arc<Cache<Namespace>>,
    pub environments: Arc<Cache<Environment>>,
    /// Without their literals and build logs.
    pub packages: Arc<Cache<Package>>,
    pub functions: Arc<Cache<Function>>,
    pub http_triggers: Arc<Cache<HTTPTrigger>>,
}

impl Catalog {
    pub fn follow(store: Store) -> Self {
        Self {
            namespaces: store.cache(|_| ()),
            environments: store.cache(|_| ()),
            packages: store.cache(Package::strip_content),
            functions: store.cache(|_| ()),
            http_triggers: store.cache(|_| ()),
            store,
        }
    }

    /// Waits for the first full listing of every kind.
    pub async fn listed(&self) {
        self.namespaces.listed().await;
        self.environments.listed().await;
        self.packages.listed().await;
        self.functions.listed().await;
        self.http_triggers.listed().await;
    }

    /// Waits for the first full listing of every kind, unless a watch is broken.
    pub async fn live(&self) -> Result<(), String> {
        self.namespaces.live().await?;
        self.environments.live().await?;
        self.packages.live().await?;
        self.functions.live().await?;
        self.http_triggers.live().await
    }

    /// An Environment that may be used, or why there is none.
    pub fn environment(&self, namespace: &str, name: &str) -> Result<Arc<Environment>, String> {
        let found = self.environments.get(namespace, name);
        let found = found.ok_or_else(|| format!("Environment {name:.64?} does not exist"))?;
        found.check().map_err(|invalid| format!("Environment {name:?} is invalid: {invalid}")).map(|()| found)
    }

    /// The built-in runtime of an Environment, or why there is none.
    pub fn language(&self, namespace: &str, environment: &str) -> Result<Language, String> {
        let found = self.environment(namespace, environment)?;
        found.language().ok_or_else(|| format!("image {:.256?} is not a built-in runtime", found.spec.runtime.image))
    }

    /// Commits, then waits until the caches and all that listens to them have seen it.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Written>, StoreError> {
        let written = self.store.commit(writes).await?;
        let caught_up = async {
            for write in &written {
                reach(&self.namespaces, write).await;
                reach(&self.environments, write).await;
                reach(&self.packages, write).await;
                reach(&self.functions, write).await;
                reach(&self.http_triggers, write).await;
            }
        };
        let _ = tokio::time::timeout(CATCH_UP, caught_up).await;
        Ok(written)
    }
}

async fn reach<T: Object>(cache: &Cache<T>, write: &Written) {
    #[derive(Deserialize)]
    struct Stamped {
        metadata: ObjectMeta,
    }

    if write.id.kind == T::kind() {
        let version = |json: &crate::Json| json.parse::<Stamped>().ok()?.metadata.resource_version;
        let version = write.object.as_ref().map(|json| version(json).unwrap_or_default());
        cache.reached(&write.id.namespace, &write.id.name, version.as_deref()).await;
    }
}
