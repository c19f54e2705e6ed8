//! Keys and volumes on a host: across kills, sleep, backups and the end of their tenant.

use std::fs;

use meitner_harness::cli::Cli;
use meitner_harness::{Deployed, Launch, Server, can_run, has_program, host_address, postgres, under_load, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::everywhere::keys::COUNTER;
use crate::everywhere::linearizable::History;
use crate::everywhere::sealed;
use crate::everywhere::volumes::{BANK, SHELL, with_volume};

fn on(server: &Server, function: &Deployed) -> Deployed {
    let tenant = server.platform.signed_in(&function.tenant.token);
    Deployed { tenant, name: function.name.clone(), route: function.route.clone() }
}

fn keys_are_linearizable_across_kills(launch: &Launch, kills: usize) {
    let mut server = launch.start();
    History::check(&server.platform.tenant(), vec![server.platform.console.clone()], |history| {
        for _ in 0..kills {
            server.signal(Signal::KILL);
            server.ended();
            // Another test's server may get its port.
            history.use_consoles(Vec::new());
            server = launch.start();
            history.use_consoles(vec![server.platform.console.clone()]);
            history.goes_on();
        }
    });
}

#[test]
#[ignore = "long"]
fn keys_in_sqlite_are_linearizable_across_kills() {
    keys_are_linearizable_across_kills(&Launch::demo(), 3);
}

#[test]
#[ignore = "long"]
fn keys_in_postgresql_are_linearizable_across_kills() {
    let Some(postgres) = postgres::server() else { return };
    keys_are_linearizable_across_kills(&Launch::demo().env("MEITNER_LEDGER_URL", postgres.database()), 6);
}

#[test]
fn a_backup_under_load_and_a_kill_both_keep_what_was_answered() {
    let launch = Launch::demo();
    let mut server = launch.start();
    let tenant = server.platform.tenant();
    let functions = [with_volume(&tenant, "500Mi", BANK), tenant.python(COUNTER)];
    let numbers =
        |server: &Server| functions.each_ref().map(|it| on(server, it).get("").is(200).json().as_u64().unwrap());
    let copy = Launch::demo();
    let before = numbers(&server);
    let backup = format!("backup '{}' --data-dir '{}'", copy.path("data").display(), launch.path("data").display());
    under_load(|| drop(functions[0].get("").is(200)), || drop(Cli::new().ok(&backup)));
    let restored = numbers(&copy.start());
    assert!(restored[0] > before[0] && restored[1] == 2, "{restored:?}");

    let last = numbers(&server);
    server.signal(Signal::KILL);
    server.ended();
    assert_eq!(numbers(&launch.start()), last.map(|number| number + 1));
}

#[test]
fn a_volume_outlasts_its_cell_grows_and_goes_only_with_itself_or_its_tenant() {
    let launch = Launch::demo().env("MEITNER_CELL_IDLE_TIMEOUT", "1s");
    let server = launch.start();
    let tenant = server.platform.tenant();
    let function = with_volume(&tenant, "2Mi", SHELL);
    function.edit(|function| function["spec"]["idletimeout"] = 1.into());
    let shell = |line: &str| function.post("text/plain", line.as_bytes());
    shell("echo kept > note; head -c 3M /dev/zero > large").is(400);
    tenant.api("PATCH", "/volumes/data", json!({ "size": "8Mi" })).is(200);
    wait_until("its new size", || shell("head -c 3M /dev/zero > large").status == 200);
    wait_until("its cell to stop", || tenant.get("/cells").json() == json!([]));
    assert_eq!(shell("cat note").is(200).text(), "kept\n");
    assert!(tenant.get("/volumes/data").json()["used_bytes"].as_u64().unwrap() >= 3 << 20);

    function.api("PATCH", "", json!({ "volume": "" })).is(200);
    tenant.api("DELETE", "/volumes/data", Value::Null).is(200);
    assert_eq!(with_volume(&tenant, "2Mi", SHELL).post("text/plain", b"ls; mkdir -m 0 closed").is(200).text(), "");
    launch.operator().run(&format!("delete {} --yes", tenant.namespace()));
    assert_eq!(fs::read_dir(launch.path("data/volumes")).unwrap().count(), 0);
}

#[test]
fn a_function_can_be_given_no_network() {
    if can_run(has_program("pasta"), "pasta") {
        let server = Launch::demo().env("MEITNER_ALLOW_NETWORK", format!("{}/32", host_address())).start();
        sealed::loses_its_network_and_keeps_the_door(&server.platform, host_address().into());
    }
}

#[test]
fn topics_that_feed_themselves_stay_within_the_queue() {
    let server = Launch::demo().env("MEITNER_MAX_QUEUED_CALLS", "20").start();
    let tenant = server.platform.tenant();
    let function =
        tenant.deploy(json!({ "name": "again", "invocation": { "onSuccess": { "topic": { "topic": "loop" } } } }));
    let cli = Cli::of(&tenant);
    for _ in 0..5 {
        cli.ok("mqt create --function again --mqtype statestore --topic loop");
    }
    function.queue(&[], "").queued();
    function.logged("the tenant's queue is full");
}
