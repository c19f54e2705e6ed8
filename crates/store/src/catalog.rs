//! The caches that every role reads, and writes that wait to be seen in them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{OptionFuture, join, try_join};
use meitner_resources::admission::Admissible;
use meitner_resources::{
    Environment, Function, FunctionAlias, FunctionVersion, HTTPTrigger, Language, Namespace, Object, Package, Pin,
};
use meitner_tasks::Backoff;
use serde::{Deserialize, Serialize};

use crate::{Cache, EnvironmentError, Id, PinError, Store, StoreError, WatchError, Write, Written};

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
            environments: store.cache_reported(),
            packages: store.cache_reported(),
            functions: store.cache_reported(),
            http_triggers: store.cache_reported(),
            versions: store.cache_reported(),
            aliases: store.cache_reported(),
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
        // A cluster may lack these two kinds, and then their watches stay broken.
        let _ = join(self.versions.live(), self.aliases.live()).await;
    }

    /// Waits for the first full listing of every kind, unless a watch is broken.
    pub async fn live(&self) -> Result<(), WatchError> {
        self.namespaces.live().await?;
        self.environments.live().await?;
        self.packages.live().await?;
        self.functions.live().await?;
        self.http_triggers.live().await
    }

    /// An Environment that exists and keeps the rules.
    pub fn environment(&self, namespace: &str, name: &str) -> Result<Arc<Environment>, EnvironmentError> {
        let Some(environment) = self.environments.get(namespace, name) else {
            return Err(EnvironmentError::Missing { name: name.into() });
        };
        environment.check().map_err(|cause| EnvironmentError::Invalid { name: name.into(), cause })?;
        Ok(environment)
    }

    /// The built-in runtime of an Environment.
    pub fn language(&self, namespace: &str, environment: &str) -> Result<Language, EnvironmentError> {
        let found = self.environment(namespace, environment)?;
        found.language().ok_or_else(|| EnvironmentError::NotBuiltIn { image: found.spec.runtime.image.clone() })
    }

    /// The latest first.
    pub fn versions_of(&self, function: &Function) -> Vec<Arc<FunctionVersion>> {
        let mut versions = self.versions.list(function.namespace());
        versions.retain(|version| version.is_of(function));
        versions.sort_by_key(|version| Reverse(version.spec.sequence));
        versions
    }

    /// The version that a pin stands for. `roll`, from 0 to 99, chooses between the two versions of a weighted alias.
    pub fn pinned(&self, function: &Function, pin: &Pin, roll: u8) -> Result<Arc<FunctionVersion>, PinError> {
        match pin {
            Pin::Version(name) => self.version(function, name),
            Pin::Alias(name) => {
                let alias = self.alias(function, name)?;
                self.version(function, alias.spec.version_for(roll))
            }
        }
    }

    fn version(&self, function: &Function, name: &str) -> Result<Arc<FunctionVersion>, PinError> {
        match self.versions.get(function.namespace(), name) {
            Some(version) if version.is_of(function) => Ok(version),
            _ => Err(PinError::NoVersion { function: function.name().into(), name: name.into() }),
        }
    }

    fn alias(&self, function: &Function, name: &str) -> Result<Arc<FunctionAlias>, PinError> {
        match self.aliases.get(function.namespace(), name) {
            Some(alias) if alias.spec.function_name == function.name() => Ok(alias),
            _ => Err(PinError::NoAlias { function: function.name().into(), name: name.into() }),
        }
    }

    /// This catalog, with commits that also wait for other processes.
    pub fn followed_by(&self, followers: impl Followers) -> Self {
        Self { followers: Some(Arc::new(followers)), ..self.clone() }
    }

    /// Changes a Namespace as it is stored now, and says whether that made a difference. The controller writes to it
    /// too, so `change` may be called again.
    pub async fn change_namespace<E: From<StoreError>>(
        &self,
        known: &Namespace,
        change: impl Fn(&mut Namespace) -> Result<(), E>,
    ) -> Result<bool, E> {
        const ATTEMPTS: usize = 10;

        let mut attempts = 0;
        loop {
            let stored = self.store.get::<Namespace>("", known.name()).await?;
            let stored = stored.filter(|stored| stored.uid() == known.uid());
            let stored = stored.ok_or_else(|| StoreError::NotFound(Id::of(known)))?;
            let mut changed = stored.clone();
            change(&mut changed)?;
            if changed == stored {
                return Ok(false);
            }
            attempts += 1;
            match self.commit(vec![Write::replace(&changed)?]).await {
                Ok(_) => return Ok(true),
                Err(StoreError::Conflict(_)) if attempts < ATTEMPTS => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Commits, then waits until the caches and all that listens to them have seen it, here and in the followers.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Written>, StoreError> {
        let written = self.store.commit(writes).await?;
        let stamps = written.iter().map(Stamp::of).collect::<Vec<_>>();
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
        let functions = self.match_store(&self.functions, namespace);
        let triggers = self.match_store(&self.http_triggers, namespace);
        let Ok(outcome) = tokio::time::timeout(CATCH_UP, try_join(functions, triggers)).await else {
            return Err(StoreError::Unavailable("this console has not seen the latest changes; try again".into()));
        };
        outcome?;
        Ok(())
    }

    /// Either side may be ahead of the other, so a change of the cache is not all that there is to wait for.
    async fn match_store<T: Object>(&self, cache: &Cache<T>, namespace: &str) -> Result<(), StoreError> {
        let mut backoff = Backoff::between(Duration::from_millis(5), CATCH_UP);
        loop {
            let stored = self.store.list::<T>(Some(namespace)).await?;
            let cached = cache.list(namespace);
            if names_and_versions(stored.iter()) == names_and_versions(cached.iter().map(Arc::as_ref)) {
                return Ok(());
            }
            backoff.wait().await;
        }
    }
}

fn names_and_versions<'a, T: Object>(objects: impl Iterator<Item = &'a T>) -> BTreeSet<(&'a str, &'a str)> {
    objects.map(|object| (object.name(), object.version())).collect()
}

/// The catalogs of other processes, in which a client must find what it has just written through this one.
#[async_trait]
pub trait Followers: Send + Sync + 'static {
    /// Returns when each has reached these, or has been given up on.
    async fn reach(&self, stamps: &[Stamp]);
}

/// Names an object and the version that a write gave it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stamp {
    kind: String,
    namespace: String,
    name: String,
    /// `None` after a delete.
    version: Option<String>,
}

impl Stamp {
    fn of(Written { id, object }: &Written) -> Self {
        // If the version cannot be read, a waiter settles for any version of the object.
        let version =
            object.as_ref().map(|json| json.metadata().unwrap_or_default().resource_version.unwrap_or_default());
        Self { kind: id.kind.name.into(), namespace: id.namespace.clone(), name: id.name.clone(), version }
    }

    /// The namespace that the object is in, or that it is.
    pub fn enclosing_namespace(&self) -> &str {
        if self.namespace.is_empty() { &self.name } else { &self.namespace }
    }
}

async fn reach<T: Object>(cache: &Cache<T>, stamp: &Stamp) {
    if stamp.kind == T::kind().name {
        cache.reached(&stamp.namespace, &stamp.name, stamp.version.as_deref()).await;
    }
}
