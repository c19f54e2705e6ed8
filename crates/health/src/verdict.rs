//! What an object's status should say.

use std::time::Duration;

use jiff::Timestamp;
use meitner_resources::{Condition, Health, READY, STALLED, Time, Truth};
use meitner_store::{Notice, StatusFields};
use serde::Serialize;
use serde_json::json;

/// One condition, without its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub truth: Truth,
    pub reason: String,
    pub message: String,
    /// Waiting will not mend it.
    is_stalled: bool,
    /// Whoever found it has told the owner.
    pub is_reported: bool,
    /// It may well pass, and so is not written while the object's generation is younger than this.
    pub grace: Duration,
}

impl Finding {
    fn new(truth: Truth, reason: &str, message: impl ToString) -> Self {
        let (reason, message) = (reason.into(), message.to_string());
        Self { truth, reason, message, is_stalled: false, is_reported: false, grace: Duration::ZERO }
    }

    pub fn holds(reason: &str, message: impl ToString) -> Self {
        Self::new(Truth::True, reason, message)
    }

    pub fn under_way(reason: &str, message: impl ToString) -> Self {
        Self::new(Truth::Unknown, reason, message)
    }

    pub fn fault(reason: &str, message: impl ToString) -> Self {
        Self::new(Truth::False, reason, message)
    }

    /// A fault that only a change of the object, or of its code, can mend.
    pub fn stalled(reason: &str, message: impl ToString) -> Self {
        Self { is_stalled: true, ..Self::fault(reason, message) }
    }

    /// For an object that it names, which may be applied a moment later.
    pub fn missing(reason: &str, message: impl ToString) -> Self {
        Self::fault(reason, message).after(Duration::from_secs(2))
    }

    pub fn of_trouble(notice: &Notice) -> Self {
        let truth = if notice.is_warning { Truth::False } else { Truth::Unknown };
        Self::new(truth, &notice.reason, &notice.message).reported()
    }

    pub fn after(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    pub fn reported(self) -> Self {
        Self { is_reported: true, ..self }
    }
}

pub struct Verdict {
    pub ready: Finding,
    others: Vec<(&'static str, Finding)>,
    fields: StatusFields,
}

impl Verdict {
    pub fn new(ready: Finding) -> Self {
        Self { ready, others: Vec::new(), fields: StatusFields::new() }
    }

    /// For a kind whose own condition says the same as `Ready`.
    pub fn also_as(kind: &'static str, ready: Finding) -> Self {
        Self::new(ready.clone()).with(kind, Some(ready))
    }

    pub fn with(mut self, kind: &'static str, finding: Option<Finding>) -> Self {
        self.others.extend(finding.map(|finding| (kind, finding)));
        self
    }

    /// `None` removes it.
    pub fn with_field(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.into(), json!(value));
        self
    }

    /// The fields to write. A condition keeps its time for as long as its truth.
    pub fn into_fields(mut self, generation: i64, stored: &Health, now: Timestamp) -> StatusFields {
        let stalled = self.ready.is_stalled.then(|| Finding { truth: Truth::True, ..self.ready.clone() });
        self = self.with(STALLED, stalled);
        let condition = |(kind, finding): (&str, Finding)| {
            let same = stored.condition(kind).filter(|stored| stored.status == finding.truth);
            Condition {
                kind: kind.into(),
                status: finding.truth,
                reason: finding.reason,
                message: finding.message,
                observed_generation: Some(generation),
                last_transition_time: same.and_then(|same| same.last_transition_time.clone()).or(Some(Time(now))),
            }
        };
        let conditions: Vec<_> = [(READY, self.ready)].into_iter().chain(self.others).map(condition).collect();
        self.fields.insert("conditions".into(), json!(conditions));
        self.fields.insert("observedGeneration".into(), generation.into());
        self.fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_keeps_its_time_until_its_truth_changes_and_only_a_lasting_fault_is_stalled() {
        let write = |finding, stored: &Health, second| -> Health {
            let fields = Verdict::new(finding).into_fields(3, stored, Timestamp::from_second(second).unwrap());
            serde_json::from_value(fields.into()).unwrap()
        };
        let since =
            |health: &Health| health.condition(READY).unwrap().last_transition_time.clone().unwrap().0.as_second();

        let first = write(Finding::fault("FunctionNotFound", ""), &Health::default(), 10);
        let second = write(Finding::stalled("Invalid", ""), &first, 20);
        let third = write(Finding::holds("Available", ""), &second, 30);
        assert_eq!([&first, &second, &third].map(since), [10, 10, 30]);
        assert_eq!([&first, &second, &third].map(|health| health.condition(STALLED).is_some()), [false, true, false]);
        assert_eq!(third.observed_generation, Some(3));
    }
}
