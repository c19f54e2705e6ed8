//! The verdict on each kind of object. It reads only memory.

mod code;
mod function;
mod triggers;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use meitner_resources::admission::Admissible;
use meitner_resources::{Environment, Function, FunctionAlias, FunctionVersion, Object, Truth, offered_tools};
use meitner_store::Cache;
use meitner_tenancy::{SUSPENDED, Tenant};

use crate::Shared;
use crate::entry::{Entry, Facts};
use crate::round::NextRound;
use crate::verdict::{Finding, Verdict};

/// For one round of one tenant.
pub struct Judge<'a> {
    shared: &'a Arc<Shared>,
    tenant: &'a Tenant,
    /// By name.
    packages: HashMap<&'a str, &'a Entry>,
    /// The address of each function's first route.
    urls: HashMap<String, String>,
    /// The functions that have the name which they ask for as a tool.
    tools: HashSet<String>,
}

impl<'a> Judge<'a> {
    pub fn new(shared: &'a Arc<Shared>, tenant: &'a Tenant, entries: &'a [Arc<Entry>]) -> Self {
        let catalog = &shared.catalog;
        let packages = entries.iter().filter(|entry| entry.id.kind == meitner_resources::Package::kind());
        let mut urls = HashMap::new();
        for trigger in catalog.http_triggers.list(&tenant.name).iter().filter(|trigger| trigger.check().is_ok()) {
            let Some(address) = shared.router.table.address_of(trigger) else { continue };
            for (function, _) in trigger.spec.functionref.weights() {
                urls.entry(function.into()).or_insert_with(|| address.clone());
            }
        }
        Self {
            packages: packages.map(|entry| (entry.id.name.as_str(), entry.as_ref())).collect(),
            tools: offered_tools(catalog.functions.list(&tenant.name)).iter().map(|it| it.name().into()).collect(),
            urls,
            shared,
            tenant,
        }
    }

    /// `None` while the catalog has another state of the object.
    pub fn verdict(&self, entry: &Entry, next: &mut NextRound) -> Option<Verdict> {
        let unheeded = match &entry.check {
            Ok(unheeded) => unheeded,
            Err(rule) => return Some(triggers::invalid(entry, rule)),
        };
        let kind = entry.id.kind;
        let mut verdict = match &entry.facts {
            Facts::Package(facts) => self.package(entry, facts),
            Facts::Calls(reference) => self.trigger(entry, reference)?,
            Facts::Canary { status, trigger } => self.canary(status, trigger),
            Facts::None if kind == Function::kind() => self.function(entry, next)?,
            Facts::None if kind == Environment::kind() => self.environment(entry)?,
            Facts::None if kind == FunctionVersion::kind() => self.version(entry)?,
            Facts::None if kind == FunctionAlias::kind() => self.alias(entry)?,
            Facts::None => return None,
        };
        for note in unheeded.iter().filter(|_| verdict.ready.truth == Truth::True).collect::<Vec<_>>() {
            verdict.ready.message += &format!(". Note: {note}");
        }
        Some(verdict)
    }

    fn cached<T: Object>(&self, cache: &Cache<T>, entry: &Entry) -> Option<Arc<T>> {
        cache
            .get(&entry.id.namespace, &entry.id.name)
            .filter(|object| object.content_version() == entry.content_version)
    }

    /// What another part of the controller has found.
    fn trouble(&self, uid: &str) -> Option<Finding> {
        self.shared.catalog.store.troubles.of(uid).as_ref().map(Finding::of_trouble)
    }

    fn suspension(&self) -> Option<Finding> {
        self.tenant.is_suspended.then(|| Finding::fault("Suspended", SUSPENDED).reported())
    }

    fn find_function(&self, name: &str) -> Result<Arc<Function>, Finding> {
        let function = self.shared.catalog.functions.get(&self.tenant.name, name);
        function.ok_or_else(|| Finding::missing("FunctionNotFound", format!("there is no function {name:?}")))
    }
}
