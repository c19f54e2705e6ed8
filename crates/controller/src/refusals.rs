//! Tells tenants of their objects that break the rules: those from before the webhook, or from while it was away.
//!
//! Each part passes over such an object by itself. This only says why, once for each reason.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use meitner_resources::review::Rules;
use meitner_store::{Event, Id, Json, Notice, Store};
use meitner_tenancy::Registry;
use serde::Deserialize;

/// How soon a namespace that has become a tenant is told.
const INTERVAL: Duration = Duration::from_secs(1);

/// By namespace and name.
type Refused = HashMap<(String, String), Refusal>;

struct Refusal {
    notice: Notice,
    is_told: bool,
}

pub fn report_refusals(store: &Store, registry: &Arc<Registry>) {
    for rules in Rules::all() {
        tokio::spawn(follow(store.clone(), registry.clone(), rules));
    }
}

async fn follow(store: Store, registry: Arc<Registry>, rules: Rules) {
    let (mut events, mut refused, mut unconfirmed) = (store.watch_json(rules.kind), Refused::new(), Refused::new());
    let (mut ticks, mut has_news) = (tokio::time::interval(INTERVAL), false);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            event = events.next() => match event {
                Some(Event::Applied(id, json)) => {
                    let key = (id.namespace.clone(), id.name.clone());
                    let before = refused.remove(&key).or_else(|| unconfirmed.remove(&key));
                    if let Some(notice) = review(rules, id, &json) {
                        let is_told = before.is_some_and(|before| before.is_told && before.notice == notice);
                        refused.insert(key, Refusal { notice, is_told });
                        has_news |= !is_told;
                    }
                }
                Some(Event::Deleted(id)) => drop(refused.remove(&(id.namespace, id.name))),
                Some(Event::Listing) => unconfirmed.extend(refused.drain()),
                Some(Event::Listed) => unconfirmed.clear(),
                Some(Event::Broken(reason)) => tracing::warn!("cannot check {}: {reason}", rules.kind.plural),
                None => return,
            },
            _ = ticks.tick(), if has_news => {
                for Refusal { notice, is_told } in refused.values_mut().filter(|refusal| !refusal.is_told) {
                    if registry.record(&notice.about.namespace).is_some_and(|record| record.phase.is_live()) {
                        store.report(notice.clone());
                        *is_told = true;
                    }
                }
                has_news = refused.values().any(|refusal| !refusal.is_told);
            }
        }
    }
}

fn review(rules: Rules, about: Id, json: &Json) -> Option<Notice> {
    #[derive(Deserialize)]
    struct Stamped {
        metadata: meitner_resources::ObjectMeta,
    }

    let message = (rules.check)(&json.0).err()?.reason();
    let uid = json.parse::<Stamped>().ok().and_then(|object| object.metadata.uid).unwrap_or_default();
    Some(Notice { about, uid, is_warning: true, reason: "Invalid".into(), message })
}
