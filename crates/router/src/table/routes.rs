//! Routes by path. A lookup costs one probe for each segment of the request's path, however many routes there are.

use std::collections::HashMap;
use std::sync::Arc;

use http::Method;
use meitner_resources::{HTTPTrigger, Object, Time};
use meitner_tenancy::{Tenant, is_prefix, route_prefix};

/// A longer route never matches. It bounds the cost of a lookup.
const MAX_PATH_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Route {
    pub namespace: String,
    pub trigger: String,
    pub function: String,
    /// As the trigger has it.
    pub written: Arc<str>,
    /// As it is matched: for a console tenant, without the prefix.
    pub path: String,
    /// A console tenant's route that answers only under the prefix.
    pub needs_prefix: bool,
    covers_subpaths: bool,
    pub keeps_path: bool,
    pub is_public: bool,
    pub host: Option<String>,
    pub methods: Vec<Method>,
    pub created: Option<Time>,
}

/// Splits `/<prefix>/rest` into the prefix and `/rest`, if the first segment could be a tenant's prefix.
pub fn split_prefix(path: &str) -> Option<(&str, &str)> {
    first_segment(path).filter(|(segment, _)| is_prefix(segment))
}

/// Splits `/first/rest` into `first` and `/rest`.
pub fn first_segment(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix('/')?;
    Some(path.find('/').map_or((path, "/"), |end| path.split_at(end)))
}

/// A console tenant's route without its own prefix. Two routes are the same if this is.
pub fn relative_route<'a>(namespace: &str, route: &'a str) -> &'a str {
    split_prefix(route).filter(|&(prefix, _)| Some(prefix) == route_prefix(namespace)).map_or(route, |(_, rest)| rest)
}

impl Route {
    pub fn new(tenant: &Tenant, trigger: &HTTPTrigger) -> Self {
        let (spec, is_console) = (&trigger.spec, tenant.is_console());
        let path = if is_console { relative_route(&tenant.name, spec.path()) } else { spec.path() };
        Self {
            namespace: tenant.name.clone(),
            trigger: trigger.name().into(),
            function: spec.functionref.name.clone(),
            written: spec.path().into(),
            path: path.into(),
            needs_prefix: path != spec.path(),
            covers_subpaths: is_console || spec.is_prefix(),
            keeps_path: spec.is_prefix() && spec.keep_prefix == Some(true),
            is_public: !is_console || trigger.is_public(),
            host: spec.host().filter(|_| !is_console).map(Into::into),
            methods: spec.all_methods().filter_map(|method| method.parse().ok()).collect(),
            created: trigger.metadata.creation_timestamp.clone(),
        }
    }

    /// Of the routes that match a request, the least wins.
    pub fn rank(&self) -> impl Ord {
        let longest_first = std::cmp::Reverse(self.path.len());
        (self.host.is_none(), self.covers_subpaths, longest_first, &self.created, &self.trigger)
    }

    /// What is left of a path that this route matches.
    pub fn below<'a>(&self, path: &'a str) -> &'a str {
        path.get(self.path.trim_end_matches('/').len()..).filter(|rest| !rest.is_empty()).unwrap_or("/")
    }
}

#[derive(Default)]
pub struct Routes(HashMap<String, Vec<Arc<Route>>>);

impl Routes {
    pub fn insert(&mut self, route: Arc<Route>) {
        self.0.entry(route.path.clone()).or_default().push(route);
    }

    pub fn remove(&mut self, route: &Arc<Route>) {
        if let Some(routes) = self.0.get_mut(&route.path) {
            routes.retain(|other| !Arc::ptr_eq(other, route));
            if routes.is_empty() {
                self.0.remove(&route.path);
            }
        }
    }

    /// The routes that match a path, whatever their host and methods.
    pub fn along<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Arc<Route>> + Clone {
        let slashes = path.bytes().take(MAX_PATH_BYTES).enumerate().filter(|&(_, byte)| byte == b'/');
        let above = slashes.flat_map(|(at, _)| [at, at + 1]).filter(|&end| end > 0 && end < path.len());
        let whole = (path.len() <= MAX_PATH_BYTES).then_some(path.len());
        above.chain(whole).flat_map(move |end| {
            let routes = path.get(..end).and_then(|path| self.0.get(path)).into_iter().flatten();
            routes.filter(move |route| route.covers_subpaths || end == path.len())
        })
    }
}
