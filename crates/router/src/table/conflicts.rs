//! Tells a tenant when one of its routes does not get all that it asks for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use meitner_resources::{HTTPTrigger, Object};
use meitner_store::{Notice, Trouble};
use meitner_tenancy::{Since, keeps_its_age};
use parking_lot::Mutex;

use super::Table;
use super::grants::Grants;
use super::lookup::is_reserved;
use super::routes::Route;

/// Between two looks at the table, so that a burst of changes costs one.
const PAUSE: Duration = Duration::from_secs(1);

/// What a route asks for. It outlasts a change of functions or weights.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RouteKey {
    uid: String,
    host: String,
    path: Arc<str>,
    is_prefix: bool,
}

/// Two routes are compared again when the age of one changes.
type Compared = (RouteKey, Since);

impl RouteKey {
    fn of(route: &Route) -> Self {
        Self {
            uid: route.trigger.uid().into(),
            host: route.host.clone(),
            path: route.written.clone(),
            is_prefix: route.pattern.covers_subpaths(),
        }
    }
}

#[derive(Default)]
pub(super) struct Conflicts {
    compared: HashSet<Compared>,
    /// The grants of hosts under which they were compared.
    grants: Grants,
    /// Each stands for as long as its problem does.
    reported: HashMap<RouteKey, Trouble>,
}

impl Table {
    /// Whether an edit has a trigger ask for requests that another tenant's younger one answers.
    ///
    /// It would not get them, and would lose its age. Refusing the edit tells its author so.
    pub fn would_take_over(&self, old: HTTPTrigger, new: HTTPTrigger) -> bool {
        let state = self.state.read();
        let Some(served) = state.tenants.get(new.namespace()).filter(|served| !served.has_own_prefix) else {
            return false;
        };
        if keeps_its_age(&old, &new) {
            return false;
        }
        let since = served.claims.route_since(&old);
        let Some(new) = Route::new(served.context(&self.hostnames), new.into()) else { return false };
        let shared = state.tenants.values().filter(|served| !served.has_own_prefix);
        shared.flat_map(|served| served.by_trigger.values()).any(|other| {
            since <= other.since && new.is_catch_all == other.is_catch_all && are_rivals(&new, other, &state.grants)
        })
    }

    /// Files one warning for each such route. Only the leading controller runs this.
    pub async fn report_conflicts(self: Arc<Self>) {
        let mut changes = self.changes.subscribe();
        let conflicts = Arc::new(Mutex::new(Conflicts::default()));
        loop {
            let table = self.clone();
            let conflicts = conflicts.clone();
            match tokio::task::spawn_blocking(move || conflicts.lock().find_new(&table)).await {
                Ok(notices) => {
                    for notice in notices {
                        self.catalog.store.report(notice);
                    }
                }
                // The supervisor of this task must see it.
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                // The runtime is stopping.
                Err(_) => return,
            }
            let _ = changes.changed().await;
            tokio::time::sleep(PAUSE).await;
            changes.mark_unchanged();
        }
    }
}

impl Conflicts {
    pub fn find_new(&mut self, table: &Table) -> Vec<Notice> {
        let mut routes = Vec::new();
        let state = table.state.read();
        for served in state.tenants.values() {
            let is_shared = !served.has_own_prefix;
            let in_question = served.by_trigger.values().filter(|route| is_shared || route.is_over_budget());
            routes.extend(in_question.map(|route| (route.clone(), is_shared)));
        }
        if self.grants != state.grants {
            self.grants = state.grants.clone();
            self.compared.clear();
        }
        drop(state);
        routes.sort_by(|(one, _), (other, _)| one.seniority().cmp(&other.seniority()));

        // Two routes that have been compared before need not be again. So a new route is compared with all older ones,
        // as is one whose rival may have gone, and any other only with those older ones that are new.
        let mut older = ByStart::default();
        let mut older_and_new = ByStart::default();
        let mut keys = HashSet::new();
        let mut notices = Vec::new();
        let mut compared = HashSet::new();
        for (route, is_shared) in &routes {
            let key = RouteKey::of(route);
            let is_new = !self.compared.contains(&(key.clone(), route.since));
            let is_reported = self.reported.contains_key(&key);
            let rivals = is_shared.then_some(if is_new || is_reported { &older } else { &older_and_new });
            match problem(route, &self.grants, rivals) {
                Some((reason, message)) if !is_reported => {
                    let notice = Notice::warning(route.trigger.as_ref(), reason, message);
                    self.reported.insert(key.clone(), table.catalog.store.troubles.post(notice.clone()));
                    notices.push(notice);
                }
                Some(_) => {}
                None => drop(self.reported.remove(&key)),
            }
            if *is_shared && !route.is_over_budget() {
                compared.insert((key.clone(), route.since));
                older.insert(route);
                if is_new {
                    older_and_new.insert(route);
                }
            }
            keys.insert(key);
        }
        self.reported.retain(|key, _| keys.contains(key));
        self.compared = compared;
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

    fn has_rival(&self, route: &'a Route, grants: &Grants) -> bool {
        let start = route.pattern.start();
        let shorter = start.char_indices().filter_map(|(end, _)| self.0.get(start.get(..end)?));
        let longer = self.0.range(start..).map_while(|(other, routes)| other.starts_with(start).then_some(routes));
        shorter.chain(longer).flatten().any(|other| are_rivals(route, other, grants))
    }
}

/// No message says whose the other route is. `older` is `None` for a route that does not share the router's port.
fn problem<'a>(route: &'a Route, grants: &Grants, older: Option<&ByStart<'a>>) -> Option<(&'static str, &'static str)> {
    if route.is_over_budget() {
        return Some(("RouteTooCostly", "it is not served: too many of this namespace's templates start as it does"));
    }
    let older = older?;
    if route.pattern.start().split('/').nth(1).is_some_and(is_reserved) {
        return Some(("RouteReserved", "its path is the platform's, so it answers only under /ns/<namespace>"));
    }
    if route.has_reserved_host {
        return Some((
            "RouteReserved",
            "its host is below the function domain, so it answers only under /ns/<namespace>",
        ));
    }
    if !grants.admit(&route.host, route.trigger.namespace()) {
        return Some(("RouteConflict", "its host is another namespace's, so it answers only under /ns/<namespace>"));
    }
    let message = if !route.is_catch_all {
        "an older route of another namespace gets the requests that match both; \
        this one gets all of its own under /ns/<namespace>"
    } else if route.host.is_empty() {
        "it names no first segment, so it gets only the requests that other namespaces' routes leave; \
        it gets all of its own under /ns/<namespace>"
    } else {
        "it names no first segment, so it gets only the requests that other namespaces' routes leave; \
        the operator can give it the whole host in this Namespace's annotation meitner.io/hosts"
    };
    older.has_rival(route, grants).then_some(("RouteConflict", message))
}

fn are_rivals(route: &Route, other: &Route, grants: &Grants) -> bool {
    let host = if route.host.is_empty() { &other.host } else { &route.host };
    let answers_there = |route: &Route| {
        (route.host.is_empty() || route.host == *host)
            && !route.has_reserved_host
            && grants.admit(host, route.trigger.namespace())
    };
    answers_there(route)
        && answers_there(other)
        && route.trigger.namespace() != other.trigger.namespace()
        && route.pattern.overlaps(&other.pattern)
}
