//! Tells tenants of their objects that break the rules: those from before the webhook, or from while it was away.
//!
//! Each part passes over such an object by itself. This only says why, once for each reason.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use meitner_resources::review::Rules;
use meitner_store::{Event, Id, Json, Notice, Store};
use meitner_tasks::spawn_restarting;
use meitner_tenancy::Registry;
use tokio::time::MissedTickBehavior;

/// How soon a namespace that has become a tenant is told.
const INTERVAL: Duration = Duration::from_secs(1);

/// The objects of one kind that break its rules, by namespace and name.
#[derive(Default)]
struct Refusals {
    current: HashMap<(String, String), Refusal>,
    /// Known from before the listing that is under way, which has not named them yet.
    unconfirmed: HashMap<(String, String), Refusal>,
    /// Some may not have been reported.
    has_unreported: bool,
}

struct Refusal {
    notice: Notice,
    is_reported: bool,
}

pub fn report_refusals(store: &Store, registry: &Arc<Registry>) {
    for rules in Rules::all() {
        let store = store.clone();
        let registry = registry.clone();
        spawn_restarting("reports of invalid objects", move || follow(store.clone(), registry.clone(), rules));
    }
}

async fn follow(store: Store, registry: Arc<Registry>, rules: Rules) {
    let mut events = store.watch_json(rules.kind);
    let mut refusals = Refusals::default();
    let mut ticks = tokio::time::interval(INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            event = events.next() => match event {
                Some(event) => refusals.observe(rules, event),
                None => return,
            },
            _ = ticks.tick(), if refusals.has_unreported => refusals.report(&store, &registry),
        }
    }
}

impl Refusals {
    fn observe(&mut self, rules: Rules, event: Event) {
        match event {
            Event::Applied(id, json) => {
                let key = (id.namespace.clone(), id.name.clone());
                let before = self.current.remove(&key).or_else(|| self.unconfirmed.remove(&key));
                if let Some(notice) = review(rules, id, &json) {
                    let is_reported = before.is_some_and(|before| before.is_reported && before.notice == notice);
                    self.current.insert(key, Refusal { notice, is_reported });
                    self.has_unreported |= !is_reported;
                }
            }
            Event::Deleted(id) => {
                self.current.remove(&(id.namespace, id.name));
            }
            Event::Listing => self.unconfirmed.extend(self.current.drain()),
            Event::Listed => self.unconfirmed.clear(),
            Event::Broken(reason) => tracing::warn!("cannot check {}: {reason}", rules.kind.plural),
        }
    }

    /// Those in a namespace that is no tenant are kept for when it becomes one.
    fn report(&mut self, store: &Store, registry: &Registry) {
        for refusal in self.current.values_mut().filter(|refusal| !refusal.is_reported) {
            let record = registry.record(&refusal.notice.about.namespace);
            if record.is_some_and(|record| record.phase.is_live()) {
                store.report(refusal.notice.clone());
                refusal.is_reported = true;
            }
        }
        self.has_unreported = self.current.values().any(|refusal| !refusal.is_reported);
    }
}

fn review(rules: Rules, about: Id, json: &Json) -> Option<Notice> {
    let message = (rules.check)(&json.0).err()?.reason();
    let uid = json.metadata().ok().and_then(|metadata| metadata.uid).unwrap_or_default();
    Some(Notice { about, uid, is_warning: true, reason: "Invalid".into(), message })
}
