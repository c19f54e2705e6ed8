//! Typed objects with versions and watches.
//!
//! [`Backend`] is the seam: it keeps JSON. [`Store`] adds the types, and [`Catalog`] keeps a live copy in memory.
//! This crate must not know about tenants, cells or HTTP, nor which backend is running.

mod backend;
mod cache;
mod cached;
mod catalog;
mod error;
mod observer;
pub mod sqlite;
mod troubles;

use std::sync::Arc;

pub use backend::{Backend, Event, Id, Json, Notice, Page, StatusFields, Write};
pub use cache::{Cache, Change};
pub use cached::Cached;
pub use catalog::{Catalog, Followers, Stamp};
pub use error::{EnvironmentError, PinError, StoreError, WatchError};
use futures::stream::{BoxStream, StreamExt};
use meitner_resources::{Kind, Object, Reported, rules};
pub use observer::{Observation, Observer, Selection, Verb};
pub use troubles::{Trouble, Troubles};

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    pub troubles: Arc<Troubles>,
}

impl Store {
    pub fn new(backend: impl Backend) -> Self {
        Self { backend: Arc::new(backend), troubles: Arc::default() }
    }

    pub fn has_transactions(&self) -> bool {
        self.backend.has_transactions()
    }

    /// See [`Backend::close`].
    pub async fn close(&self) -> Result<(), StoreError> {
        self.backend.close().await
    }

    pub async fn get<T: Object>(&self, namespace: &str, name: &str) -> Result<Option<T>, StoreError> {
        let id = Id { kind: T::kind(), namespace: namespace.into(), name: name.into() };
        self.get_json(id).await?.map(|json| json.parse()).transpose()
    }

    pub async fn get_json(&self, id: Id) -> Result<Option<Json>, StoreError> {
        // The name may come from a request, and goes into a URL.
        if rules::subdomain("name", &id.name).is_err() {
            return Ok(None);
        }
        self.backend.get(id).await
    }

    pub async fn list_json(&self, kind: Kind, namespace: &str) -> Result<Vec<Json>, StoreError> {
        self.backend.list(kind, Some(namespace.into())).await
    }

    /// See [`Backend::page`].
    pub async fn page(&self, kind: Kind, namespace: &str, from: Option<String>) -> Result<Page, StoreError> {
        self.backend.page(kind, namespace.into(), from).await
    }

    /// Visits the objects of one namespace, with only a page of them in memory.
    pub async fn visit(&self, kind: Kind, namespace: &str, mut visit: impl FnMut(Json)) -> Result<(), StoreError> {
        let mut from = None;
        loop {
            let Page { objects, next } = self.page(kind, namespace, from).await?;
            for object in objects {
                visit(object);
            }
            if next.is_none() {
                return Ok(());
            }
            from = next;
        }
    }

    pub async fn count(&self, kind: Kind, namespace: &str) -> Result<usize, StoreError> {
        let mut count = 0;
        self.visit(kind, namespace, |_| count += 1).await?;
        Ok(count)
    }

    /// The objects of one namespace, or of all, in order of name. One that does not parse is left out, as it is
    /// from a [`Cache`], which logs it.
    pub async fn list<T: Object>(&self, namespace: Option<&str>) -> Result<Vec<T>, StoreError> {
        let objects = self.backend.list(T::kind(), namespace.map(Into::into)).await?;
        Ok(objects.iter().filter_map(|json| json.parse().ok()).collect())
    }

    /// See [`Backend::watch`].
    pub fn watch_json(&self, kind: Kind) -> BoxStream<'static, Event> {
        self.backend.watch(kind)
    }

    /// A live copy of a kind. `slim` drops what need not be kept in memory.
    pub fn cache<T: Object>(&self, slim: fn(&mut T)) -> Arc<Cache<T>> {
        Cache::follow(self.backend.watch(T::kind()), slim)
    }

    /// A live copy of one of Fission's kinds, whose listeners do not hear of what is only reported.
    pub fn cache_reported<T: Reported>(&self) -> Arc<Cache<T>> {
        Cache::follow_reported(self.backend.watch(T::kind()))
    }

    /// Visits every object of a kind in a fresh listing, without holding them all in memory.
    pub async fn scan<T: Object>(&self, mut visit: impl FnMut(T)) -> Result<(), StoreError> {
        self.scan_json(T::kind(), |_, json| json.parse().map(&mut visit)).await
    }

    pub async fn scan_json(
        &self,
        kind: Kind,
        mut visit: impl FnMut(Id, Json) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut events = self.backend.watch(kind);
        loop {
            match events.next().await {
                Some(Event::Applied(id, json)) => visit(id, json)?,
                Some(Event::Listing | Event::Deleted(_)) => {}
                Some(Event::Listed) => return Ok(()),
                Some(Event::Broken(reason)) => return Err(StoreError::Unavailable(reason.into())),
                None => return Err(StoreError::Unavailable("the listing broke off".into())),
            }
        }
    }

    pub async fn create<T: Object>(&self, object: &T) -> Result<T, StoreError> {
        self.write(Write::create(object)?).await
    }

    /// Fails with a conflict if the object has changed since it was read.
    pub async fn replace<T: Object>(&self, object: &T) -> Result<T, StoreError> {
        self.write(Write::replace(object)?).await
    }

    /// See [`Backend::commit`].
    pub async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Written>, StoreError> {
        let ids: Vec<_> = writes.iter().map(|write| write.id().clone()).collect();
        let results = self.backend.commit(writes).await?;
        Ok(ids.into_iter().zip(results).map(|(id, object)| Written { id, object }).collect())
    }

    /// See [`Backend::set_status`].
    pub async fn set_status(&self, id: Id, version: String, fields: StatusFields) -> Result<Json, StoreError> {
        self.backend.set_status(id, version, fields).await
    }

    /// See [`Backend::report`]. It does not wait.
    pub fn report(&self, notice: Notice) {
        let backend = self.backend.clone();
        tokio::spawn(async move { backend.report(notice).await });
    }

    pub fn observer(&self) -> Result<&dyn Observer, StoreError> {
        let refusal = || StoreError::Invalid("watch triggers need a cluster, and this platform is standalone".into());
        self.backend.observer().ok_or_else(refusal)
    }

    async fn write<T: Object>(&self, write: Write) -> Result<T, StoreError> {
        let id = write.id().clone();
        let stored = self.backend.commit(vec![write]).await?.pop().flatten();
        stored.ok_or(StoreError::NotFound(id))?.parse()
    }
}

/// The result of one write.
pub struct Written {
    pub id: Id,
    /// As it is now stored; `None` after a delete.
    pub object: Option<Json>,
}
