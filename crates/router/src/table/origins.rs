//! The host that each public function of a console tenant has to itself.

use std::sync::Arc;

use http::Method;
use meitner_resources::starter::trigger_name;
use meitner_resources::{HTTPTrigger, Object};
use meitner_tenancy::route_prefix;
use sha2::{Digest, Sha256};

use super::lookup::Candidates;
use super::path::{Decoded, Path};
use super::routes::Route;
use super::{Matched, Miss, Served, State, Table, relative_route};

const HASH_DIGITS: usize = 20;
/// What is left of a DNS label.
const MAX_NAME_BYTES: usize = 63 - 1 - HASH_DIGITS;

/// The start of the function's name, and a hash that sets it apart.
///
/// The hash is of the whole name and of the namespace's owner, so no one else comes to have the label, even in a later
/// namespace of the same name. It is of no UID, so a URL survives a restore.
pub(super) fn label(namespace: &str, owner: &str, function: &str) -> String {
    let hash = hex::encode(Sha256::digest([namespace, owner, function].join("\0")));
    // Two dashes in a row could make it an invalid international name, which browsers do not open.
    let words = function.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = format!("{:.MAX_NAME_BYTES$}", words.collect::<Vec<_>>().join("-"));
    format!("{}-{hash:.HASH_DIGITS$}", name.trim_end_matches('-'))
}

fn is_label(text: &str) -> bool {
    let is_hash = |end: &str| end.len() == HASH_DIGITS && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.rsplit_once('-').is_some_and(|(name, end)| !name.contains('.') && is_hash(end))
}

/// The function whose host a trigger answers at. One with weights stays that of the function that it was made for.
pub(super) fn function_of(trigger: &HTTPTrigger) -> Option<&str> {
    let reference = &trigger.spec.functionref;
    if reference.kind == "name" {
        return Some(&reference.name);
    }
    let mut names = reference.functionweights.iter().flatten().map(|(name, _)| name.as_str());
    names
        .clone()
        .find(|&name| name == reference.name)
        .or_else(|| names.find(|name| trigger_name(name) == trigger.name()))
}

/// A function's public routes, the one that was made with it first.
#[derive(Default)]
pub(super) struct Origin(Vec<Arc<Route>>);

impl Route {
    /// Whether it is a public route of that host's function.
    fn is_at(&self, label: &str) -> bool {
        self.origin.as_deref() == Some(label)
    }

    /// Whether its function sees nothing of its path. Any other keeps that path at the function's host too.
    pub(super) fn is_at_root(&self) -> bool {
        !self.keeps_path && !self.pattern.is_template()
    }
}

impl State {
    pub(super) fn find_at_origin(&self, label: &str, method: &Method, path: Path<'_>) -> Result<Matched, Miss> {
        let Origin(routes) = self.origins.get(label).ok_or(Miss::NoRoute)?;
        let served = routes.first().and_then(|route| self.tenants.get(route.trigger.namespace()));
        served.ok_or(Miss::NoRoute)?.choose_at_origin(label, routes, method, path)
    }

    pub(super) fn add_to_origin(&mut self, route: &Arc<Route>) {
        let Some(label) = &route.origin else { return };
        let Origin(routes) = self.origins.entry(label.clone()).or_default();
        routes.push(route.clone());
        routes.sort_by_cached_key(|route| {
            let is_its_first =
                function_of(&route.trigger).is_some_and(|function| trigger_name(function) == route.trigger.name());
            (!is_its_first, !route.is_at_root(), route.trigger.name().to_owned())
        });
    }

    pub(super) fn remove_from_origin(&mut self, route: &Arc<Route>) {
        let Some(label) = &route.origin else { return };
        let Some(Origin(routes)) = self.origins.get_mut(label) else { return };
        routes.retain(|other| !Arc::ptr_eq(other, route));
        if routes.is_empty() {
            self.origins.remove(label);
        }
    }
}

