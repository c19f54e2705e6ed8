//! The objects whose status says that they do not work.

use meitner_resources::Health;
use meitner_store::{Id, Json};
use serde::Deserialize;

use crate::report::Level::Warning;
use crate::report::Report;

/// One line, unless the object works or has no status.
pub fn fault_of(id: &Id, json: &Json) -> Option<String> {
    #[derive(Deserialize)]
    struct WithStatus {
        status: Health,
    }

    let health = json.parse::<WithStatus>().ok()?.status;
    let fault = health.fault().filter(|fault| fault.reason != "Suspended")?;
    // A tenant's code may have written it, and it goes to a terminal.
    let words = fault.message.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let message = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let reason = fault.reason.escape_debug();
    Some(format!("{} {}/{}: {reason}: {message:.400}", id.kind.name, id.namespace, id.name))
}

pub fn report_faults(faults: &[String], report: &mut Report) {
    let advice = "Their owners find the whole cause in each object's status; see docs/status.md";
    report.fault_if_any(Warning, "Objects of tenants are not ready", faults, advice);
}
