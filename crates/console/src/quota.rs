//! What a tenant has room for. These hold only under the tenant's lock.

use meitner_api::ErrorCode;
use meitner_custody::superseded;
use meitner_resources::{Function, HTTPTrigger, Kind, Object, Package, Quota, TimeTrigger, rules};
use meitner_router::{relative_route, split_prefix};
use meitner_tenancy::route_prefix;

use crate::{ApiError, Platform, Result};

pub fn one_more(what: &str, used: usize, limit: u64) -> Result<()> {
    if (used as u64) < limit {
        return Ok(());
    }
    Err(ApiError::new(
        ErrorCode::QuotaExceeded,
        format!("the quota of {what} is used up ({used} of {limit}); delete one first"),
    ))
}

impl Platform {
    /// What binds a tenant now.
    pub(crate) fn quota(&self, namespace: &str) -> Quota {
        let default = self.settings.quota;
        self.catalog.namespaces.get("", namespace).map_or(default, |namespace| default.for_tenant(&namespace))
    }

    pub(crate) fn counted_packages(&self, namespace: &str) -> usize {
        let packages = self.catalog.packages.list(namespace);
        let used = packages.iter().filter(|package| superseded(&self.catalog, package).is_none());
        // Superseded ones are about to be collected, but a tenant can make any package look like one.
        used.count().max(packages.len().saturating_sub(self.quota(namespace).functions as usize))
    }

    pub(crate) async fn has_room_for(&self, namespace: &str, kind: Kind) -> Result<()> {
        let (catalog, quota) = (&self.catalog, self.quota(namespace));
        if kind == Function::kind() {
            one_more("functions", catalog.functions.list(namespace).len(), quota.functions)
        } else if kind == HTTPTrigger::kind() {
            one_more("HTTP triggers", catalog.http_triggers.list(namespace).len(), quota.http_triggers)
        } else if kind == Package::kind() {
            one_more("packages", self.counted_packages(namespace), quota.packages)
        } else {
            let (what, limit) = if kind == TimeTrigger::kind() {
                ("time triggers", quota.time_triggers)
            } else {
                (kind.plural, quota.other_objects)
            };
            one_more(what, catalog.store.count(kind, namespace).await?, limit)
        }
    }

    /// The trigger's route is one that the tenant may have, and no other of its triggers has it.
    pub(crate) fn check_route(&self, trigger: &HTTPTrigger) -> Result<()> {
        let (namespace, path) = (trigger.namespace(), trigger.spec.path());
        // Only a whole object can bring a template, and has been checked as one.
        if !path.contains('{') {
            rules::route(path)?;
        }
        if split_prefix(path).is_some_and(|(prefix, _)| Some(prefix) != route_prefix(namespace)) {
            return Err(ApiError::bad_request(
                "route must not start with 12 hex digits other than the tenant's own prefix",
            ));
        }
        let is_rival = |other: &&std::sync::Arc<HTTPTrigger>| {
            other.name() != trigger.name()
                && relative_route(namespace, other.spec.path()) == relative_route(namespace, path)
        };
        match self.catalog.http_triggers.list(namespace).iter().find(is_rival) {
            Some(holder) => {
                Err(ApiError::conflict(format!("route {path} is taken by function {:?}", holder.spec.functionref.name)))
            }
            None => Ok(()),
        }
    }
}
