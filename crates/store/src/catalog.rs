use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{OptionFuture, join, try_join};
use meitner_resources::admission::Admissible;
use meitner_resources::{
    Environment, Function, FunctionAlias, FunctionVersion, HTTPTrigger, Language, Namespace, Object, ObjectMeta,
    Package, Pin,
};
use serde::{Deserialize, Serialize};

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
    /// These two are never listed in a cluster that lacks their kinds. Versions are without their literals.
    pub versions: Arc<Cache<FunctionVersion>>,
    pub aliases: Arc<Cache<FunctionAlias>>,
    followers: Option<Arc<dyn Followers>>,
}

impl Catalog {
    pub fn follow(store: Store) -> Self {
        Self {
            namespaces: store.cache(|_| ()),
            environments: store.cache(|_| ()),
            packages: store.cache(Package::strip_content),
            functions: store.cache(|_| ()),
            http_triggers: store.cache(|_| ()),
            versions: store.cache(FunctionVersion::strip_content),
            aliases: store.cache(|_| ()),
            followers: None,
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
        let _ = join(self.versions.live(), self.aliases.live()).await;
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

    /// The latest first.
    pub fn versions_of(&self, function: &Function) -> Vec<Arc<FunctionVersion>> {
        let mut versions = self.versions.list(function.namespace());
        versions.retain(|version| version.is_of(function));
        versions.sort_by_key(|version| Reverse(version.spec.sequence));
        versions
    }

    /// The version that a pin stands for, or why there is none. `lot` is from 0 to 99, for an alias of two.
    pub fn pinned(&self, function: &Function, pin: &Pin, lot: u8) -> Result<Arc<FunctionVersion>, String> {
        let missing = |what, name: &str| format!("function {:?} has no {what} {name:.100?}", function.name());
        let named = |name: &str| {
            let version = self.versions.get(function.namespace(), name);
            version.filter(|version| version.is_of(function)).ok_or_else(|| missing("version", name))
        };
        match pin {
            Pin::Version(name) => named(name),
            Pin::Alias(name) => {
                let alias = self.aliases.get(function.namespace(), name);
                let alias = alias.filter(|alias| alias.spec.function_name == function.name());
                named(alias.ok_or_else(|| missing("alias", name))?.spec.draw(lot))
            }
        }
    }

    /// This catalog, with commits that also wait for other processes.
    pub fn followed_by(&self, followers: impl Followers) -> Self {
        Self { followers: Some(Arc::new(followers)), ..self.clone() }
    }

    /// Commits, then waits until the caches and all that listens to them have seen it, here and in the followers.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Written>, StoreError> {
        let written = self.store.commit(writes).await?;
        let stamps = Vec::from_iter(written.iter().map(Stamp::of));
        let elsewhere = OptionFuture::from(self.followers.as_ref().map(|followers| followers.reach(&stamps)));
        let _ = tokio::time::timeout(CATCH_UP, join(self.reach(&stamps), elsewhere)).await;
        Ok(written)
    }

    /// Waits until the caches and all that listens to them have seen these, for as long as that takes.
    pub async fn reach(&self, stamps: &[Stamp]) {
        for stamp in stamps {
            reach(&self.namespaces, stamp).await;
            reach(&self.environments, stamp).await;
            reach(&self.packages, stamp).await;
            reach(&self.functions, stamp).await;
            reach(&self.http_triggers, stamp).await;
            reach(&self.versions, stamp).await;
            reach(&self.aliases, stamp).await;
        }
    }

    /// Waits until a namespace's Functions and HTTPTriggers are here as they are in the store, whoever wrote them.
    pub async fn catch_up(&self, namespace: &str) -> Result<(), StoreError> {
        let both =
            try_join(self.match_store(&self.functions, namespace), self.match_store(&self.http_triggers, namespace));
        let behind = |_| StoreError::Unavailable("this console has not seen the latest changes; try again".into());
        tokio::time::timeout(CATCH_UP, both).await.map_err(behind)?.map(drop)
    }

    async fn match_store<T: Object>(&self, cache: &Cache<T>, namespace: &str) -> Result<(), StoreError> {
        let mut pause = Duration::from_millis(5);
        loop {
            let (stored, cached) = (self.store.list::<T>(Some(namespace)).await?, cache.list(namespace));
            let stamp = |object: &T| (object.name().to_owned(), object.version().to_owned());
            if BTreeSet::from_iter(stored.iter().map(stamp)) == cached.iter().map(|it| stamp(it)).collect() {
                return Ok(());
            }
            tokio::time::sleep(pause).await;
            pause *= 2;
        }
    }
}

/// The catalogs of other processes, in which a client must find what it has just written through this one.
#[async_trait]
pub trait Followers: Send + Sync + 'static {
    /// Returns when each has reached these, or has been given up on.
    async fn reach(&self, stamps: &[Stamp]);
}

/// What a write has made of an object.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    kind: String,
    namespace: String,
    name: String,
    /// `None` after a delete.
    version: Option<String>,
}

impl Stamp {
    fn of(Written { id, object }: &Written) -> Self {
        #[derive(Deserialize)]
        struct Stamped {
            metadata: ObjectMeta,
        }

        let version = |json: &crate::Json| json.parse::<Stamped>().ok()?.metadata.resource_version;
        let version = object.as_ref().map(|json| version(json).unwrap_or_default());
        Self { kind: id.kind.name.into(), namespace: id.namespace.clone(), name: id.name.clone(), version }
    }

    /// The namespace that the object is in, or that it is.
    pub fn home(&self) -> &str {
        if self.namespace.is_empty() { &self.name } else { &self.namespace }
    }
}

async fn reach<T: Object>(cache: &Cache<T>, stamp: &Stamp) {
    if stamp.kind == T::kind().name {
        cache.reached(&stamp.namespace, &stamp.name, stamp.version.as_deref()).await;
    }
}
