//! Data whose objects are missing, or have come back under new UIDs.

use std::fs;

use meitner_harness::{Deployed, Launch, Server, assert_has, run, wait_until};
use rusqlite::Connection;
use serde_json::json;

use super::installation::doctor_says;
use crate::everywhere::estate::{Estate, archive};

fn launch() -> Launch {
    Launch::demo().with_only_python().env("MEITNER_PRUNE_GRACE", "1s")
}

pub fn wait_for_report(server: &Server, text: &str) {
    wait_until(text, || doctor_says(&server.launch).contains(text));
}

fn wait_for_no_report(server: &Server) {
    wait_until("nothing to be set aside", || !doctor_says(&server.launch).contains("set aside"));
}

fn archives(launch: &Launch) -> usize {
    run("find", &[launch.path("data/archives").to_str().unwrap(), "-mindepth", "2", "-type", "f"]).lines().count()
}

fn edit(launch: &Launch, database: &str, sql: &str) {
    Connection::open(launch.path("data").join(database)).unwrap().execute_batch(sql).unwrap();
}

/// As a tool does that restores a cluster by creating its objects anew.
pub fn give_new_uids(launch: &Launch) {
    let uid = "lower(hex(randomblob(4))) || substr(json ->> '$.metadata.uid', 9)";
    edit(launch, "store.db", &format!("UPDATE objects SET json = json_set(json, '$.metadata.uid', {uid})"));
}

#[test]
fn an_older_store_costs_nothing_of_what_came_after_it() {
    let launch = launch();
    let [store, older, newer] = ["data/store.db", "older", "newer"].map(|name| launch.path(name));
    let server = launch.start();
    let early = server.platform.tenant();
    early.get("/functions").is(200);
    drop(server);
    fs::copy(&store, &older).unwrap();
    let server = launch.start();
    let estates = [server.platform.signed_in(&early.token), server.platform.tenant()].map(|it| Estate::of(&it));
    drop(server);
    fs::copy(&store, &newer).unwrap();

    fs::copy(&older, &store).unwrap();
    let server = launch.start();
    wait_for_report(&server, "2 Archives, 1 Function, 1 TimeTrigger");
    wait_for_report(&server, "all data");
    assert_has(&server.log(), "which is set aside");
    assert_has(&server.platform.admin("/metrics").text(), "meitner_tenants_set_aside 2");
    let quotas = server.platform.signed_in(&early.token).get("/usage").json()["quotas"].take();
    assert_eq!(quotas["storage_bytes"]["used"], 0, "{quotas}");
    drop(server);

    fs::copy(&newer, &store).unwrap();
    let server = launch.start();
    for estate in estates.iter() {
        estate.is_whole(&server.platform);
    }
    wait_for_no_report(&server);
}

#[test]
fn what_is_set_aside_goes_after_a_week_or_when_the_operator_discards_it() {
    let launch = launch();
    let server = launch.start();
    let names = [(); 3].map(|()| {
        let tenant = server.platform.tenant();
        tenant.deploy_archive(&[], &archive("one"));
        tenant.namespace()
    });
    drop(server);
    edit(&launch, "store.db", "DELETE FROM objects WHERE kind = 'Namespace' OR namespace <> ''");
    let server = launch.start();
    let operator = launch.operator();
    for name in names.iter() {
        wait_for_report(&server, name);
    }
    let [young, old, unwanted] =
        names.map(|name| operator.about("aside", &name)[0]["tenant"].as_str().unwrap().to_owned());
    assert_eq!(archives(&launch), 3);

    for (uid, hours) in [(&young, 7 * 24 - 1), (&old, 7 * 24 + 1)] {
        edit(
            &launch,
            "ledger.db",
            &format!("UPDATE set_aside SET since = since - {hours} * 3600 WHERE tenant = '{uid}'"),
        );
    }
    operator.run(&format!("discard {unwanted}"));
    wait_until("two to go", || operator.json("aside").as_array().unwrap().len() == 1);
    assert!(archives(&launch) == 1 && launch.path("data/archives").join(&young).exists());
    assert_has(&operator.run("aside"), &young);
    assert_has(&operator.run("actions"), "discard");
    operator.fails(&format!("discard {unwanted}"), "is set aside");
}