impl Table {
    /// The label of a host below the function domain that is a function's or a preview's, or could come to be.
    pub(crate) fn origin_label<'a>(&self, host: &'a str) -> Option<&'a str> {
        self.hostnames.function_domain.as_ref()?.below(host).filter(|label| is_label(label))
    }

    /// Whether every path of the host is one function's, so that nothing else may answer there.
    pub fn is_function_host(&self, host: &str) -> bool {
        self.origin_label(host).is_some() || self.has_domain(host)
    }

    /// Where a public function of a console tenant answers on its own host.
    pub fn url(&self, namespace: &str, function: &str) -> Option<String> {
        let domain = self.hostnames.function_domain.as_ref()?;
        let label = label(namespace, &self.state.read().tenants.get(namespace)?.owner, function);
        Some(domain.origin(&label) + &self.path_at_origin(namespace, function)?)
    }

    /// Where a trigger answers: a URL if it has a host, and else its path on the router or the console.
    pub fn address_of(&self, trigger: &HTTPTrigger) -> Option<String> {
        let namespace = trigger.namespace();
        let route = self.state.read().tenants.get(namespace)?.by_trigger.get(trigger.name())?.clone();
        let has_own_prefix = self.tenant(namespace)?.policy().has_own_prefix();
        let Some(prefix) = route_prefix(namespace).filter(|_| has_own_prefix) else {
            let published = trigger.spec.published().unwrap_or_default();
            let scheme = if published.tls.as_ref().is_some_and(|tls| !tls.is_empty()) { "https" } else { "http" };
            let host = published.hosts().next().or(trigger.spec.host());
            return Some(host.map(|host| format!("{scheme}://{host}")).unwrap_or_default() + &route.written);
        };
        let path = relative_route(namespace, &route.written);
        Some(match route.origin.as_ref().zip(self.hostnames.function_domain.as_ref()) {
            Some((label, domain)) => domain.origin(label) + if route.is_at_root() { "/" } else { path },
            None if route.is_public => format!("/{prefix}{path}"),
            None => format!("/fn/{prefix}{path}"),
        })
    }

    /// The path at which a function answers on a host of its own. `None` if it has no public route.
    pub fn path_at_origin(&self, namespace: &str, function: &str) -> Option<String> {
        let state = self.state.read();
        let label = label(namespace, &state.tenants.get(namespace)?.owner, function);
        let route = state.origins.get(&label)?.0.first()?;
        Some(if route.is_at_root() { "/" } else { relative_route(namespace, &route.written) }.into())
    }

    /// For a host that [is a function's](Self::is_function_host).
    pub(crate) fn find_at_host(&self, host: &str, method: &Method, path: Path<'_>) -> Result<Matched, Miss> {
        let state = self.state.read();
        let label = self.origin_label(host).or_else(|| state.domains.label_for(host)).ok_or(Miss::NoRoute)?;
        state.find_preview_at_host(label, method, path).unwrap_or_else(|| state.find_at_origin(label, method, path))
    }
}

impl Served {
    /// A request stands for one under the tenant's prefix, and is matched as that would be, among all of the tenant's
    /// routes. So a host opens nothing that a longer route closes.
    fn choose_at_origin(
        &self,
        label: &str,
        own: &[Arc<Route>],
        method: &Method,
        path: Path<'_>,
    ) -> Result<Matched, Miss> {
        let routes = self.longest(true, path);
        if routes.iter().any(|route| route.is_at(label) && !route.is_at_root() && self.has_functions_of(route)) {
            return self.choose_own(label, routes, method, path);
        }
        let root = own.iter().find(|route| route.is_at_root() && self.has_functions_of(route)).ok_or(Miss::NoRoute)?;
        let whole = path.below(root.pattern.start());
        let whole = Decoded::new(&whole);
        self.choose_own(label, self.longest(true, whole.path()), method, whole.path())
    }

    fn choose_own(
        &self,
        label: &str,
        routes: Candidates<'_>,
        method: &Method,
        path: Path<'_>,
    ) -> Result<Matched, Miss> {
        let are_all_own = routes.iter().all(|route| route.is_at(label));
        match self.pick(routes, method) {
            Ok(route) if route.is_at(label) => self.matched(route, path),
            Err(miss) if are_all_own => Err(miss),
            _ => Err(Miss::NoRoute),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use meitner_resources::rules;

    use super::*;

    #[test]
    fn every_function_has_one_valid_label_that_is_no_others() {
        let long = "a".repeat(MAX_NAME_BYTES - 1);
        let imitation = label("fission-1", "prod:1", "shop");
        let names = ["shop", "a-b", "a--b", "xn--a", &imitation, &format!("{long}-b"), &format!("{long}-c"), &long];
        let owners = [("fission-1", "prod:1"), ("fission-2", "prod:1"), ("fission-1", "demo:1")];
        let labels = owners.iter().flat_map(|(namespace, owner)| names.map(|name| label(namespace, owner, name)));
        let labels: BTreeSet<_> = labels.collect();
        assert_eq!(labels.len(), names.len() * owners.len());
        assert!(
            labels.iter().all(|label| rules::is_label(label) && is_label(label) && !label.contains("--")),
            "{labels:?}"
        );
    }
}
