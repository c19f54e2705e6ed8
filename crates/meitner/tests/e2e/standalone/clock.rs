//! A server whose clock is set. Only its own is, through libfaketime.

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use meitner_harness::{Launch, Tenant, can_run, wait_for, wait_until};
use serde_json::{Value, json};

fn launch() -> Option<Launch> {
    let folders = fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    let library = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1")).find(|path: &PathBuf| path.exists());
    can_run(library.is_some(), "libfaketime; scripts/test installs it");
    let launch = Launch::demo().with_only_python().env("MEITNER_PRUNE_GRACE", "1s");
    set_clock(&launch, "+0");
    let file = launch.path("clock");
    let launch = launch.env("LD_PRELOAD", library?).env("FAKETIME_TIMESTAMP_FILE", file);
    Some(launch.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("NO_FAKE_STAT", "1"))
}

fn set_clock(launch: &Launch, offset: &str) {
    fs::write(launch.path("clock.new"), offset).unwrap();
    fs::rename(launch.path("clock.new"), launch.path("clock")).unwrap();
}

fn time(run: &Value) -> Timestamp {
    run["time"].as_str().unwrap().parse().unwrap()
}

/// Waits for a tick that fires about this many hours ahead of the real time.
fn fires(tenant: &Tenant, schedule: &str, hours: i64) {
    let from = Timestamp::now() + SignedDuration::from_hours(hours);
    let is_then =
        |run: &Value| run["status"] == 200 && (from..from + SignedDuration::from_hours(1)).contains(&time(run));
    wait_until(&format!("{schedule} to fire at {from}"), || tenant.runs(schedule).iter().any(is_then));
}

#[test]
#[ignore = "long"]
fn schedules_and_queued_calls_go_on_after_the_clock_was_ahead() {
    let Some(launch) = launch() else { return };
    let mut server = launch.start();
    let mut tenant = server.platform.tenant();
    let function = tenant.deploy(json!({}));
    let schedule = |tenant: &Tenant, name, cron| {
        tenant
            .api("POST", "/timetriggers", json!({ "name": name, "functionName": function.name, "cron": cron }))
            .is(201);
    };
    schedule(&tenant, "before", "* * * * * *");
    fires(&tenant, "before", 0);

    for (name, restarts) in [("during", false), ("again", true)] {
        set_clock(&launch, "+1d");
        schedule(&tenant, name, "@every 1s");
        for name in [name, "before"] {
            fires(&tenant, name, 24);
        }
        let code = "def main(event, context): return '', 500 if event['headers']['x-fission-invocation-attempt'] == '1' else 200";
        let flaky = tenant.deploy(json!({ "code": code, "invocation": { "retry": { "backoffBase": "1h" } } }));
        let id = flaky.queue(&[], "").queued();
        wait_until("its first attempt", || tenant.get(&format!("/invocations/{id}")).json()["result"]["status"] == 500);
        if restarts {
            drop(server);
            set_clock(&launch, "+0");
            server = launch.start();
            tenant = server.platform.signed_in(&tenant.token);
        } else {
            set_clock(&launch, "+0");
        }
        for name in [name, "before"] {
            fires(&tenant, name, 0);
        }
        assert_eq!(tenant.ended(&id)["state"], "succeeded");
    }
}

#[test]
fn nothing_expires_because_the_clock_jumps() {
    let Some(launch) = launch() else { return };
    let server = launch.start();
    let tenant = server.platform.tenant();
    let code = "def main(event, context): print('remembered'); return '', 400";
    let function = tenant.deploy(json!({ "code": code }));
    let mortal = tenant.deploy(json!({ "ttl": "1h" }));
    let dead_letter = function.queue(&[], "").queued();
    assert_eq!(tenant.ended(&dead_letter)["state"], "failed");
    function.logged("remembered");

    let ledger = rusqlite::Connection::open(launch.path("data/ledger.db")).unwrap();
    let two_prunings = || {
        let pruned_at = || ledger.query_row("SELECT pruned_at FROM installation", [], |row| row.get::<_, i64>(0)).ok();
        for _ in 0..2 {
            let before = wait_for("a pruning", pruned_at);
            wait_until("another", || pruned_at() != Some(before));
        }
    };
    set_clock(&launch, "+500d");
    // A function with a time to live has expiry look at all of them.
    tenant.deploy(json!({ "ttl": "1h" }));
    two_prunings();
    assert!(tenant.names("functions").contains(&mortal.name));

    drop(server);
    let server = launch.start();
    two_prunings();
    set_clock(&launch, "+0");
    let tenant = server.platform.signed_in(&tenant.token);
    tenant.get(&format!("/invocations/{dead_letter}")).is(200);
    assert!(tenant.get(&format!("/functions/{}/logs", function.name)).text().contains("remembered"));
}
