//! Tells a tenant when one of its routes does not get all that it asks for.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use meitner_resources::{HTTPTrigger, Object};
use meitner_store::Notice;
use meitner_tenancy::{Source, Tenant};

use super::Table;
use super::lookup::is_reserved;
use super::routes::Route;

/// Between two looks at the table, so that a burst of changes costs one.
const PAUSE: Duration = Duration::from_secs(1);

/// What a route asks for. It outlasts a change of functions or weights.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Claim {
    uid: String,
    host: String,
    path: Arc<str>,
    is_prefix: bool,
}

impl Claim {
    fn of(route: &Route) -> Self {
        let (uid, is_prefix) = (route.trigger.uid().into(), route.pattern.covers_subpaths());
        Self { uid, host: route.host.clone(), path: route.written.clone(), is_prefix }
    }
}

#[derive(Default)]
pub(super) struct Conflicts {
    compared: HashSet<Claim>,
    told: HashSet<Claim>,
}

impl Table {
    /// Whether an edit would have a trigger, by its age, take requests from another tenant's that it left alone before.
    pub fn would_take_over(&self, old: HTTPTrigger, new: HTTPTrigger) -> bool {
        let Some(namespace) = self.catalog.namespaces.get("", new.namespace()) else { return false };
        let tenant = Tenant::of(&namespace, Source::Watcher);
        let (old, Some(new)) = (Route::new(&tenant, old.into()), Route::new(&tenant, new.into())) else { return false };
        if tenant.is_console() || old.as_ref().is_some_and(|old| Claim::of(old) == Claim::of(&new)) {
            return false;
        }
        let state = self.state.read();
        let shared = state.tenants.values().filter(|served| !served.tenant.is_console());
        shared.flat_map(|served| served.by_trigger.values()).any(|other| {
            new.age() < other.age()
                && are_rivals(&new, other)
                && !old.as_ref().is_some_and(|old| are_rivals(old, other))
        })
    }

    /// Files one warning for each such route. Only the leading controller runs this.
    pub async fn report_conflicts(self: Arc<Self>) {
        let (mut changes, mut conflicts) = (self.changes.subscribe(), Conflicts::default());
        loop {
            let table = self.clone();
            let look = tokio::task::spawn_blocking(move || (conflicts.find_new(&table), conflicts));
            let Ok((notices, kept)) = look.await else { return };
            conflicts = kept;
            notices.into_iter().for_each(|notice| self.catalog.store.report(notice));
            let _ = changes.changed().await;
            tokio::time::sleep(PAUSE).await;
            changes.mark_unchanged();
        }
    }
}

impl Conflicts {
    pub fn find_new(&mut self, table: &Table) -> Vec<Notice> {
        let (mut routes, mut notices) = (Vec::new(), Vec::new());
        for served in table.state.read().tenants.values() {
            let is_shared = !served.tenant.is_console();
            let in_question = served.by_trigger.values().filter(|route| is_shared || route.is_over_budget());
            routes.extend(in_question.map(|route| (route.clone(), is_shared)));
        }
        routes.sort_by(|(one, _), (other, _)| one.age().cmp(&other.age()));

        // Two routes that have been compared before need not be again.
        let (mut older, mut older_and_new, mut claims) = (ByStart::default(), ByStart::default(), HashSet::new());
        for (route, is_shared) in &routes {
            let claim = Claim::of(route);
            let is_new = !self.compared.contains(&claim);
            let rivals = is_shared.then_some(if is_new { &older } else { &older_and_new });
            if !self.told.contains(&claim)
                && let Some((reason, message)) = trouble(route, rivals)
            {
                notices.push(Notice::warning(route.trigger.as_ref(), reason, message));
                self.told.insert(claim.clone());
            }
            if *is_shared && !route.is_over_budget() {
                older.insert(route);
                if is_new {
                    older_and_new.insert(route);
                }
            }
            claims.insert(claim);
        }
        self.told.retain(|claim| claims.contains(claim));
        self.compared = claims;
        notices
    }
}

/// Two routes overlap only if what one's paths start with begins the other's, so few need to be compared.
#[derive(Default)]
struct ByStart<'a>(BTreeMap<&'a str, Vec<&'a Route>>);

impl<'a> ByStart<'a> {
    fn insert(&mut self, route: &'a Route) {
        self.0.entry(route.pattern.start()).or_default().push(route);
    }

    fn has_rival(&self, route: &'a Route) -> bool {
        let start = route.pattern.start();
        let shorter = start.char_indices().filter_map(|(end, _)| self.0.get(start.get(..end)?));
        let longer = self.0.range(start..).map_while(|(other, routes)| other.starts_with(start).then_some(routes));
        shorter.chain(longer).flatten().any(|other| are_rivals(route, other))
    }
}

/// No message says whose the other route is. `older` is `None` for a route that does not share the router's port.
fn trouble<'a>(route: &'a Route, older: Option<&ByStart<'a>>) -> Option<(&'static str, &'static str)> {
    if route.is_over_budget() {
        return Some(("RouteTooCostly", "it is not served: too many of this namespace's templates start as it does"));
    }
    let older = older?;
    if route.pattern.start().split('/').nth(1).is_some_and(is_reserved) {
        return Some(("RouteReserved", "its path is the platform's, so it answers only under /ns/<namespace>"));
    }
    let message = "an older route of another namespace gets the requests that match both; \
        this one gets all of its own under /ns/<namespace>";
    older.has_rival(route).then_some(("RouteConflict", message))
}

fn are_rivals(route: &Route, other: &Route) -> bool {
    (route.host.is_empty() || other.host.is_empty() || route.host == other.host)
        && route.trigger.namespace() != other.trigger.namespace()
        && route.pattern.overlaps(&other.pattern)
}
