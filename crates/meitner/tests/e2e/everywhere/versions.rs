use std::collections::BTreeSet;

use meitner_harness::archive::zip;
use meitner_harness::cli::Cli;
use meitner_harness::{Tenant, assert_has, platform, under_load, wait_for, wait_until};
use serde_json::{Value, json};

pub fn answering(text: impl std::fmt::Display) -> String {
    format!("def main(event, context):\n    return '{text}'\n")
}

#[track_caller]
fn put_alias(tenant: &Tenant, name: &str, spec: Value) {
    let alias = json!({ "metadata": { "name": name }, "spec": spec });
    if tenant.api("PUT", &format!("/resources/functionaliases/{name}"), alias.clone()).status != 200 {
        tenant.api("POST", "/resources/functionaliases", alias).is(201);
    }
}

#[test]
fn each_deploy_that_loads_leaves_a_version_to_go_back_to() {
    let tenant = platform().tenant();
    let code = |word| format!("import os\ndef main(event, context):\n    return '{word} ' + os.environ['MODE']\n");
    let function = tenant.deploy(json!({ "name": "cart", "code": code("one"), "env": { "MODE": "a" }, "timeout": 7 }));
    let roll_back = |body| function.api("POST", "/rollback", body);
    assert_eq!((function.get("").text(), function.versions()), ("one a".into(), vec![1]));
    roll_back(json!({})).fails(409, "no other version");

    function.api("PATCH", "", json!({ "env": { "MODE": "b" } })).is(200);
    function.api("PUT", "/code", json!({ "code": code("two"), "timeout": 9 })).is(200);
    function.api("PUT", "/code", json!({ "code": "def main(:" })).fails(400, "does not load");
    function.update(&code("two"));
    assert_eq!((function.versions(), function.get("").text()), (vec![3, 2, 1], "two b".into()));

    let difference = function.api("GET", "/versions/3/diff?from=v1", Value::Null).is(200).json();
    let settings =
        json!([{ "name": "env.MODE", "from": "a", "to": "b" }, { "name": "functionTimeout", "from": 7, "to": 9 }]);
    assert_eq!((&difference["settings"], &difference["files"][0]["path"]), (&settings, &json!("main.py")));
    assert_has(
        difference["files"][0]["diff"].as_str().unwrap(),
        "-    return 'one ' + os.environ['MODE']\n+    return 'two '",
    );

    let done = tenant.send("POST", "/console/api/functions/cart/rollback", &[], b"").is(200).json();
    assert_eq!((&done["restored"], &done["version"]), (&json!("cart-v2"), &json!("cart-v4")));
    assert_eq!(function.get("").text(), "one b");
    roll_back(json!({ "version": 1 })).is(200);
    assert_eq!((function.get("").text(), &function.describe()["timeout"]), ("one a".into(), &json!(7)));
    roll_back(json!({ "version": "cart-v99" })).fails(404, "no version");
    roll_back(json!({ "versoin": 1 })).fails(400, "versoin");

    let stored = tenant.get("/resources/functionversions/cart-v1").is(200).json();
    tenant.api("PUT", "/resources/functionversions/cart-v1", stored).fails(400, "only be read or deleted");
    let stranger = platform().tenant();
    stranger.deploy(json!({ "name": "cart" })).api("GET", "/versions/2/code", Value::Null).fails(404, "no version");

    put_alias(&tenant, "live", json!({ "functionName": "cart", "version": "cart-v1" }));
    function.api("DELETE", "", Value::Null).is(200);
    assert!(
        tenant.names("resources/functionversions").is_empty() && tenant.names("resources/functionaliases").is_empty()
    );
}

#[test]
fn a_rollback_under_load_fails_no_call() {
    let tenant = platform().tenant();
    let function = tenant.deploy(json!({ "code": answering(1), "public": true }));
    function.update(&answering(2));
    let on_the_router = || platform().public("GET", &function.route);
    wait_until("the router to serve", || on_the_router().status == 200);
    under_load(
        || {
            function.get("").is(200);
            on_the_router().is(200);
        },
        || {
            for expected in ["1", "2"].repeat(8) {
                function.api("POST", "/rollback", json!({})).is(200);
                assert_eq!(function.get("").text(), expected);
                wait_until("the router to follow", || on_the_router().is(200).text() == expected);
            }
        },
    );
    assert!(tenant.names("packages").len() <= 2);
}

#[test]
fn a_rollback_needs_no_build_and_changes_nothing_if_a_secret_is_gone() {
    let tenant = platform().tenant();
    tenant.api("POST", "/secrets", json!({ "name": "key", "data": { "a": "b" } })).is(201);
    let main = "def main(event, context): return open(__file__[:-7] + 'stamp').read()";
    let build = "#!/bin/sh\ncp -r . $DEPLOY_PKG && date +%s%N >$DEPLOY_PKG/stamp";
    let archive = zip(&[("main.py", main), ("stamp.sh", build)]);
    let fields = [("name", "built"), ("language", "python"), ("buildcmd", "./stamp.sh"), ("secrets", "key")];
    let function = tenant.deployed(tenant.upload("POST", "/functions", &fields, &archive));
    let stamp = function.get("").is(200).text();
    function.update(&answering("plain"));
    let difference = function.api("GET", "/versions/2/diff", Value::Null).is(200).json();
    assert_eq!(
        (&difference["files"][0]["change"], &difference["files"][1]["change"]),
        (&json!("changed"), &json!("removed"))
    );

    function.api("PATCH", "", json!({ "secrets": [] })).is(200);
    function.api("PATCH", "", json!({ "version": "1" })).is(200);
    tenant.api("DELETE", "/secrets/key", Value::Null).fails(409, "built-v1");
    tenant.api("DELETE", "/resources/functionversions/built-v1", Value::Null).fails(409, "names version");
    function.api("PATCH", "", json!({ "version": "" })).is(200);
    tenant.api("DELETE", "/secrets/key", Value::Null).is(200);
    function.api("POST", "/rollback", json!({ "version": 1 })).fails(409, "secret \"key\"");
    assert_eq!(function.get("").text(), "plain");
    tenant.api("POST", "/secrets", json!({ "name": "key", "data": { "a": "b" } })).is(201);
    function.api("POST", "/rollback", json!({ "version": 1 })).is(200);
    assert_eq!((function.get("").text(), &function.describe()["state"]), (stamp, &json!("ready")));
}

