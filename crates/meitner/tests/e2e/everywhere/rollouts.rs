//! A deploy takes effect whole or not at all, whatever becomes of its client.

use meitner_harness::archive::zip;
use meitner_harness::cli::Cli;
use meitner_harness::status::unreported;
use meitner_harness::{Deployed, HELLO, assert_has, at_once, platform, wait_for, wait_until};
use serde_json::{Value, json};

const COPY: &str = "cp -r \"$SRC_PKG\"/. \"$DEPLOY_PKG\"\n";
/// It reads its secret as it loads, so its trial needs that.
const WITH_SECRET: &str = "import glob, os
KEY = open(glob.glob('/secrets/*/db/key')[0]).read()
def main(event, context): return f\"{KEY} {os.environ['MODE']}\"";

fn answering(text: &str) -> String {
    format!("def main(event, context): return {text:?}")
}

fn listed(cli: &Cli, kind: &str) -> Vec<Value> {
    cli.json(&format!("{kind} list")).as_array().unwrap().clone()
}

fn named(cli: &Cli, kind: &str, name: &str) -> Option<Value> {
    listed(cli, kind).into_iter().find(|object| object["metadata"]["name"] == name)
}

/// All that a deploy can change of the function `app`.
fn state(cli: &Cli) -> Value {
    let function = named(cli, "fn", "app").unwrap();
    let route = named(cli, "route", "app-route").map(|trigger| trigger["spec"].clone());
    json!({ "spec": function["spec"], "env": function["metadata"]["annotations"]["meitner.io/env"], "route": route })
}

/// A tenant's builds take turns, so none starts during `work`.
fn while_builds_wait(cli: &Cli, work: impl FnOnce()) {
    cli.write("endless/main.py", HELLO);
    let name = format!("endless-{}", fastrand::u32(..));
    cli.start(&format!("deploy endless --name {name} --buildcmd 'sleep 600'")).prints("Building package");
    work();
    let package = named(cli, "fn", &name).unwrap()["spec"]["package"]["packageref"]["name"].take();
    cli.ok(&format!("pkg delete --force --name {}", package.as_str().unwrap()));
}

/// Through either connection. The tenant has the secret `db`, whose `key` is `open`.
pub fn a_failed_deploy_changes_nothing(cli: &Cli) {
    cli.write("app/main.py", HELLO);
    cli.ok("deploy app --timeout 7");
    let before = state(cli);
    let deploy = "deploy app --timeout 9 --secret db --env MODE=new --route /moved --method PUT";

    cli.write("app/main.py", "def main(:");
    cli.fails(deploy, "main.py, line 1");
    assert_eq!(state(cli), before);
    cli.write("app/build.sh", COPY);
    cli.fails(&format!("{deploy} --buildcmd 'sh build.sh'"), "main.py, line 1");
    assert_eq!(state(cli), before);
    cli.write("app/main.py", WITH_SECRET);
    cli.fails(&format!("{deploy} --buildcmd false"), "does not build");
    assert_eq!(state(cli), before);
    assert_eq!(cli.ok("invoke app"), "hello world");

    cli.ok(deploy);
    let after = state(cli);
    assert_eq!(after["spec"]["functionTimeout"], 9);
    assert_eq!(after["route"]["relativeurl"], "/moved");
    assert_eq!(after["route"]["methods"], json!(["PUT"]));
    assert_eq!(cli.ok("invoke app"), "open new");

    // Nor does it give a route to a function that has none.
    cli.ok("route delete --name app-route");
    cli.fails(&format!("{deploy} --buildcmd false"), "does not build");
    assert_eq!(listed(cli, "route"), [Value::Null; 0]);
    assert_has(&cli.ok(&format!("{deploy} --buildcmd 'sh build.sh'")), "/moved");
}

/// Through either connection.
pub fn a_deploy_completes_without_its_client(cli: &Cli) {
    cli.write("app/build.sh", COPY);
    for word in ["first", "second"] {
        cli.write("app/main.py", answering(word));
        let deploy = format!("deploy app --buildcmd 'sh build.sh' --route /{word} --env MODE={word}");
        // The command is killed when it is dropped.
        while_builds_wait(cli, || cli.start(&deploy).prints("Building package"));
        wait_until("the route", || state(cli)["route"]["relativeurl"] == format!("/{word}"));
        wait_until("the code", || cli.run("invoke app").stdout == word.as_bytes());
        assert_has(state(cli)["env"].as_str().unwrap(), word);
    }
}

