//! What was under way when the server stopped goes on when it starts again.

use meitner_harness::archive::zip;
use meitner_harness::{Deployed, HELLO, Launch, Server, assert_has, ticks, wait_for, wait_until};
use rustix::process::Signal;
use serde_json::json;

fn kill(mut server: Server) {
    server.signal(Signal::KILL);
    server.ended();
}

fn on(server: &Server, function: &Deployed) -> Deployed {
    Deployed {
        tenant: server.platform.signed_in(&function.tenant.token),
        name: function.name.clone(),
        route: function.route.clone(),
    }
}

#[test]
fn a_build_and_its_rollout_resume_after_kill_9_and_none_outlasts_its_time_limit() {
    let script = "#!/bin/sh\nsleep $PAUSE\ncp -r . $DEPLOY_PKG";
    let archive = zip(&[("build.sh", script), ("main.py", "def main(event, context): return 'built'")]);
    let launch = Launch::demo().env("MEITNER_BUILD_ENV", "PAUSE=1000");
    let server = launch.start();
    let function = server.platform.tenant().python(HELLO);
    function.update_archive(&[("buildcmd", "./build.sh")], &archive).is(200);
    wait_until("the build to run", || function.tenant.get("/packages").text().contains("running"));
    kill(server);

    let server = launch.clone().env("MEITNER_BUILD_ENV", "PAUSE=0").start();
    let function = on(&server, &function);
    function.becomes("ready");
    assert_eq!(function.get("").is(200).text(), "built");
    drop(server);

    let server = launch.env("MEITNER_BUILD_TIMEOUT", "1s").start();
    let function = on(&server, &function);
    function.update_archive(&[], &archive).is(200);
    assert_has(function.becomes("failed")["error"].as_str().unwrap(), "time limit of 1 s");
    function.api("DELETE", "", json!(null)).is(200);
    wait_until("the build's cell to go", || server.cell_processes().is_empty());
}

#[test]
fn each_tick_fires_once_across_a_restart_and_wakes_its_function() {
    let launch = Launch::with(&["--demo", "--idle-timeout", "100ms", "--cell-idle-timeout", "100ms"]);
    let mut server = launch.start();
    let tenant = server.platform.tenant();
    ticks::start(&tenant);
    ticks::check(&tenant, || server.log());
    server.signal(Signal::TERM);
    server.ended();
    let stopped = jiff::Timestamp::now().as_second();
    wait_until("ticks to pass", || jiff::Timestamp::now().as_second() > stopped + 2);

    let server = launch.start();
    ticks::check(&server.platform.signed_in(&tenant.token), || server.log());
}

#[test]
fn what_fell_due_during_a_long_outage_is_expired_or_recorded_as_missed_and_a_cut_tick_as_interrupted() {
    let launch = Launch::demo();
    let server = launch.start();
    let tenant = server.platform.tenant();
    let [mortal, lasting] = [0; 2].map(|_| tenant.deploy(json!({ "ttl": "1h" })));
    tenant
        .api("POST", "/timetriggers", json!({ "name": "rare", "functionName": lasting.name, "cron": "@every 1000h" }))
        .is(201);
    let slow = tenant.deploy(json!({ "code": "import time\ndef main(e, c): time.sleep(600)", "timeout": 600 }));
    tenant
        .api("POST", "/timetriggers", json!({ "name": "cut", "functionName": slow.name, "cron": "* * * * * *" }))
        .is(201);
    wait_until("a tick", || !tenant.get("/timetriggers/cut").json()["last_run"].is_null());
    tenant.api("PUT", "/timetriggers/cut", json!({ "cron": "@every 1000h" })).is(200);
    assert!(tenant.runs("cut").is_empty());
    kill(server);

    let long_ago = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1500)).to_string();
    let store = rusqlite::Connection::open(launch.path("data/store.db")).unwrap();
    for (name, field) in [("rare", "creationTimestamp"), (&mortal.name, r#"annotations."meitner.io/expires-at""#)] {
        let sql = "UPDATE objects SET json = json_replace(json, '$.metadata.' || ?2, ?3) WHERE name = ?1";
        assert_eq!(store.execute(sql, [name, field, &long_ago]).unwrap(), 1);
    }
    let server = launch.start();
    let tenant = server.platform.signed_in(&tenant.token);
    wait_until("the expiry", || !tenant.names("functions").contains(&mortal.name));
    assert_eq!(tenant.names("functions").len(), 2);
    assert_has(wait_for("the cut tick", || tenant.runs("cut").pop())["error"].as_str().unwrap(), "platform stopped");
    assert_has(wait_for("the record", || tenant.runs("rare").pop())["error"].as_str().unwrap(), "missed");
}
