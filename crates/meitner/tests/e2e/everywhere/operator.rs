use jiff::{SignedDuration, Timestamp};
use meitner_harness::archive::{noise, zip};
use meitner_harness::cluster::Cluster;
use meitner_harness::operator::operator;
use meitner_harness::{HELLO, assert_has, platform, providers, ticks, wait_for, wait_until};
use serde_json::{Value, json};

use super::websockets::{PYTHON, ask, at_console};

fn stored_archive() -> Vec<u8> {
    zip(&[("main.py", HELLO.into()), ("data", noise(400_000))])
}

#[test]
fn one_tenants_quotas_bind_it_alone_until_they_are_taken_back() {
    let operator = operator();
    let tenant = platform().tenant();
    let other = platform().tenant();
    let namespace = tenant.namespace();
    tenant.get("/functions").is(200);
    let set = |limits: &str| operator.json(&format!("quota {} {limits}", tenant.token));
    let quotas = set("--functions 1 --secrets 0 --tokens 0 --storage 100Ki --pods 0 --cpu-limits 4.5 --logs 1Mi");
    assert_eq!(quotas["functions"], json!({ "used": 0, "limit": 1, "default": 20 }));
    assert_eq!([&quotas["cpu_limits_millis"]["limit"], &quotas["log_bytes"]["default"]], [4500, 16 << 20]);
    if let Some(cluster) = Cluster::installed() {
        let hard = || cluster.get(&format!("resourcequota meitner -n {namespace}"))["status"]["hard"].take();
        wait_until("the ResourceQuota", || hard()["pods"] == "0");
        assert_eq!([&hard()["limits.cpu"], &hard()["count/functions.fission.io"]], ["4500m", "1"]);
    }

    tenant.create_from(&[], &stored_archive()).fails(403, "100 KiB");
    let function = tenant.python(HELLO);
    tenant.create(json!({})).fails(403, "1 of 1");
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "a": "b" } })).fails(403, "0 of 0");
    tenant.api("POST", "/tokens", json!({})).fails(403, "0 of 0");
    function.get("").fails(503, "quota");
    other.deploy_archive(&[], &stored_archive());
    other.api("POST", "/tokens", json!({})).is(201);

    let quotas = set("--functions 500 --pods default --storage default");
    assert_eq!([&quotas["functions"]["used"], &quotas["pods"]["limit"], &quotas["tokens"]["limit"]], [1, 30, 0]);
    wait_until("a cell", || function.get("").status == 200);
    wait_until("room", || tenant.create_from(&[], &stored_archive()).status == 201);
    let described = operator.json(&format!("describe {namespace}"));
    assert!(described["quotas"]["storage_bytes"]["used"].as_u64().unwrap() > 400_000);
    // A demo tenant's subject is its credential.
    assert_eq!([&described["subject"], &described["realm"]], [&Value::Null, &json!("demo")]);
    assert_eq!(described["prefix"], tenant.prefix());
    assert_eq!(operator.about("actions", &namespace)[0]["detail"], "functions=500 storage_bytes=default pods=default");
    if let Some(cluster) = Cluster::installed() {
        assert!(cluster.list(&format!("events -n {namespace} --field-selector reason=Restored")).is_empty());
    }
    operator.fails(&format!("quota {namespace} --storage 500m"), "512Mi");
    operator.fails("quota nobody --pods 1", "meitner tenant list");
}

