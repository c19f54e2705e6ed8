//! Since when a tenant has asked for each of its routes. Between tenants, the earlier claim wins.
//!
//! A trigger's creation time is the age of its claims only until it is edited. So the controller keeps what each trigger
//! asked for on the Namespace, which every router reads and no tenant writes. An edit that asks for more does not match
//! that record, and is younger than all else from the moment that a router sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use meitner_resources::pattern::Pattern;
use meitner_resources::{HTTPTrigger, Namespace, Object, annotations};
use serde::{Deserialize, Serialize};

use crate::tenant::parse_annotation;

/// Half of what Kubernetes allows all of an object's annotations.
const MAX_RECORD_BYTES: usize = 128 * 1024;

/// When a route was claimed. An earlier claim sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Since {
    Known(Timestamp),
    /// By an edit that is not on record, with the trigger's resource version.
    Edit(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RouteClaims {
    /// By trigger.
    routes: BTreeMap<String, RouteClaim>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RouteClaim {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    host: String,
    path: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    prefix: bool,
    since: Timestamp,
}

impl RouteClaim {
    fn new(trigger: &HTTPTrigger, since: Timestamp) -> Self {
        let spec = &trigger.spec;
        Self { host: spec.host().unwrap_or_default().into(), path: spec.path().into(), prefix: spec.is_prefix(), since }
    }

    /// Whether the trigger asks for nothing that this claim did not hold.
    fn covers(&self, trigger: &HTTPTrigger) -> bool {
        let spec = &trigger.spec;
        self.host == spec.host().unwrap_or_default()
            && (self.holds_same_path(spec.path(), spec.is_prefix()) || self.holds_all_below(spec.path()))
    }

    fn holds_same_path(&self, path: &str, is_prefix: bool) -> bool {
        if self.path != path {
            return false;
        }
        // `/` alone is held as one path, and not as a prefix.
        if path == "/" { self.prefix == is_prefix } else { self.prefix || !is_prefix }
    }

    /// Whether this is a prefix below which all requests for `path` are.
    fn holds_all_below(&self, path: &str) -> bool {
        // The prefix `/` holds no path against another tenant, and so has none to hand on.
        let is_plain_prefix = self.prefix && self.path != "/" && !self.path.contains('{');
        let literal_start = path.split('{').next().unwrap_or_default();
        // In `/a{b}`, the variable continues the last segment of the prefix `/a`.
        let may_continue_segment =
            literal_start != path && literal_start.len() <= self.path.len() && !self.path.ends_with('/');
        is_plain_prefix
            && !may_continue_segment
            && Pattern::new(&self.path, true).is_ok_and(|own| own.matches(literal_start.as_bytes()))
    }
}

/// Whether an edit leaves a trigger's route as old as it was.
pub fn keeps_its_age(old: &HTTPTrigger, new: &HTTPTrigger) -> bool {
    RouteClaim::new(old, Timestamp::UNIX_EPOCH).covers(new)
}

/// Goes by the generation and the creation time, which only the store sets, so that a tenant cannot forge them.
fn without_record(trigger: &HTTPTrigger) -> Since {
    match trigger.metadata.generation {
        None | Some(..=1) => {
            Since::Known(trigger.metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0))
        }
        Some(_) => Since::Edit(trigger.version().parse().unwrap_or(u64::MAX)),
    }
}

impl RouteClaims {
    pub fn on(namespace: &Namespace) -> Self {
        parse_annotation(namespace, annotations::CLAIMS, serde_json::from_str).unwrap_or_default()
    }

    /// `None` if there is nothing to record.
    pub fn annotation(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| *self != Self::default())
    }

    pub fn route_since(&self, trigger: &HTTPTrigger) -> Since {
        let recorded = self.routes.get(trigger.name()).filter(|claim| claim.covers(trigger));
        recorded.map_or_else(|| without_record(trigger), |claim| Since::Known(claim.since))
    }

    pub fn latest(&self) -> Option<Timestamp> {
        self.routes.values().map(|claim| claim.since).max()
    }

    /// The record for these triggers. `date` gives the time of an edit from its resource version.
    ///
    /// If not all fit, the youngest are left out. Those are as old as their triggers until they are edited.
    pub fn updated(&self, triggers: &[Arc<HTTPTrigger>], mut date: impl FnMut(u64) -> Timestamp) -> Self {
        let mut settle = |since| match since {
            Since::Known(time) => time,
            Since::Edit(version) => date(version),
        };
        let mut triggers: Vec<_> = triggers.iter().map(|trigger| (self.route_since(trigger), trigger)).collect();
        triggers.sort_by_key(|&(since, _)| since);
        let mut next = Self::default();
        let mut size = 0;
        for (since, trigger) in triggers {
            let claim = RouteClaim::new(trigger, settle(since));
            size += serde_json::to_string(&(trigger.name(), &claim)).map_or(0, |json| json.len());
            if size > MAX_RECORD_BYTES {
                break;
            }
            next.routes.insert(trigger.name().into(), claim);
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use meitner_resources::{HTTPTriggerSpec, Time};

    use super::*;

    fn second(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// A host and a path. A `*` at the end makes it a prefix.
    fn trigger(url: &str, generation: i64) -> Arc<HTTPTrigger> {
        let (host, path) = url.split_at(url.find('/').unwrap());
        let prefix = path.strip_suffix('*').map(String::from);
        let spec =
            HTTPTriggerSpec { host: Some(host.into()), relativeurl: Some(path.into()), prefix, ..Default::default() };
        let mut trigger = HTTPTrigger::new("shop", "web", spec);
        trigger.metadata.creation_timestamp = Some(Time(second(1)));
        trigger.metadata.generation = Some(generation);
        trigger.metadata.resource_version = Some("70".into());
        trigger.into()
    }

    #[test]
    fn an_edit_keeps_its_age_only_if_it_asks_for_no_more() {
        for (old, new, keeps) in [
            ("/a", "/a", true),
            ("/a*", "/a", true),
            ("/a*", "/a/b*", true),
            ("/a*", "/a/{b}", true),
            ("/{a}/b", "/{a}/b", true),
            ("/*", "/*", true),
            ("/a", "/a*", false),
            ("/a*", "/ab", false),
            ("/a*", "/a{b}", false),
            ("/a/b*", "/a*", false),
            ("/*", "/a", false),
            ("/*", "/", false),
            ("/*", "a.example/*", false),
            ("a.example/a", "/a", false),
        ] {
            let record = RouteClaims::default().updated(&[trigger(old, 1)], |_| second(9));
            let expected = if keeps { Since::Known(second(1)) } else { Since::Edit(70) };
            assert_eq!(record.route_since(&trigger(new, 2)), expected, "{old} to {new}");
        }
    }

    #[test]
    fn a_path_that_was_left_is_new_again() {
        let first = RouteClaims::default().updated(&[trigger("a.example/a", 1)], |_| second(8));
        let moved = first.updated(&[trigger("a.example/b", 2)], |_| second(9));
        assert_eq!(moved.route_since(&trigger("a.example/b", 2)), Since::Known(second(9)));
        assert_eq!(moved.route_since(&trigger("a.example/a", 3)), Since::Edit(70));
        assert_eq!(moved.updated(&[], |_| second(10)).annotation(), None);
    }

    #[test]
    fn a_record_fits_its_annotation_however_many_triggers_there_are() {
        let triggers: Vec<_> = (0..1000)
            .map(|number| {
                let mut trigger = HTTPTrigger::clone(&trigger(&format!("h{number}.example/{number:0>900}"), 1));
                trigger.metadata.name = Some(format!("t{number}"));
                Arc::new(trigger)
            })
            .collect();
        let size = RouteClaims::default().updated(&triggers, |_| second(9)).annotation().unwrap().len();
        assert!((MAX_RECORD_BYTES / 2..=MAX_RECORD_BYTES).contains(&size), "{size}");
    }
}