#[test]
fn routes_and_schedules_keep_to_an_alias_or_a_version_which_is_then_kept() {
    let tenant = platform().tenant();
    let function = tenant.deploy(json!({ "name": "cart", "code": answering(1) }));
    function.update(&answering(2));
    function.update("def main(event, context): return 'three', 203");
    function.api("PATCH", "", json!({ "alias": "live" })).fails(400, "no alias");
    put_alias(&tenant, "live", json!({ "functionName": "cart", "version": "cart-v1" }));
    function.api("PATCH", "", json!({ "alias": "live" })).is(200);
    assert_eq!((function.get("").text(), &function.invoke().json()["response_raw"]), ("1".into(), &json!("three")));

    let split = |weight| json!({ "functionName": "cart", "version": "cart-v1", "secondaryVersion": "cart-v2", "weight": weight });
    put_alias(&tenant, "live", split(50));
    let mut seen = BTreeSet::new();
    wait_until("both to answer", || seen.insert(function.get("").is(200).text()) && seen.len() == 2);
    assert_eq!(Vec::from_iter(seen), ["1", "2"]);
    put_alias(&tenant, "live", split(0));
    assert!((0..20).all(|_| function.get("").text() == "2"));
    let wrong = json!({ "metadata": { "name": "wrong" }, "spec": { "functionName": "cart", "version": "other-v1" } });
    tenant.api("POST", "/resources/functionaliases", wrong).fails(400, "version");

    let schedule = json!({ "name": "tick", "functionName": "cart", "cron": "@every 1s", "version": "3" });
    tenant.api("POST", "/timetriggers", schedule).is(201);
    for number in 4..=15 {
        function.update(&answering(number));
    }
    assert_eq!(function.versions(), [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 3, 2, 1]);
    let before = tenant.runs("tick").len();
    assert_eq!(wait_for("a run", || tenant.runs("tick").into_iter().nth(before + 1))["status"], 203);
    assert_eq!(function.api("POST", "/test", json!({ "version": "v7" })).is(200).json()["response_raw"], "7");
    assert_eq!(function.get("").text(), "2");

    tenant.api("DELETE", "/resources/functionaliases/live", Value::Null).is(200);
    function.get("").fails(502, "no alias");
    function.api("PATCH", "", json!({ "alias": "" })).is(200);
    function.update(&answering(16));
    assert_eq!((&function.versions()[9..], function.get("").text()), (&[7, 3][..], "16".into()));
}

/// Through either connection.
pub fn commands_go_back_and_name_versions(cli: &Cli) {
    let answers = |flags: &str, text: &str| wait_until(text, || cli.ok(&format!("invoke cart {flags}")) == text);
    for word in ["one", "two"] {
        cli.write("cart.py", answering(word));
        cli.ok("deploy cart.py");
    }
    cli.write("cart.py", answering("three"));
    cli.ok("fn update --name cart --code cart.py");
    answers("", "three");
    wait_until("its version", || cli.json("fn versions --name cart")[0]["name"] == "cart-v3");
    assert_has(&cli.ok("fn versions --name cart"), "sha256:");
    assert_has(&cli.ok("fn diff --name cart --from 1"), "-    return 'one'\n+    return 'three'");
    assert_eq!(cli.ok("fn get --name cart --version 2"), answering("two"));

    assert_has(&cli.ok("fn rollback --name cart"), "cart-v2");
    answers("", "two");
    cli.ok("fn rollback --name cart --to 1");
    answers("", "one");
    cli.fails("fn rollback --name cart --to 99", "fn versions");

    cli.fails("alias create --name live --function cart --version 99", "no version");
    cli.ok("alias create --name live --function cart --version 3 --secondary-version 1 --weight 0");
    wait_until("the alias", || cli.run("fn test --name cart --alias live").stdout == b"one");
    cli.ok("alias update --name live --clear-weight");
    answers("--alias live", "three");
    cli.ok("fn rollback --name cart --alias live");
    answers("--alias live", "two");
    assert_has(&cli.ok("alias list --function cart"), "cart-v2");

    cli.ok("timer create --name tick --function cart --function-version 3 --cron @yearly");
    assert_has(&cli.ok("timer list"), "cart@cart-v3");
    cli.ok("timer update --name tick --function-alias live");
    assert_eq!(
        cli.json("timer list")[0]["spec"]["functionref"],
        json!({ "type": "name", "name": "cart", "alias": "live" })
    );
    cli.ok("alias delete --name live");
}

#[test]
fn commands_through_the_console() {
    commands_go_back_and_name_versions(&Cli::of(&platform().tenant()));
}
