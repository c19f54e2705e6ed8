//! Changes to a cluster's own objects, such as pods. Only a store that is a cluster has them.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;

use futures::stream::BoxStream;
use meitner_resources::Kind;

use crate::Json;

pub trait Observer: Send + Sync {
    /// Each existing object as added, then every change. It is read only as fast as it is polled, and never
    /// ends: after an error, the next poll opens it again, and what was missed comes as one change for each object.
    fn observe(&self, selection: Selection) -> BoxStream<'static, Result<Observation, Box<dyn Error + Send + Sync>>>;
}

pub struct Selection {
    pub kind: Kind,
    pub namespace: String,
    /// An object must have them all.
    pub labels: BTreeMap<String, String>,
}

pub struct Observation {
    pub verb: Verb,
    pub name: String,
    pub object: Json,
}

/// What has happened to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Added,
    Modified,
    Deleted,
}

impl Verb {
    /// As Kubernetes spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
        }
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
