//! Changes to a cluster's own objects, such as pods. Only a store that is a cluster has them.

use std::collections::BTreeMap;

use futures::stream::BoxStream;
use meitner_resources::Kind;

use crate::Json;

pub trait Observer: Send + Sync {
    /// Each object that there is as `ADDED`, then every change. It is read only as fast as it is polled, and never
    /// ends: after an error, the next poll opens it again, and what was missed comes as one change for each object.
    fn observe(&self, selection: Selection) -> BoxStream<'static, Result<Observation, String>>;
}

pub struct Selection {
    pub kind: Kind,
    pub namespace: String,
    /// An object must have them all.
    pub labels: BTreeMap<String, String>,
}

pub struct Observation {
    /// `ADDED`, `MODIFIED` or `DELETED`.
    pub verb: &'static str,
    pub name: String,
    pub object: Json,
}
