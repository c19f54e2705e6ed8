//! The kinds that a spec directory manages, behind one interface in which objects are JSON.

use std::marker::PhantomData;

use async_trait::async_trait;
use meitner_resources::admission::Admissible;
use meitner_resources::review::is_optional;
use meitner_resources::rules::Invalid;
use meitner_resources::{
    Environment, Function, FunctionAlias, HTTPTrigger, KubernetesWatchTrigger, MessageQueueTrigger, Package,
    TimeTrigger,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::normalize::{FieldError, normalize};
use crate::Result;
use crate::connection::Connection;

/// In the order of applying: each may refer to those before it.
pub const KINDS: [&dyn Managed; 8] = [
    &Typed::<Environment>(PhantomData),
    &Typed::<Package>(PhantomData),
    &Typed::<Function>(PhantomData),
    &Typed::<FunctionAlias>(PhantomData),
    &Typed::<HTTPTrigger>(PhantomData),
    &Typed::<KubernetesWatchTrigger>(PhantomData),
    &Typed::<TimeTrigger>(PhantomData),
    &Typed::<MessageQueueTrigger>(PhantomData),
];

#[async_trait(?Send)]
pub trait Managed {
    fn name(&self) -> &'static str;
    fn normalize(&self, object: Value, unknown: &mut Vec<String>) -> Result<Value, FieldError>;
    /// The first rule that it breaks.
    fn violation(&self, object: &Value) -> Option<Invalid>;
    async fn list(&self, connection: &Connection, everywhere: bool) -> Result<Vec<Value>>;
    fn is_optional(&self) -> bool;
    /// Creates it, or replaces the version that it names.
    async fn write(&self, connection: &Connection, object: Value) -> Result<Value>;
    async fn delete(&self, connection: &Connection, name: &str) -> Result<()>;

    fn is_trigger(&self) -> bool {
        self.name().ends_with("Trigger")
    }
}

struct Typed<T>(PhantomData<T>);

#[async_trait(?Send)]
impl<T: Admissible + JsonSchema> Managed for Typed<T> {
    fn name(&self) -> &'static str {
        T::KIND
    }

    fn normalize(&self, object: Value, unknown: &mut Vec<String>) -> Result<Value, FieldError> {
        normalize::<T>(object, unknown).map(|object| json!(object))
    }

    fn violation(&self, object: &Value) -> Option<Invalid> {
        let object = <T as Deserialize>::deserialize(object).ok()?;
        object.check_name().and_then(|()| object.check()).err()
    }

    async fn list(&self, connection: &Connection, everywhere: bool) -> Result<Vec<Value>> {
        let objects: Vec<T> = if everywhere { connection.list_everywhere().await } else { connection.list().await }?;
        Ok(objects.iter().map(|object| json!(object)).collect())
    }

    fn is_optional(&self) -> bool {
        is_optional(T::kind())
    }

    async fn write(&self, connection: &Connection, object: Value) -> Result<Value> {
        let object: T = serde_json::from_value(object)?;
        let is_new = object.version().is_empty();
        let written = if is_new { connection.create(&object).await? } else { connection.replace(&object).await? };
        Ok(json!(written))
    }

    async fn delete(&self, connection: &Connection, name: &str) -> Result<()> {
        connection.delete::<T>(name).await
    }
}

/// What tells objects apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Id<'a> {
    pub fn of(object: &'a Value) -> Self {
        let metadata = &object["metadata"];
        Self { kind: text(&object["kind"]), namespace: text(&metadata["namespace"]), name: text(&metadata["name"]) }
    }
}

impl std::fmt::Display for Id<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} '{:.253}'", self.kind, self.name)
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
