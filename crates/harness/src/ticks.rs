//! Holds a schedule to firing each tick once, while the platform is disturbed.

use serde_json::{Value, json};

use super::{Deployed, Tenant, wait_for};

const COUNTER: &str = "def main(event, context): print('fired', event['headers']['x-fission-timer-tick']); return ''";

pub fn start(tenant: &Tenant) -> Deployed {
    let function = tenant.python(COUNTER);
    tenant
        .api("POST", "/timetriggers", json!({ "name": "each", "functionName": function.name, "cron": "* * * * * *" }))
        .is(201);
    function
}

/// Waits for a tick that is due from now on. Every second up to it must be on record, and have been printed once.
#[track_caller]
pub fn check(tenant: &Tenant, output: impl Fn() -> String) {
    let second = |run: &Value| run["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    let now = jiff::Timestamp::now().as_second();
    let runs = wait_for("a tick", || {
        Some(tenant.runs("each")).filter(|runs| runs.last().is_some_and(|run| second(run) > now))
    });
    assert!(runs.windows(2).all(|pair| second(&pair[1]) == second(&pair[0]) + 1), "{runs:?}");
    let line = |run: &Value| format!("fired {}", run["time"].as_str().unwrap());
    let output =
        wait_for("the output", || Some(output()).filter(|printed| printed.contains(&line(runs.last().unwrap()))));
    for run in &runs {
        assert_eq!((&run["status"], output.matches(&line(run)).count()), (&json!(200), 1), "{run}");
    }
}