#[test]
fn a_suspended_tenant_only_reads_and_comes_back_whole_with_no_ticks_made_up() {
    let operator = operator();
    let tenant = platform().tenant();
    let other = platform().tenant().python(HELLO);
    let namespace = tenant.namespace();
    let public = tenant.deploy(json!({ "public": true }));
    // A cell that is stopped in the usual way would keep its socket for longer than a test waits.
    let chat = tenant.deploy(json!({ "code": PYTHON, "timeout": 900 }));
    let endless = zip(&[("build.sh", "#!/bin/sh\nsleep 3000"), ("main.py", HELLO)]);
    let building = tenant.deploy_archive(&[("buildcmd", "./build.sh")], &endless);
    ticks::start(&tenant);
    let mut socket = at_console(&chat, "").unwrap();
    assert_eq!(ask(&mut socket, "count"), "1".into());
    wait_until("a tick and the build", || !tenant.runs("each").is_empty() && operator.cells(&namespace) == 2);

    assert_has(&operator.run(&format!("suspend {namespace}")), "suspended");
    public.get("").fails(403, "suspended");
    building.invoke().fails(403, "suspended");
    assert_eq!(at_console(&chat, "").err(), Some(403));
    wait_until("the router", || platform().public("GET", &public.route).status == 403);
    tenant.create(json!({})).fails(403, "suspended");
    public.api("DELETE", "", Value::Null).fails(403, "suspended");
    tenant.api("POST", "/tokens", json!({})).fails(403, "suspended");
    tenant.api("POST", "/auth", json!({ "token": tenant.token })).is(200);
    assert_eq!(tenant.get("/ns/status").is(200).json()["suspended"], true);
    assert!(socket.read().is_err_and(|error| !matches!(error, tungstenite::Error::Io(_))));
    wait_until("the cells to stop", || operator.cells(&namespace) == 0);
    let stopped = Timestamp::now();
    other.get("").is(200);
    assert_eq!([&public.describe()["code"], &building.describe()["state"]], [HELLO, "building"]);
    assert_eq!(operator.about("list", &namespace)[0]["suspended"], true);

    let is_missed = |now: &Timestamp| *now > stopped + SignedDuration::from_secs(2);
    let resuming = wait_for("ticks to be missed", || Some(Timestamp::now()).filter(is_missed));
    operator.run(&format!("resume {namespace}"));
    assert_eq!(public.get("").is(200).text(), "hello world");
    let time = |run: &Value| run["time"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let is_new = |run: &Value| time(run) > resuming && run["status"] == 200;
    let runs = wait_for("a tick", || Some(tenant.runs("each")).filter(|runs| runs.iter().any(is_new)));
    assert!(runs.iter().all(|run| !(stopped..resuming).contains(&time(run))), "{runs:?}");
    wait_until("the build to begin again", || operator.cells(&namespace) == 2);
    let usage = || operator.run(&format!("usage --tenant {namespace}"));
    let usage = wait_for("its usage", || Some(usage()).filter(|usage| usage.contains(&public.name)));
    assert!(!usage.contains(&building.name), "a call that was refused is counted: {usage}");
    let actions = operator.about("actions", &namespace);
    assert_eq!(actions.iter().map(|it| &it["action"]).collect::<Vec<_>>(), ["resume", "suspend"]);
    operator.run(&format!("delete {namespace} --yes"));
}

#[test]
fn a_deleted_tenant_is_gone_and_barred_until_the_operator_lifts_that() {
    let operator = operator();
    let demo = platform().tenant();
    let subject = &demo.token;
    let namespace = demo.namespace();
    let by_token = platform().signed_in(operator.run(&format!("create {subject} --realm staff")).trim());
    let by_jwt = platform().signed_in(&providers::shared().token("prod", subject));
    let function = by_jwt.deploy_archive(&[("public", "true")], &stored_archive());
    by_token.api("POST", "/secrets", json!({ "name": "db", "data": { "a": "b" } })).is(201);
    function.get("").is(200);
    let listed = operator.about("list", &namespace).remove(0);
    assert_eq!(json!([listed["subject"], listed["realm"], listed["functions"]]), json!([subject, "staff", 1]));

    operator.fails(&format!("delete {subject}"), "--yes");
    assert_has(&operator.run(&format!("delete {subject} --yes")), &namespace);
    by_token.get("/functions").fails(401, "token");
    by_jwt.get("/functions").fails(403, "barred");
    demo.api("POST", "/auth", json!({ "token": subject })).fails(403, "barred");
    operator.fails(&format!("create {subject}"), "meitner tenant unbar");
    operator.fails(&format!("describe {subject}"), "no tenant");
    wait_until("its route to go", || platform().public("GET", &function.route).status == 404);
    assert_eq!([operator.about("list", &namespace).len(), operator.about("bars", &namespace).len()], [0, 1]);
    let usage = format!("usage --tenant {subject} --function {} --period month", function.name);
    wait_until("its usage", || operator.json(&usage)["rows"][0]["calls"].as_u64() >= Some(1));
    assert_has(&operator.run(&format!("{usage} -o csv")), &format!(",{namespace},"));
    assert_has(&operator.run(&usage), &format!(" {namespace} {} ", function.name));

    operator.run(&format!("unbar {subject}"));
    operator.fails(&format!("unbar {subject}"), "not barred");
    wait_until("a new tenant", || by_jwt.get("/functions").status == 200);
    let quotas = operator.json(&format!("quota {subject}"));
    assert_eq!(["functions", "secrets", "tokens", "storage_bytes"].map(|name| &quotas[name]["used"]), [0; 4]);
    by_token.get("/functions").fails(401, "token");
    let actions = operator.about("actions", &namespace);
    assert_eq!(actions.iter().map(|it| &it["action"]).collect::<Vec<_>>(), ["unbar", "delete", "create"]);
}
