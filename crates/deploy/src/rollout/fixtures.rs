//! A store in memory, and a trial that only pretends to load.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use futures::channel::mpsc;
use futures::stream::BoxStream;
use meitner_resources::{Function, HTTPTrigger, Kind, Object};
use meitner_store::{Backend, Event, Id, Json, Page, StoreError, Write};
use meitner_tenancy::Tenant;
use meitner_wire::{Failure, FailureKind};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::runner::Runner;

/// Like a cluster, it has no transactions. SQLite would work on a thread, which a paused clock does not wait for.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// By kind and name, since the tests have one namespace.
    objects: BTreeMap<(&'static str, String), (Id, Json)>,
    version: u64,
    watches: Vec<(Kind, mpsc::UnboundedSender<Event>)>,
    /// Writes of this kind fail.
    broken: Option<Kind>,
}

impl MemoryStore {
    pub fn break_writes_of(&self, kind: Option<Kind>) {
        self.0.lock().broken = kind;
    }

    /// The same objects, without those who watch them.
    pub fn copy(&self) -> Self {
        let contents = self.0.lock();
        let copy = Contents { objects: contents.objects.clone(), version: contents.version, ..Contents::default() };
        Self(Arc::new(Mutex::new(copy)))
    }
}

impl Contents {
    fn write(&mut self, write: Write) -> Result<Option<Json>, StoreError> {
        let id = write.id().clone();
        if self.broken == Some(id.kind) {
            return Err(StoreError::Unavailable("it is broken".into()));
        }
        let key = (id.kind.name, id.name.clone());
        let stored_version = self.objects.get(&key).map(|(_, json)| json.metadata().unwrap().resource_version.unwrap());
        let mut object = match (write, stored_version) {
            (Write::Create(_, object), None) => object,
            (Write::Create(..), Some(_)) => return Err(StoreError::Exists(id)),
            (Write::Replace(_, object), Some(version)) if object["metadata"]["resourceVersion"] == version => object,
            (Write::Replace(..), Some(_)) => return Err(StoreError::Conflict(id)),
            (Write::Replace(..), None) => return Err(StoreError::NotFound(id)),
            (Write::Delete(_), _) => {
                self.objects.remove(&key);
                self.announce(id.kind, &Event::Deleted(id));
                return Ok(None);
            }
        };
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        let json = Json(object.to_string().into());
        self.objects.insert(key, (id.clone(), json.clone()));
        self.announce(id.kind, &Event::Applied(id, json.clone()));
        Ok(Some(json))
    }

    fn announce(&self, kind: Kind, event: &Event) {
        for (_, watch) in self.watches.iter().filter(|(watched, _)| *watched == kind) {
            watch.unbounded_send(event.clone()).unwrap();
        }
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (Id, Json)> {
        self.objects.values().filter(move |(id, _)| id.kind == kind).cloned()
    }
}

#[async_trait]
impl Backend for MemoryStore {
    async fn get(&self, id: Id) -> Result<Option<Json>, StoreError> {
        Ok(self.0.lock().objects.get(&(id.kind.name, id.name)).map(|(_, json)| json.clone()))
    }

    async fn list(&self, kind: Kind, _: Option<String>) -> Result<Vec<Json>, StoreError> {
        Ok(self.0.lock().of_kind(kind).map(|(_, json)| json).collect())
    }

    async fn page(&self, kind: Kind, _: String, _: Option<String>) -> Result<Page, StoreError> {
        Ok(Page { objects: self.list(kind, None).await?, next: None })
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Option<Json>>, StoreError> {
        let mut contents = self.0.lock();
        writes.into_iter().map(|write| contents.write(write)).collect()
    }

    async fn set_status(&self, _: Id, _: String, _: meitner_store::StatusFields) -> Result<Json, StoreError> {
        unreachable!("a rollout writes no status")
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Event> {
        let mut contents = self.0.lock();
        let mut listing = vec![Event::Listing];
        listing.extend(contents.of_kind(kind).map(|(id, json)| Event::Applied(id, json)));
        listing.push(Event::Listed);
        let (sender, changes) = mpsc::unbounded();
        contents.watches.push((kind, sender));
        futures::stream::iter(listing).chain(changes).boxed()
    }
}

/// What the next trials do.
#[derive(Clone, Copy, PartialEq)]
pub enum Trials {
    Load,
    FailToLoad,
    FindNoCell,
    /// Until they are told otherwise.
    Hang,
}

pub struct FakeRunner {
    pub tenant: watch::Sender<Arc<Tenant>>,
    pub trials: watch::Sender<Trials>,
    /// The functions whose trials have begun.
    pub tried: Mutex<Vec<Function>>,
    /// A path that another tenant's route has.
    pub foreign_path: &'static str,
}

#[async_trait]
impl Runner for FakeRunner {
    async fn active_tenant(&self, _: &str) -> Arc<Tenant> {
        self.tenant.subscribe().wait_for(|tenant| !tenant.is_suspended).await.unwrap().clone()
    }

    async fn try_load(&self, _: &Tenant, function: &Function) -> Result<(), Failure> {
        self.tried.lock().push(function.clone());
        let trials = *self.trials.subscribe().wait_for(|trials| *trials != Trials::Hang).await.unwrap();
        match trials {
            Trials::FailToLoad => Err(FailureKind::Load.because(format!("{} has a typo", function.name()))),
            Trials::FindNoCell => Err(FailureKind::Unavailable.because("no cell")),
            Trials::Load | Trials::Hang => Ok(()),
        }
    }

    async fn release(&self, _: &Tenant, _: &Function, _: &str) -> Result<(), Failure> {
        Ok(())
    }

    async fn keep_version(&self, _: &str, _: &str) {}

    async fn keep_preview(&self, _: &Function, _: &Function, _: &str) -> crate::Result<()> {
        Ok(())
    }

    fn would_take_over(&self, _: &HTTPTrigger, new: &HTTPTrigger) -> bool {
        new.spec.path() == self.foreign_path
    }
}
