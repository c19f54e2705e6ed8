//! The functions and routes of the tenants that this router serves. A change touches only what it concerns.

mod conflicts;
mod domains;
mod grants;
mod lookup;
mod origins;
mod path;
mod pins;
mod previews;
mod routes;
mod target;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use domains::Domains;
use grants::Grants;
pub(crate) use lookup::INTERNAL;
pub use lookup::{Matched, Miss};
use meitner_cells::Capabilities;
use meitner_resources::{Function, FunctionSpec, HTTPTrigger, Namespace, Object, annotations};
use meitner_store::Catalog;
use meitner_tenancy::{Hostnames, OwnDomain, Part, PartError, RouteClaims, Tenant, granted_hosts, route_prefix};
use origins::Origin;
use parking_lot::RwLock;
pub(crate) use path::Decoded;
use previews::Preview;
use routes::{Route, RouteContext, Routes};
pub use routes::{relative_route, split_prefix};
pub use target::Target;
use target::TenantLimits;
pub(crate) use target::{Placement, TargetSettings};
use tokio::sync::watch;

pub struct Table {
    catalog: Catalog,
    settings: TargetSettings,
    pub hostnames: Hostnames,
    /// Writers read the catalog under this lock, so the last to write has seen the latest.
    state: RwLock<State>,
    /// A tenant, a target or a route has changed.
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    tenants: HashMap<String, Served>,
    /// The namespaces of console tenants.
    by_prefix: HashMap<String, String>,
    /// The routes of all other tenants, which share the router's port, by host.
    shared: HashMap<String, Routes>,
    grants: Grants,
    /// By label.
    origins: HashMap<String, Origin>,
    /// The namespace of each preview, by label.
    preview_hosts: HashMap<String, String>,
    domains: Domains,
}

struct Served {
    tenant: Arc<Tenant>,
    has_own_prefix: bool,
    /// These three are as its Namespace records them.
    owner: String,
    claims: RouteClaims,
    domains: Vec<OwnDomain>,
    /// By label.
    previews: HashMap<String, Preview>,
    targets: HashMap<String, Arc<Target>>,
    by_trigger: HashMap<String, Arc<Route>>,
    routes: Routes,
    limits: Arc<TenantLimits>,
}

/// What a tenant's Namespace says about its routes.
#[derive(Default)]
struct NamespaceRecord {
    owner: String,
    claims: RouteClaims,
    /// Those that the operator has granted.
    hosts: BTreeSet<String>,
    /// Those that it has proven to be its own.
    domains: Vec<OwnDomain>,
}

impl Table {
    pub(crate) fn follow(catalog: &Catalog, settings: TargetSettings, hostnames: Hostnames) -> Arc<Self> {
        let table = Arc::new(Self {
            catalog: catalog.clone(),
            settings,
            hostnames,
            state: RwLock::default(),
            changes: watch::Sender::default(),
        });
        table.listen_to(catalog);
        table
    }

    fn listen_to(self: &Arc<Self>, catalog: &Catalog) {
        let this = self.clone();
        catalog.functions.listen(move |change| {
            this.update_function(&mut this.state.write(), change.namespace, change.name);
        });
        let this = self.clone();
        catalog.http_triggers.listen(move |change| {
            this.update_route(&mut this.state.write(), change.namespace, change.name);
        });
        let this = self.clone();
        catalog.packages.listen(move |change| {
            this.update_users(change.namespace, |spec| spec.package_name() == change.name);
        });
        let this = self.clone();
        catalog.namespaces.listen(move |change| {
            let differs = |key| change.old.map(|old| old.annotation(key)) != change.new.map(|new| new.annotation(key));
            if [annotations::CLAIMS, annotations::OWNER, annotations::HOSTS, annotations::DOMAINS]
                .into_iter()
                .any(differs)
            {
                this.update_record(change.name);
            }
        });
        let this = self.clone();
        catalog.versions.listen(move |change| {
            let mut state = this.state.write();
            change.old.inspect(|old| state.remove_preview(old));
            change.new.inspect(|new| state.add_preview(new));
        });
        let this = self.clone();
        catalog.environments.listen(move |change| {
            this.update_users(change.namespace, |spec| spec.environment.name == change.name);
            // A version may use another environment than its function does.
            if let Some(served) = this.state.read().tenants.get(change.namespace) {
                for target in served.targets.values() {
                    target.pinned.lock().clear();
                }
            }
        });
    }