/// Through either connection.
pub fn two_deploys_at_once_end_as_one_of_them(cli: &Cli) {
    cli.write("app/main.py", HELLO);
    cli.ok("deploy app");
    let timeouts = ["11", "12"];
    for timeout in timeouts {
        cli.write(&format!("{timeout}/main.py"), answering(timeout));
        cli.write(&format!("{timeout}/build.sh"), COPY);
    }
    let ran = at_once(2, |index| {
        let n = timeouts[index];
        cli.run(&format!("deploy {n} --name app --buildcmd 'sh build.sh' --timeout {n} --env N={n} --route /{n}"))
    });

    let winner = cli.ok("invoke app");
    let index = timeouts.iter().position(|timeout| *timeout == winner).unwrap_or_else(|| panic!("{winner}: {ran:?}"));
    assert_eq!(ran[index].code, Some(0), "{ran:?}");
    let state = state(cli);
    assert_eq!(state["spec"]["functionTimeout"].to_string(), winner);
    assert_eq!(state["env"], json!({ "N": winner }).to_string());
    assert_eq!(state["route"]["relativeurl"], format!("/{winner}"));
}

#[test]
fn a_failed_deploy_through_the_console_changes_nothing() {
    let tenant = platform().tenant();
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "key": "open" } })).is(201);
    a_failed_deploy_changes_nothing(&Cli::of(&tenant));
}

#[test]
fn a_deploy_through_the_console_completes_without_its_client() {
    let tenant = platform().tenant();
    a_deploy_completes_without_its_client(&Cli::of(&tenant));
    assert_eq!(tenant.send("GET", "/fn/second", &[], b"").is(200).text(), "second");
}

#[test]
fn two_deploys_at_once_through_the_console_end_as_one_of_them() {
    two_deploys_at_once_end_as_one_of_them(&Cli::of(&platform().tenant()));
}

#[test]
fn a_secret_that_a_staged_deploy_names_cannot_be_deleted() {
    let tenant = platform().tenant();
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "key": "open" } })).is(201);
    let cli = Cli::of(&tenant);
    cli.write("app/main.py", HELLO);
    cli.write("app/build.sh", COPY);
    cli.ok("deploy app");
    while_builds_wait(&cli, || {
        cli.start("deploy app --buildcmd 'sh build.sh' --secret db").prints("Building package");
        tenant.api("DELETE", "/secrets/db", Value::Null).fails(409, "uses this secret");
    });
}

#[test]
fn a_deploy_fails_if_another_of_the_same_code_takes_its_place_and_leaves_out_its_route() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    cli.write("app/main.py", HELLO);
    cli.write("app/build.sh", COPY);
    cli.ok("deploy app");
    let deploy = "deploy app --buildcmd 'sh build.sh'";
    let is_staged = |field: &str| {
        let function = named(&cli, "fn", "app").unwrap();
        function["metadata"]["annotations"]["meitner.io/next"].as_str().is_some_and(|next| next.contains(field))
    };
    std::thread::scope(|scope| {
        while_builds_wait(&cli, || {
            scope.spawn(|| cli.fails(&format!("{deploy} --route /moved"), "meanwhile"));
            wait_until("the first deploy", || is_staged("route"));
            scope.spawn(|| cli.ok(&format!("{deploy} --timeout 9")));
            wait_until("the second deploy", || is_staged("timeout"));
        });
    });
    assert_ne!(state(&cli)["route"]["relativeurl"], "/moved");
}

#[test]
fn put_creates_a_function_and_then_changes_only_what_it_names() {
    let tenant = platform().tenant();
    let function = Deployed { tenant: tenant.clone(), name: "app".into(), route: "/app".into() };
    let put = |fields: Value| function.api("PUT", "", fields);
    let first =
        json!({ "language": "python", "code": HELLO, "route": "/app", "timeout": 7, "env": { "A": "1", "B": "1" } });
    let created = put(first).is(200).json();
    assert_eq!(created["created"], true);
    assert_eq!(created["httptrigger"], "app-route");
    assert_eq!(function.get("").is(200).text(), "hello world");

    let updated = put(json!({ "code": answering("new"), "env": { "A": null, "C": "2" }, "public": true })).is(200);
    assert_eq!(updated.json()["created"], false);
    assert_eq!(updated.json()["state"], "ready");
    assert_eq!(function.get("").is(200).text(), "new");
    let described = function.api("GET", "", Value::Null);
    assert_eq!(described.header("etag"), updated.header("etag"));
    let described = described.json();
    assert_eq!(described["package"], updated.json()["package"]);
    assert_eq!(described["env"], json!({ "B": "1", "C": "2" }));
    assert_eq!(described["timeout"], 7);
    assert_eq!(described["route"], "/app");
    assert_eq!(described["public"], true);

    let stored = tenant.send("POST", "/console/api/archives", &[], &zip(&[("main.py", answering("stored"))]));
    put(json!({ "archive_id": stored.is(201).json()["id"] })).is(200);
    assert_eq!(function.get("").is(200).text(), "stored");
    let unbuildable = zip(&[("main.py", answering("form").as_str()), ("requirements.txt", "no such thing")]);
    tenant.upload("PUT", "/functions/app", &[("build", "false")], &unbuildable).is(200);
    assert_eq!(function.get("").is(200).text(), "form");
}

