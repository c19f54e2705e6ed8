//! The seam: somewhere to keep objects as JSON.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use meitner_resources::{Kind, Object, ObjectMeta};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Observer, StoreError};

/// Keeps objects as JSON, and gives each a UID, a creation time and a version that grows with every write.
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    async fn get(&self, id: Id) -> Result<Option<Json>, StoreError>;

    async fn list(&self, kind: Kind, namespace: Option<String>) -> Result<Vec<Json>, StoreError>;

    /// The next few objects of a namespace, in order of name. `from` is the last page's `next`.
    async fn page(&self, kind: Kind, namespace: String, from: Option<String>) -> Result<Page, StoreError>;

    /// Makes all the writes durable, in order, and gives each object as it is now stored. If one fails, none of the
    /// objects is created.
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Option<Json>>, StoreError>;

    /// Sets these fields of an object's status, and removes those that are null, if it still has this version. Gives
    /// the object as it is now stored. The version that a writer has read before is still good for a [`Write::Replace`].
    ///
    /// Where a cluster's CRD has no place for them, they are dropped, or the object is not found.
    async fn set_status(&self, id: Id, version: String, fields: StatusFields) -> Result<Json, StoreError>;

    /// For a clean stop: afterwards a store in a file is whole in that one file, and takes no more writes.
    async fn close(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Whether a commit is all or nothing even if this process dies during it.
    fn has_transactions(&self) -> bool {
        false
    }

    /// All objects of a kind, then every change. It never ends: after a gap it lists again.
    fn watch(&self, kind: Kind) -> BoxStream<'static, Event>;

    /// `None` unless the store is a cluster.
    fn observer(&self) -> Option<&dyn Observer> {
        None
    }

    /// Tells the object's owner. A notice may be lost.
    async fn report(&self, notice: Notice) {
        tracing::info!(tenant = notice.about.namespace, "{}: {}: {:?}", notice.about, notice.reason, notice.message);
    }
}

pub type StatusFields = serde_json::Map<String, serde_json::Value>;

/// A part of a listing. It has at most [`Page::MAX_BYTES`], provided that no object has more than 1 MiB.
#[derive(Default)]
pub struct Page {
    pub objects: Vec<Json>,
    /// `None` after the last.
    pub next: Option<String>,
}

impl Page {
    pub const MAX_BYTES: u64 = 8 << 20;
}

/// What Kubernetes calls an Event.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub about: Id,
    pub uid: String,
    pub is_warning: bool,
    /// One word, such as `Invalid`.
    pub reason: String,
    pub message: String,
}

impl Notice {
    pub fn normal(object: &impl Object, reason: &str, message: impl ToString) -> Self {
        Self {
            about: Id::of(object),
            uid: object.uid().into(),
            is_warning: false,
            reason: reason.into(),
            message: message.to_string(),
        }
    }

    pub fn warning(object: &impl Object, reason: &str, message: impl ToString) -> Self {
        Self { is_warning: true, ..Self::normal(object, reason, message) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Id {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn of<T: Object>(object: &T) -> Self {
        Self { kind: T::kind(), namespace: object.namespace().into(), name: object.name().into() }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?}", self.kind.name, self.name)
    }
}

/// One object.
#[derive(Clone, Debug)]
pub struct Json(pub Arc<str>);

impl Json {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, StoreError> {
        Ok(serde_json::from_str(&self.0)?)
    }

    /// Its metadata, even if the rest of it cannot be read as its kind.
    pub fn metadata(&self) -> Result<ObjectMeta, StoreError> {
        #[derive(Deserialize)]
        struct MetadataOnly {
            metadata: ObjectMeta,
        }

        Ok(self.parse::<MetadataOnly>()?.metadata)
    }
}

/// Of the status of one of Fission's kinds, only the [progress](meitner_resources::PROGRESS_FIELDS) is written.
#[derive(Debug)]
pub enum Write {
    Create(Id, serde_json::Value),
    /// Only if the stored version is still the object's own.
    Replace(Id, serde_json::Value),
    /// Does nothing if the object is gone. A Namespace takes its objects along.
    Delete(Id),
}

impl Write {
    pub fn create(object: &impl Object) -> Result<Self, StoreError> {
        Ok(Self::Create(Id::of(object), serde_json::to_value(object)?))
    }

    pub fn replace(object: &impl Object) -> Result<Self, StoreError> {
        Ok(Self::Replace(Id::of(object), serde_json::to_value(object)?))
    }

    pub fn delete(object: &impl Object) -> Self {
        Self::Delete(Id::of(object))
    }

    pub fn id(&self) -> &Id {
        match self {
            Self::Create(id, _) | Self::Replace(id, _) | Self::Delete(id) => id,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    /// A listing begins. Its objects come as `Applied`, one at a time, so that they need not all be in memory.
    Listing,
    /// The listing is complete: what it did not name is gone.
    Listed,
    Applied(Id, Json),
    Deleted(Id),
    /// The watch is broken for this reason, and is being retried.
    Broken(String),
}
