//! Routes by the literal start of their path. A lookup costs two probes for each segment of the request's path, and a
//! try of each template that it finds there.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::Method;
use meitner_resources::pattern::{MAX_PATH_BYTES, Pattern};
use meitner_resources::{HTTPTrigger, Object, Pin};
use meitner_tenancy::{Hostnames, RouteClaims, Since, Tenant, is_prefix, route_prefix};

use super::origins;

/// What one tenant's templates with the same start may [cost](Pattern::cost) together.
const TEMPLATE_BUDGET: usize = 8192;

#[derive(Debug)]
pub struct Route {
    pub trigger: Arc<HTTPTrigger>,
    /// Each function, and its weight above 0.
    pub functions: Vec<(String, u64)>,
    pub pin: Option<Arc<Pin>>,
    /// As the trigger has it.
    pub written: Arc<str>,
    /// For a console tenant, without the prefix.
    pub pattern: Pattern,
    /// A console tenant's route that answers only under the prefix.
    pub needs_prefix: bool,
    pub keeps_path: bool,
    pub is_public: bool,
    /// Empty for any.
    pub host: String,
    pub methods: Vec<Method>,
    /// The label of the function's own host, for a public route of a console tenant.
    pub origin: Option<String>,
    /// Since when it has been asked for.
    pub since: Since,
    /// It has no first segment, and so gets only what no other tenant asks for.
    pub is_catch_all: bool,
    pub has_reserved_host: bool,
    is_over_budget: AtomicBool,
}

/// What a route is made with, besides its trigger.
#[derive(Clone, Copy)]
pub struct RouteContext<'a> {
    pub tenant: &'a Tenant,
    /// As its Namespace records it.
    pub owner: &'a str,
    pub claims: &'a RouteClaims,
    pub hostnames: &'a Hostnames,
}

impl RouteContext<'_> {
    pub fn since(self, trigger: &HTTPTrigger) -> Since {
        // A console tenant competes with nobody.
        if self.tenant.policy().has_own_prefix() {
            Since::Known(Default::default())
        } else {
            self.claims.route_since(trigger)
        }
    }
}

/// Splits `/<prefix>/rest` into the prefix and `/rest`, if the first segment could be a tenant's prefix.
pub fn split_prefix(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix('/')?;
    let (segment, rest) = path.find('/').map_or((path, "/"), |end| path.split_at(end));
    is_prefix(segment).then_some((segment, rest))
}

/// A console tenant's route without its own prefix. Two routes are the same if this is.
pub fn relative_route<'a>(namespace: &str, route: &'a str) -> &'a str {
    match split_prefix(route) {
        Some((prefix, rest)) if Some(prefix) == route_prefix(namespace) => rest,
        _ => route,
    }
}

impl Route {
    /// `None` if its path is no valid pattern.
    pub fn new(context: RouteContext<'_>, trigger: Arc<HTTPTrigger>) -> Option<Self> {
        let tenant = context.tenant;
        let spec = &trigger.spec;
        let has_own_prefix = tenant.policy().has_own_prefix();
        let path = if has_own_prefix { relative_route(&tenant.name, spec.path()) } else { spec.path() };
        let pattern = Pattern::new(path, has_own_prefix || spec.is_prefix()).ok()?;
        let host = spec.host().filter(|_| !has_own_prefix).unwrap_or_default();
        let function = origins::function_of(&trigger).filter(|_| has_own_prefix && trigger.is_public());
        Some(Self {
            origin: function.map(|function| origins::label(&tenant.name, context.owner, function)),
            since: context.since(&trigger),
            is_catch_all: pattern.start() == "/" && (pattern.is_template() || pattern.covers_subpaths()),
            has_reserved_host: context.hostnames.is_reserved(host),
            functions: spec.functionref.weights().map(|(name, weight)| (name.into(), weight.into())).collect(),
            pin: spec.functionref.pin().map(Arc::new),
            written: spec.path().into(),
            needs_prefix: path != spec.path(),
            // Fission strips a prefix by its text, and so never one with variables.
            keeps_path: spec.is_prefix() && (spec.keep_prefix == Some(true) || pattern.is_template()),
            is_public: !has_own_prefix || trigger.is_public(),
            host: host.into(),
            methods: spec.all_methods().filter_map(|method| method.parse().ok()).collect(),
            is_over_budget: AtomicBool::new(false),
            pattern,
            trigger,
        })
    }