    pub fn tenant(&self, namespace: &str) -> Option<Arc<Tenant>> {
        self.state.read().tenants.get(namespace).map(|served| served.tenant.clone())
    }

    pub fn target(&self, namespace: &str, function: &str) -> Option<Arc<Target>> {
        self.state.read().tenants.get(namespace)?.targets.get(function).cloned()
    }

    /// A target for a function as it would be, which no request reaches.
    pub fn draft(&self, tenant: &Tenant, function: Function) -> Target {
        let mut draft =
            Target::new(&self.catalog, tenant, function.into(), None, &self.settings, self.settings.new_limits(), None);
        // It is no deploy yet.
        draft.is_registered = true.into();
        draft
    }

    /// What the cells behind this router can run.
    pub fn capabilities(&self) -> Capabilities {
        self.settings.capabilities
    }

    /// The first target after this one that passes the test, unless the function goes before.
    pub(crate) async fn successor(&self, target: &Target, test: impl Fn(&Target) -> bool) -> Option<Arc<Target>> {
        let function = &target.function;
        let mut changes = self.changes.subscribe();
        loop {
            let current = self.target(function.namespace(), function.name());
            let current = current.filter(|current| current.function.uid() == function.uid())?;
            if test(&current) {
                return Some(current);
            }
            changes.changed().await.ok()?;
        }
    }

    /// Waits until this tenant's routes are served.
    pub async fn serves(&self, namespace: &str, uid: &str) -> Arc<Tenant> {
        self.serves_such(namespace, |tenant| tenant.uid == uid).await
    }

    /// Waits until a tenant is served that passes the test.
    pub async fn serves_such(&self, namespace: &str, test: impl Fn(&Tenant) -> bool) -> Arc<Tenant> {
        let mut changes = self.changes.subscribe();
        loop {
            if let Some(tenant) = self.tenant(namespace)
                && test(&tenant)
            {
                return tenant;
            }
            let _ = changes.changed().await;
        }
    }

    pub(crate) fn targets(&self) -> Vec<Arc<Target>> {
        self.state.read().tenants.values().flat_map(|served| served.targets.values()).cloned().collect()
    }

    fn update_function(&self, state: &mut State, namespace: &str, name: &str) {
        let Some(Served { tenant, targets, limits, .. }) = state.tenants.get_mut(namespace) else { return };
        let previous = targets.remove(name);
        if let Some(function) = self.catalog.functions.get(namespace, name) {
            let target =
                Target::new(&self.catalog, tenant, function, None, &self.settings, limits.clone(), previous.as_deref());
            targets.insert(name.into(), Arc::new(target.after_release(&self.catalog)));
        }
        self.changes.send_replace(());
    }

    /// Updates the functions that use an object which has changed.
    fn update_users(&self, namespace: &str, uses: impl Fn(&FunctionSpec) -> bool) {
        let mut state = self.state.write();
        for function in self.catalog.functions.list(namespace).iter().filter(|function| uses(&function.spec)) {
            self.update_function(&mut state, namespace, function.name());
        }
    }

    fn update_route(&self, state: &mut State, namespace: &str, trigger: &str) {
        state.set_route(&self.hostnames, namespace, trigger, self.catalog.http_triggers.get(namespace, trigger));
        self.changes.send_replace(());
    }

    /// `None` if the tenant's Namespace is gone.
    fn record_of(&self, tenant: &Tenant) -> Option<NamespaceRecord> {
        let namespace: Arc<Namespace> = self.catalog.namespaces.get("", &tenant.name)?;
        if namespace.uid() != tenant.uid {
            return None;
        }
        let has_own_prefix = tenant.policy().has_own_prefix();
        Some(NamespaceRecord {
            owner: namespace.annotation(annotations::OWNER).unwrap_or_default().into(),
            claims: RouteClaims::on(&namespace),
            hosts: if has_own_prefix { BTreeSet::new() } else { granted_hosts(&namespace) },
            domains: if has_own_prefix { OwnDomain::verified_on(&namespace) } else { Vec::new() },
        })
    }

