//! The platform's objects, as far as a spec directory is concerned with them.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use http::StatusCode;
use serde_json::Value;

use super::kinds::{Id, KINDS, Managed, text};
use crate::connection::Connection;
use crate::{Error, Result, output};

/// Annotations that say which directory an object came from.
pub const DEPLOYMENT_NAME: &str = "fission-name";
pub const DEPLOYMENT_UID: &str = meitner_resources::annotations::SPEC_UID;

pub struct Stored {
    uid: String,
    objects: Vec<Value>,
}

impl Stored {
    /// Those of these namespaces; with `everywhere`, of all, if the connection has the right.
    pub async fn read(
        connection: &Connection,
        uid: &str,
        namespaces: BTreeSet<&str>,
        everywhere: bool,
    ) -> Result<Self> {
        let list = async |kind: &dyn Managed| {
            if everywhere {
                match kind.list(connection, true).await {
                    Err(error) if error.has_status(StatusCode::FORBIDDEN) => output::trace(error),
                    listed => return listed,
                }
            }
            let mut objects = Vec::new();
            for namespace in &namespaces {
                objects.extend(kind.list(&connection.in_namespace(namespace)?, false).await?);
            }
            Ok(objects)
        };
        // With Fission v1.22 such a kind needed no CRD and no right. Writing one says what is missing.
        let list_if_known = async |kind: &dyn Managed| match list(kind).await {
            Err(error) if kind.is_optional() && is_unavailable(&error) => Ok(Vec::new()),
            listed => listed,
        };
        Ok(Self { uid: uid.into(), objects: try_join_all(KINDS.map(list_if_known)).await?.concat() })
    }

    pub fn get(&self, id: Id<'_>) -> Option<&Value> {
        self.objects.iter().find(|object| Id::of(object) == id)
    }

    pub fn owns(&self, object: &Value) -> bool {
        text(&object["metadata"]["annotations"][DEPLOYMENT_UID]) == self.uid
    }

    pub fn owned(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|object| self.owns(object))
    }

    /// Deletes the directory's own objects of a kind, if they pass the test, and says so. Gives how many.
    pub async fn delete(
        &self,
        connection: &Connection,
        kind: &dyn Managed,
        test: impl Fn(Id<'_>) -> bool,
    ) -> Result<usize> {
        let mut deleted = Tally::new(kind, "deleted");
        for id in self.owned().map(Id::of).filter(|&id| id.kind == kind.name() && test(id)) {
            match kind.delete(&connection.in_namespace(id.namespace)?, id.name).await {
                Ok(()) => deleted.names.push(id.name.into()),
                Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(deleted.names.len())
    }
}

/// Whether a cluster lacks a kind's CRD, or the user the right to list it.
fn is_unavailable(error: &Error) -> bool {
    matches!(error, Error::UnknownKind { .. }) || error.has_status(StatusCode::FORBIDDEN)
}

/// Prints a line such as `2 functions created: a, b` when it is dropped, and so also before an error.
pub struct Tally {
    noun: String,
    verb: &'static str,
    pub names: Vec<String>,
}

impl Tally {
    pub fn new(kind: &dyn Managed, verb: &'static str) -> Self {
        let noun = if kind.is_trigger() { kind.name().into() } else { kind.name().to_lowercase() };
        Self { noun, verb, names: Vec::new() }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        let Self { noun, verb, names } = &*self;
        let plural = if names.len() == 1 { "" } else { plural_suffix(noun) };
        if !names.is_empty() {
            output::done(format_args!("{} {noun}{plural} {verb}: {}", names.len(), names.join(", ")));
        }
    }
}

pub fn plural_suffix(noun: &str) -> &'static str {
    if noun.ends_with('s') { "es" } else { "s" }
}