    /// The oldest is the least, and no two are equal.
    pub fn age(&self) -> impl Ord {
        (&self.trigger.metadata.creation_timestamp, self.trigger.namespace(), self.trigger.name())
    }

    /// Of different tenants' routes that match a request, the least wins.
    pub fn seniority(&self) -> impl Ord {
        (self.is_catch_all, self.since, self.age())
    }

    /// Of a tenant's routes that match a request, the least wins.
    pub fn rank(&self) -> impl Ord {
        let prefix = self.pattern.covers_subpaths().then_some(std::cmp::Reverse(self.written.len()));
        (self.host.is_empty(), prefix, self.age())
    }

    pub fn is_over_budget(&self) -> bool {
        self.is_over_budget.load(Ordering::Relaxed)
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        !self.is_over_budget() && self.pattern.matches(path)
    }

    /// One of its functions, drawn by weight.
    pub fn draw(&self) -> Option<&str> {
        let total: u64 = self.functions.iter().map(|(_, weight)| weight).sum();
        let mut drawn = if self.functions.len() > 1 { fastrand::u64(..total) } else { 0 };
        for (name, weight) in &self.functions {
            if drawn < *weight {
                return Some(name);
            }
            drawn -= weight;
        }
        None
    }
}

/// Each list is in order of seniority.
type Index = HashMap<Box<[u8]>, Vec<Arc<Route>>>;

#[derive(Default)]
pub struct Routes {
    exact: Index,
    /// Prefixes and templates.
    open: Index,
}

impl Routes {
    fn index_of(&mut self, route: &Route) -> &mut Index {
        if route.pattern.is_template() || route.pattern.covers_subpaths() { &mut self.open } else { &mut self.exact }
    }

    pub fn insert(&mut self, route: &Arc<Route>) {
        let routes = self.index_of(route).entry(route.pattern.start().as_bytes().into()).or_default();
        routes.insert(routes.partition_point(|other| other.seniority() < route.seniority()), route.clone());
    }

    pub fn remove(&mut self, route: &Arc<Route>) {
        let index = self.index_of(route);
        let start = route.pattern.start().as_bytes();
        if let Some(routes) = index.get_mut(start) {
            routes.retain(|other| !Arc::ptr_eq(other, route));
            if routes.is_empty() {
                index.remove(start);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.open.is_empty()
    }

    /// Shares one tenant's budget among its templates that start as this route does, the oldest first.
    pub fn share_budget(&self, beside: &Route) {
        let mut cost = 0;
        for route in self.open.get(beside.pattern.start().as_bytes()).into_iter().flatten() {
            cost += route.pattern.cost();
            route.is_over_budget.store(route.pattern.is_template() && cost > TEMPLATE_BUDGET, Ordering::Relaxed);
        }
    }

    /// The lists that may have a route for this path: those whose start is the path, or ends at one of its slashes.
    fn lists<'a>(&'a self, path: &[u8]) -> impl Iterator<Item = &'a Vec<Arc<Route>>> {
        let slashes = path.iter().take(MAX_PATH_BYTES).enumerate().filter(|&(_, &byte)| byte == b'/');
        let above = slashes.flat_map(|(at, _)| [at, at + 1]).filter(|&end| end > 0 && end < path.len());
        let whole = (path.len() <= MAX_PATH_BYTES).then_some(path);
        let starts = above.filter_map(|end| path.get(..end)).chain(whole);
        let exact = whole.and_then(|path| self.exact.get(path));
        exact.into_iter().chain(starts.filter_map(|start| self.open.get(start)))
    }

    /// The routes that match a path, whatever their host and methods.
    pub fn matching<'a>(&'a self, path: &[u8]) -> impl Iterator<Item = &'a Route> {
        self.lists(path).flatten().map(Arc::as_ref).filter(|route| route.matches(path))
    }

    /// The most senior of `rival` and those that pass `test`. No junior route is tried, so none can slow a senior down.
    pub fn senior<'a>(
        &'a self,
        path: &[u8],
        rival: Option<&'a Route>,
        test: impl Fn(&Route) -> bool,
    ) -> Option<&'a Route> {
        let mut best = rival;
        for routes in self.lists(path) {
            for route in routes {
                if best.is_some_and(|best| best.seniority() <= route.seniority()) {
                    break;
                }
                if test(route) && route.matches(path) {
                    best = Some(route);
                    break;
                }
            }
        }
        best
    }
}