    fn update_record(&self, namespace: &str) {
        let state = &mut *self.state.write();
        let Some(served) = state.tenants.get_mut(namespace) else { return };
        let Some(NamespaceRecord { owner, claims, hosts, domains }) = self.record_of(&served.tenant) else { return };
        state.domains.remove(namespace, &served.domains);
        state.domains.add(namespace, &owner, &domains);
        served.domains = domains;
        let has_new_owner = served.owner != owner;
        served.owner = owner;
        served.claims = claims;
        let context = served.context(&self.hostnames);
        let is_stale = |route: &&Arc<Route>| has_new_owner || route.since != context.since(&route.trigger);
        let stale: Vec<_> = served.by_trigger.values().filter(is_stale).map(|route| route.trigger.clone()).collect();
        for trigger in stale {
            state.set_route(&self.hostnames, namespace, trigger.name(), Some(trigger.clone()));
        }
        state.grants.set(namespace, hosts);
        self.changes.send_replace(());
    }
}

impl Served {
    fn context<'a>(&'a self, hostnames: &'a Hostnames) -> RouteContext<'a> {
        RouteContext { tenant: &self.tenant, owner: &self.owner, claims: &self.claims, hostnames }
    }
}

impl State {
    fn set_route(&mut self, hostnames: &Hostnames, namespace: &str, trigger: &str, object: Option<Arc<HTTPTrigger>>) {
        let Some(served) = self.tenants.get_mut(namespace) else { return };
        let is_shared = !served.has_own_prefix;
        let old = served.by_trigger.remove(trigger);
        let new = object.and_then(|object| Route::new(served.context(hostnames), object)).map(Arc::new);
        if let Some(old) = &old {
            served.routes.remove(old);
            served.routes.share_budget(old);
        }
        if let Some(new) = &new {
            served.routes.insert(new);
            served.routes.share_budget(new);
            served.by_trigger.insert(trigger.into(), new.clone());
        }
        if let Some(old) = &old {
            self.withdraw(old);
        }
        match &new {
            Some(new) if is_shared => self.shared.entry(new.host.clone()).or_default().insert(new),
            Some(new) => self.add_to_origin(new),
            None => {}
        }
    }

    /// Takes a route out of all that is not its tenant's own.
    fn withdraw(&mut self, route: &Arc<Route>) {
        self.remove_from_origin(route);
        if let Some(routes) = self.shared.get_mut(&route.host) {
            routes.remove(route);
            if routes.is_empty() {
                self.shared.remove(&route.host);
            }
        }
    }

    fn remove(&mut self, namespace: &str) -> Option<Served> {
        let served = self.tenants.remove(namespace)?;
        for route in served.by_trigger.values() {
            self.withdraw(route);
        }
        for label in served.previews.keys() {
            self.preview_hosts.remove(label);
        }
        self.domains.remove(namespace, &served.domains);
        self.grants.set(namespace, BTreeSet::new());
        if let Some(prefix) = route_prefix(namespace)
            && self.by_prefix.get(prefix).is_some_and(|holder| holder == namespace)
        {
            self.by_prefix.remove(prefix);
        }
        Some(served)
    }
}

#[async_trait]
impl Part for Table {
    async fn activate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.catalog.listed().await;
        let namespace = &tenant.name;
        let has_own_prefix = tenant.policy().has_own_prefix();
        let mut state = self.state.write();
        // The counts of a tenant that is served already go on.
        let (targets, limits) = match state.remove(namespace) {
            Some(served) => (served.targets, served.limits),
            None => (HashMap::new(), self.settings.new_limits()),
        };
        if has_own_prefix && let Some(prefix) = route_prefix(namespace) {
            state.by_prefix.entry(prefix.into()).or_insert_with(|| namespace.clone());
        }
        let NamespaceRecord { owner, claims, hosts, domains } = self.record_of(tenant).unwrap_or_default();
        state.domains.add(namespace, &owner, &domains);
        let served = Served {
            tenant: tenant.clone(),
            has_own_prefix,
            owner,
            claims,
            domains,
            previews: HashMap::new(),
            targets,
            by_trigger: HashMap::new(),
            routes: Routes::default(),
            limits,
        };
        state.tenants.insert(namespace.clone(), served);
        state.grants.set(namespace, hosts);
        for function in self.catalog.functions.list(namespace) {
            self.update_function(&mut state, namespace, function.name());
        }
        for trigger in self.catalog.http_triggers.list(namespace) {
            self.update_route(&mut state, namespace, trigger.name());
        }
        for version in self.catalog.versions.list(namespace) {
            state.add_preview(&version);
        }
        self.changes.send_replace(());
        Ok(())
    }

    async fn deactivate(&self, tenant: &Arc<Tenant>) -> Result<(), PartError> {
        self.state.write().remove(&tenant.name);
        self.changes.send_replace(());
        Ok(())
    }
}
