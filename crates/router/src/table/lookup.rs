//! Which function a request is for.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::Method;

use super::routes::{Route, first_segment, split_prefix};
use super::{State, Table, Target};

/// First segments that no tenant's route can take on the router's port.
const RESERVED: [&str; 3] = ["fission-function", "router-healthz", "_version"];

pub struct Matched {
    pub target: Arc<Target>,
    /// As the trigger has it.
    pub route: Arc<str>,
    pub is_public: bool,
    /// The path that the function sees.
    pub path: String,
}

#[derive(Debug)]
pub enum Miss {
    NoRoute,
    /// `is_public` says whether strangers may know that the route exists.
    Method {
        allow: String,
        is_public: bool,
    },
}

impl Table {
    /// The console tenant that has this prefix.
    pub fn namespace_of(&self, prefix: &str) -> Option<String> {
        self.state.read().by_prefix.get(prefix).cloned()
    }

    /// Matches within one console tenant. `path` is what follows the prefix, if the request had one.
    pub fn find_within(&self, namespace: &str, had_prefix: bool, method: &Method, path: &str) -> Result<Matched, Miss> {
        let state = self.state.read();
        let routes = state.tenants.get(namespace).ok_or(Miss::NoRoute)?.routes.along(path);
        let routes = routes.filter(|route| had_prefix || !route.needs_prefix);
        // Every route covers the paths below it, so a wrong method must not fall through to a shorter one.
        let longest = routes.clone().map(|route| route.path.len()).max();
        state.choose(routes.filter(|route| Some(route.path.len()) == longest), method, path)
    }

    /// Matches a request to the router's port.
    pub(crate) fn find_public(&self, method: &Method, host: &str, path: &str) -> Result<Matched, Miss> {
        if let Some((prefix, path)) = split_prefix(path) {
            return match self.find_within(&self.namespace_of(prefix).ok_or(Miss::NoRoute)?, true, method, path) {
                Ok(Matched { is_public: false, .. }) | Err(Miss::Method { is_public: false, .. }) => Err(Miss::NoRoute),
                found => found,
            };
        }
        let state = self.state.read();
        match first_segment(path) {
            Some((first, _)) if RESERVED.contains(&first) => Err(Miss::NoRoute),
            Some(("ns", rest)) => {
                let (namespace, path) = first_segment(rest).ok_or(Miss::NoRoute)?;
                let served = state.tenants.get(namespace).filter(|served| !served.tenant.is_console());
                state.choose(served.ok_or(Miss::NoRoute)?.routes.along(path), method, path)
            }
            _ => {
                let routes =
                    state.shared.along(path).filter(|route| route.host.as_deref().is_none_or(|only| only == host));
                // Between tenants only age counts, or a more specific route could take over another's URL.
                let oldest =
                    routes.clone().min_by_key(|route| (&route.created, &route.namespace)).ok_or(Miss::NoRoute)?;
                state.choose(routes.filter(|route| route.namespace == oldest.namespace), method, path)
            }
        }
    }
}

impl State {
    /// Picks among one tenant's routes that match the path. Methods filter, and do not rank.
    fn choose<'a>(
        &self,
        routes: impl Iterator<Item = &'a Arc<Route>> + Clone,
        method: &Method,
        path: &str,
    ) -> Result<Matched, Miss> {
        let live =
            routes.filter_map(|route| Some((route, self.tenants.get(&route.namespace)?.targets.get(&route.function)?)));
        let allowed = live.clone().filter(|(route, _)| route.methods.contains(method));
        if let Some((route, target)) = allowed.min_by_key(|&(route, _)| route.rank()) {
            let path = if route.keeps_path { path } else { route.below(path) };
            let (target, is_public) = (target.clone(), route.is_public);
            return Ok(Matched { target, route: route.written.clone(), is_public, path: path.into() });
        }
        let methods: BTreeSet<_> = live.clone().flat_map(|(route, _)| &route.methods).map(Method::as_str).collect();
        if methods.is_empty() {
            return Err(Miss::NoRoute);
        }
        Err(Miss::Method {
            allow: Vec::from_iter(methods).join(", "),
            is_public: live.clone().all(|(route, _)| route.is_public),
        })
    }
}