#[test]
fn a_tenant_keeps_its_data_under_new_uids_however_often_it_is_restored() {
    let launch = launch();
    let estate = Estate::of(&launch.start().platform.tenant());
    let store = launch.path("data/store.db");
    let backup = launch.path("backup");
    fs::copy(&store, &backup).unwrap();
    // The second restore is from the same backup as the first, and the third brings the first UIDs back.
    for has_new_uids in [true, true, false] {
        fs::copy(&backup, &store).unwrap();
        if has_new_uids {
            give_new_uids(&launch);
        }
        let server = launch.start();
        estate.is_whole(&server.platform);
        let uid = server.platform.admin(&format!("/debug/tenants/{}", estate.namespace)).json()["uid"].take();
        let folder = launch.path("data/archives").join(uid.as_str().unwrap());
        wait_until("its archives to move", || {
            archives(&launch) == 2 && folder.read_dir().is_ok_and(|it| it.count() == 2)
        });
        wait_for_no_report(&server);
    }
}

#[test]
fn a_stranger_gets_nothing_by_the_name_alone_or_by_the_mark_alone() {
    let launch = launch();
    let server = launch.start();
    let [owner, thief] = [(); 2].map(|()| server.platform.tenant());
    let estate = Estate::of(&owner);
    let thiefs = thief.namespace();
    drop(server);
    give_new_uids(&launch);
    let name = &estate.namespace;
    let mark = r#"'$.metadata.annotations."meitner.io/tenant-id"'"#;
    let sql = format!(
        "UPDATE objects SET json = json_set(json, {mark}, (SELECT json ->> {mark} FROM objects WHERE name = '{name}'))
            WHERE name = '{thiefs}';
        UPDATE objects SET json = json_remove(json, {mark}) WHERE name = '{name}'"
    );
    edit(&launch, "store.db", &sql);

    let server = launch.start();
    wait_for_report(&server, "all data");
    server.platform.signed_in(&estate.token).get("/functions").is(401);
    for tenant in [&owner, &thief].map(|it| server.platform.signed_in(&it.token)) {
        for path in ["/tokens", "/archives", "/dead-letters"] {
            assert_eq!(tenant.get(path).is(200).json(), json!([]), "{path}");
        }
        assert_eq!(tenant.get("/usage").json()["totals"]["calls"], 0);
    }
    let operator = launch.operator();
    let calls = |tenant: &str| {
        let rows = operator.json(&format!("usage --tenant {tenant}"))["rows"].take();
        rows.as_array().unwrap().iter().map(|row| row["calls"].as_u64().unwrap()).sum::<u64>()
    };
    let missing = operator.about("aside", name).into_iter().find(|it| it["whole_tenant"] == true).unwrap();
    let uid = missing["tenant"].as_str().unwrap();
    assert!(calls(name) == 0 && calls(uid) >= 3);
    drop(server);

    // The operator knows better.
    edit(
        &launch,
        "store.db",
        &format!("UPDATE objects SET json = json_set(json, {mark}, '{uid}') WHERE name = '{name}'"),
    );
    estate.is_whole(&launch.start().platform);
}

#[test]
fn versions_that_are_restored_last_find_their_numbers_free() {
    let launch = launch();
    let estate = Estate::of(&launch.start().platform.tenant());
    give_new_uids(&launch);
    let versions = "FROM objects WHERE kind = 'FunctionVersion'";
    edit(&launch, "store.db", &format!("CREATE TABLE later AS SELECT * {versions}; DELETE {versions}"));
    let server = launch.start();
    let tenant = server.platform.signed_in(&estate.token);
    wait_until("a version", || {
        tenant.api("POST", "/functions/shop/invoke", json!({})).is(200);
        !tenant.names("resources/functionversions").is_empty()
    });
    assert_eq!(tenant.names("resources/functionversions"), ["shop-v3"]);
    drop(server);
    edit(&launch, "store.db", "INSERT INTO objects SELECT * FROM later");
    estate.is_whole(&launch.start().platform);
}

#[test]
fn a_restored_tenant_finds_its_archives_even_if_the_ledger_is_lost() {
    let launch = launch();
    let server = launch.start();
    let function = server.platform.tenant().deploy_archive(&[], &archive("one"));
    wait_until("its mark", || {
        let store = Connection::open(launch.path("data/store.db")).unwrap();
        store.prepare("SELECT 1 FROM objects WHERE json LIKE '%tenant-id%'").unwrap().exists([]).unwrap()
    });
    drop(server);
    give_new_uids(&launch);
    fs::remove_file(launch.path("data/ledger.db")).unwrap();
    let id = fs::read_to_string(launch.path("data/archives/installation")).unwrap();
    let server = launch.env("MEITNER_ADOPT", id.trim()).start();
    let function = Deployed { tenant: server.platform.signed_in(&function.tenant.token), ..function };
    assert_eq!(function.get("").is(200).text(), "one");
}

#[test]
fn pruning_stops_when_another_installations_ledger_turns_up_under_a_running_server() {
    let launch = launch();
    let server = launch.start();
    edit(&launch, "ledger.db", "UPDATE installation SET id = 'another'");
    wait_for_report(&server, "Pruning has stopped");
}