#[test]
fn a_put_that_is_refused_says_why_and_changes_nothing() {
    let tenant = platform().tenant();
    let function = tenant.python(HELLO);
    tenant.deploy(json!({ "route": "/taken" }));
    let before = function.describe()["raw"].take();
    for (fields, status, cause) in [
        (json!({}), 400, "exactly one of code"),
        (json!({ "code": HELLO, "code_base64": "eA==" }), 400, "exactly one of code"),
        (json!({ "code_base64": "!" }), 400, "not base64"),
        (json!({ "archive_id": "0".repeat(64) }), 400, "names no archive"),
        (json!({ "code": HELLO, "ttl": "1h" }), 400, "ttl"),
        (json!({ "code": HELLO, "timeout": 0 }), 400, "timeout"),
        (json!({ "code": HELLO, "env": { "1A": "x" } }), 400, "env"),
        (json!({ "code": HELLO, "methods": ["FETCH"] }), 400, "methods"),
        (json!({ "code": HELLO, "secrets": ["absent"] }), 400, "absent"),
        (json!({ "code": HELLO, "language": "ruby" }), 400, "is in python"),
        (json!({ "code": HELLO, "route": "/taken", "timeout": 5 }), 409, "has this route"),
        (json!({ "code": "def main(:", "route": "/free", "timeout": 5 }), 400, "nothing was changed"),
    ] {
        function.api("PUT", "", fields).fails(status, cause);
    }
    let path = format!("/console/api/functions/{}", function.name);
    tenant.send("PUT", &path, &[("If-Match", "stale")], json!({ "code": HELLO }).to_string().as_bytes()).is(412);
    tenant.api("PUT", "/functions/new", json!({ "code": HELLO })).fails(400, "language");
    tenant.api("PUT", "/functions/New", json!({ "code": HELLO, "language": "python" })).fails(400, "name");

    let after = function.describe();
    assert_eq!(unreported(&after["raw"]), unreported(&before));
    assert_eq!(after["route"], function.route);
    assert_eq!(tenant.names("packages").len(), 2);
}

#[test]
fn the_same_put_again_makes_no_build_package_or_version() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    for (word, versions) in [("first", vec![1]), ("second", vec![2, 1])] {
        let function = Deployed { tenant: tenant.clone(), name: "app".into(), route: format!("/{word}") };
        let archive = zip(&[("main.py", answering(word).as_str()), ("build.sh", COPY)]);
        let fields = [("language", "python"), ("buildcmd", "sh build.sh"), ("route", &function.route)];
        let put = || tenant.upload("PUT", "/functions/app", &fields, &archive).is(200);

        while_builds_wait(&cli, || {
            let once = put();
            let twice = put();
            assert_eq!(once.json()["state"], "building");
            assert_eq!(once.json()["package"], twice.json()["package"]);
            assert_eq!(once.header("etag"), twice.header("etag"));
        });
        let ready = function.becomes("ready");
        let package = format!("/resources/packages/{}", ready["package"].as_str().unwrap());
        let built = tenant.get(&package).json();
        assert_eq!(put().json()["state"], "ready");
        assert_eq!(unreported(&function.describe()["raw"]), unreported(&ready["raw"]));
        let again = tenant.get(&package).json();
        assert_eq!(unreported(&again), unreported(&built));
        assert_eq!(again["status"]["lastUpdateTimestamp"], built["status"]["lastUpdateTimestamp"]);
        assert_eq!(function.versions(), versions);
        assert_eq!(wait_for("the route", || Some(function.get("")).filter(|it| it.status != 404)).text(), word);
    }
}

#[test]
fn a_malformed_staged_deploy_is_refused() {
    let function = platform().tenant().python(HELLO);
    for path in [format!("functions/{}", function.name), format!("httptriggers/{}-route", function.name)] {
        let path = format!("/resources/{path}");
        let mut object = function.tenant.get(&path).is(200).json();
        object["metadata"]["annotations"]["meitner.io/next"] = "new code".into();
        function.tenant.api("PUT", &path, object).fails(400, "meitner.io/next is malformed");
    }
}
