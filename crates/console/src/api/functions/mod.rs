//! To a tenant a function is one thing. In the store it is a Function, its Package and its HTTPTrigger.

pub mod create;
pub mod delete;
pub mod describe;
pub mod invoke;
mod invoked;
pub mod load;
pub mod settings;
pub mod update;
pub mod versions;
mod whole;

use std::sync::Arc;

use meitner_resources::starter::trigger_name;
use meitner_resources::{Function, FunctionReference, HTTPTrigger, Language, Object};

use super::extract::Caller;
use crate::{ApiError, Result};

pub fn language_named(name: &str) -> Result<Language> {
    Language::named(name).ok_or_else(|| {
        ApiError::bad_request(format!("language must be one of {}", Language::ALL.map(Language::name).join(", ")))
    })
}

impl Caller {
    /// The trigger that the console made for a function, or else another that calls it.
    fn route_of(&self, function: &str) -> Option<Arc<HTTPTrigger>> {
        let triggers = self.platform.catalog.http_triggers.list(&self.tenant.name).into_iter();
        triggers.filter(|it| it.spec.functionref.name == function).min_by_key(|it| it.name() != trigger_name(function))
    }

    /// The alias or version that a reference names is one of the function's.
    pub(super) fn check_pin(&self, function: &Function, reference: &FunctionReference) -> Result<()> {
        if reference.alias.is_some() && reference.version.is_some() {
            return Err(ApiError::bad_request("give alias or version, not both"));
        }
        let pinned = reference.pin().map(|pin| self.platform.catalog.pinned(function, &pin, 0));
        pinned.transpose().map(drop).map_err(ApiError::bad_request)
    }

    fn language_of(&self, environment: &str) -> Result<Language> {
        let language = self.platform.catalog.language(&self.tenant.name, environment);
        language.map_err(|why| ApiError::bad_request(format!("environment cannot be used: {why}")))
    }
}
