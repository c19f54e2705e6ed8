//! Whose each host name is: the tenant's that has named it longest.

use std::collections::HashMap;
use std::sync::Arc;

use meitner_resources::Object;
use meitner_tenancy::Since;

use super::routes::Route;

/// For each exclusive host the routes that name it, the holder's first.
#[derive(Default)]
pub(super) struct Holders(HashMap<String, Vec<(Since, Arc<Route>)>>);

impl Holders {
    pub fn insert(&mut self, route: &Arc<Route>) {
        for (host, since) in &route.claims.hosts {
            let routes = self.0.entry(host.clone()).or_default();
            let own = (*since, route.trigger.namespace());
            let at = routes.partition_point(|(since, other)| (*since, other.trigger.namespace()) < own);
            routes.insert(at, (*since, route.clone()));
        }
    }

    pub fn remove(&mut self, route: &Arc<Route>) {
        for (host, _) in &route.claims.hosts {
            let Some(routes) = self.0.get_mut(host) else { continue };
            routes.retain(|(_, other)| !Arc::ptr_eq(other, route));
            if routes.is_empty() {
                self.0.remove(host);
            }
        }
    }

    /// The namespace that has the host.
    pub fn of(&self, host: &str) -> Option<&str> {
        self.0.get(host)?.first().map(|(_, route)| route.trigger.namespace())
    }

    /// Whether the route names a host that is the platform's or another tenant's, and so does not answer there.
    pub fn refuse(&self, route: &Route) -> bool {
        route.has_reserved_host || self.of(&route.host).is_some_and(|holder| holder != route.trigger.namespace())
    }
}
