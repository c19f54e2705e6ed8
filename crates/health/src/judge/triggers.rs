//! Triggers and canaries.

use meitner_resources::{FunctionReference, HTTPTrigger, Kind, KubernetesWatchTrigger, Object, TimeTrigger};

use super::Judge;
use crate::entry::Entry;
use crate::verdict::{Finding, Verdict};

/// The condition that a kind of trigger has besides `Ready`, and what both say when it works.
fn when_working(kind: Kind) -> (&'static str, Finding) {
    if kind == HTTPTrigger::kind() {
        ("RouteAdmitted", Finding::holds("RouteAdmitted", "its route is served"))
    } else if kind == TimeTrigger::kind() {
        ("Scheduled", Finding::holds("CronRegistered", "its schedule is running"))
    } else if kind == KubernetesWatchTrigger::kind() {
        ("Subscribed", Finding::holds("Subscribed", "its objects are being watched"))
    } else {
        ("BindingReady", Finding::holds("Subscribed", "it is bound to its topic"))
    }
}

/// For an object of any kind that breaks a rule.
pub fn invalid(entry: &Entry, rule: &str) -> Verdict {
    let ready = Finding::stalled("Invalid", rule);
    let kind = entry.id.kind;
    if kind.name.ends_with("Trigger") { Verdict::also_as(when_working(kind).0, ready) } else { Verdict::new(ready) }
}

impl Judge<'_> {
    pub(super) fn trigger(&self, entry: &Entry, reference: &FunctionReference) -> Option<Verdict> {
        let (condition, working) = when_working(entry.id.kind);
        let fault =
            self.suspension().or_else(|| self.find_callees(reference).err()).or_else(|| self.trouble(&entry.uid));
        let verdict = Verdict::also_as(condition, fault.unwrap_or(working));
        if entry.id.kind != HTTPTrigger::kind() {
            return Some(verdict);
        }
        let trigger = self.cached(&self.shared.catalog.http_triggers, entry)?;
        Some(verdict.with_field("url", self.shared.router.table.address_of(&trigger)))
    }

    fn find_callees(&self, reference: &FunctionReference) -> Result<(), Finding> {
        for (name, _) in reference.weights() {
            let function = self.find_function(name)?;
            reference.pin().map(|pin| self.resolve(&function, &pin)).transpose()?;
        }
        Ok(())
    }

    pub(super) fn canary(&self, status: &str, trigger: &str) -> Verdict {
        let has_trigger = self.shared.catalog.http_triggers.get(&self.tenant.name, trigger).is_some();
        let ready = match status {
            "succeeded" => Finding::holds("Succeeded", "the new function gets all calls"),
            "failed" => {
                Finding::stalled("Failed", "too many calls failed, and the old function gets all again").reported()
            }
            "aborted" => Finding::stalled("Aborted", "it was aborted").reported(),
            _ if !has_trigger => Finding::missing("TriggerNotFound", format!("there is no HTTPTrigger {trigger:?}")),
            _ => Finding::under_way("InProgress", "calls are being moved to the new function"),
        };
        let progressing = match ready.reason.as_str() {
            "InProgress" => Finding::holds(&ready.reason, &ready.message),
            _ => Finding::fault(&ready.reason, &ready.message),
        };
        Verdict::new(ready).with("Progressing", Some(progressing)).with_field("status", status)
    }
}
