//! What a tenant has room for. An answer holds only under the tenant's lock.

use meitner_custody::superseded;
use meitner_resources::{Function, HTTPTrigger, Kind, Object, Package, Quota, TimeTrigger};
use meitner_store::Catalog;

use crate::{DeployError, Result};

#[derive(Clone)]
pub struct Quotas {
    catalog: Catalog,
    default: Quota,
}

/// Fails unless there is room for one more of `what`.
pub fn one_more(what: &str, used: usize, limit: u64) -> Result<()> {
    if (used as u64) < limit { Ok(()) } else { Err(DeployError::OverQuota { what: what.into(), used, limit }) }
}

impl Quotas {
    pub(crate) fn new(catalog: Catalog, default: Quota) -> Self {
        Self { catalog, default }
    }

    /// What binds a tenant.
    pub fn of(&self, namespace: &str) -> Quota {
        match self.catalog.namespaces.get("", namespace) {
            Some(namespace) => self.default.for_tenant(&namespace),
            None => self.default,
        }
    }

    pub fn counted_packages(&self, namespace: &str) -> usize {
        let packages = self.catalog.packages.list(namespace);
        let in_use = packages.iter().filter(|package| superseded(&self.catalog, package).is_none()).count();
        // Superseded ones are about to be collected, but a tenant can make any package look like one.
        let at_least = packages.len().saturating_sub(self.of(namespace).functions as usize);
        in_use.max(at_least)
    }

    pub async fn has_room_for(&self, namespace: &str, kind: Kind) -> Result<()> {
        let catalog = &self.catalog;
        let quota = self.of(namespace);
        if kind == Function::kind() {
            one_more("functions", catalog.functions.list(namespace).len(), quota.functions)
        } else if kind == HTTPTrigger::kind() {
            one_more("HTTP triggers", catalog.http_triggers.list(namespace).len(), quota.http_triggers)
        } else if kind == Package::kind() {
            one_more("packages", self.counted_packages(namespace), quota.packages)
        } else if kind == TimeTrigger::kind() {
            one_more("time triggers", catalog.store.count(kind, namespace).await?, quota.time_triggers)
        } else {
            one_more(kind.plural, catalog.store.count(kind, namespace).await?, quota.other_objects)
        }
    }
}
