//! The objects that make up a function, and the `ETag` that stands for them together.

use std::sync::Arc;

use meitner_resources::{Function, HTTPTrigger, Object, Package, annotations};
use serde_json::{Value, json};

use crate::Result;
use crate::api::Caller;
use crate::request::conditions::{IfMatch, Tag};

/// The platform writes these by itself.
const NOT_TAGGED: [&str; 4] =
    [annotations::AUTHORSHIP, annotations::RELEASED, annotations::UPDATED_AT, annotations::UNFINISHED];

pub struct FunctionObjects {
    pub function: Function,
    pub trigger: Option<HTTPTrigger>,
    pub package: Option<Package>,
}

impl FunctionObjects {
    pub async fn read(caller: &Caller, name: &str) -> Result<Self> {
        let function = Arc::unwrap_or_clone(caller.function(name)?);
        let trigger = caller.services.deploys.routes.of(&caller.tenant.name, name).map(Arc::unwrap_or_clone);
        let package = caller.get(function.spec.package_name()).await?;
        Ok(Self { function, trigger, package })
    }

    /// For a write, which must hold its lock.
    pub async fn matching(caller: &Caller, name: &str, condition: &IfMatch) -> Result<Self> {
        if condition.is_given() {
            // The change that it is to notice may have gone straight to the store.
            caller.services.catalog.catch_up(&caller.tenant.name).await?;
        }
        let objects = Self::read(caller, name).await?;
        condition.check(&objects.tag(), "function", name)?;
        Ok(objects)
    }

    /// Of what a tenant sets, so the course of a build does not change it.
    pub fn tag(&self) -> Tag {
        let code = self.package.as_ref().map(|package| match package.source() {
            Some(_) => json!([package.spec.source, package.spec.buildcmd]),
            None => json!(package.spec.deployment),
        });
        let route = self.trigger.as_ref().map(|trigger| json!([identity(trigger), trigger.spec]));
        Tag::of(&json!([identity(&self.function), self.function.spec, route, code]))
    }
}

fn identity(object: &impl Object) -> Value {
    let annotations = object.meta().annotations.iter().flatten();
    let tagged: Vec<_> = annotations.filter(|(key, _)| !NOT_TAGGED.contains(&key.as_str())).collect();
    json!([object.uid(), tagged])
}
