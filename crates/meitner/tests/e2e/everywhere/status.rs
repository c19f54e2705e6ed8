//! What objects say of their own health.

use meitner_harness::archive::zip;
use meitner_harness::cli::Cli;
use meitner_harness::status::condition;
use meitner_harness::{HELLO, assert_has, platform};
use serde_json::{Value, json};

use super::links::{link, repackage};

#[test]
fn code_that_does_not_load_says_so_with_no_call_and_calls_write_nothing() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    let function = tenant.python(HELLO);
    let path = format!("functions/{}", function.name);
    let wait = format!("fn wait --name {}", function.name);
    function.get("").is(200);
    let healthy = tenant.reports(&path, "Ready=True/Available", "has loaded");
    assert_has(healthy["status"]["url"].as_str().unwrap(), &function.route);
    cli.ok(&wait);

    function.given_archive(b"def main(:");
    let broken = tenant.reports(&path, "Ready=False/LoadFailed", "SyntaxError");
    assert_eq!(condition(&broken, "Stalled")["status"], "True");
    cli.fails(&wait, "SyntaxError");
    cli.ok(&format!("{wait} --for condition=Ready=False"));
    cli.fails(&format!("{wait} --for condition=Provisioned --timeout 1s"), "timed out");

    function.given_archive(HELLO.as_bytes());
    let mended = tenant.reports(&path, "Ready=True/Available", "has loaded");
    assert_eq!(condition(&mended, "Stalled"), &Value::Null);
    for _ in 0..50 {
        function.get("").is(200);
    }
    assert_eq!(tenant.get(&format!("/resources/{path}")).json(), mended);
}

#[test]
#[ignore = "long"]
fn a_missing_function_a_lost_archive_and_a_failed_build_each_have_their_reason() {
    let tenant = platform().tenant();
    let later = json!({ "type": "name", "name": "later" });
    let triggers = [
        ("httptriggers", json!({ "relativeurl": "/more", "methods": ["GET"], "functionref": later })),
        ("timetriggers", json!({ "cron": "@yearly", "functionref": later })),
    ];
    for (plural, spec) in triggers {
        tenant
            .api("POST", &format!("/resources/{plural}"), json!({ "metadata": { "name": "a" }, "spec": spec }))
            .is(201);
        tenant.reports(&format!("{plural}/a"), "Ready=False/FunctionNotFound", "\"later\"");
    }
    let function = tenant.deploy(json!({ "name": "later" }));
    tenant.reports("httptriggers/a", "RouteAdmitted=True/RouteAdmitted", "");
    tenant.reports("timetriggers/a", "Scheduled=True/CronRegistered", "");
    tenant.reports("packages/later-pkg", "Ready=True/BuildSucceeded", "");

    repackage(&function, "deployment", link(&format!("http://storagesvc.fission/v1/archive?id={:064}", 0), None));
    tenant.reports("packages/later-pkg", "Ready=False/ArchiveLost", "deployment archive");
    tenant.reports("functions/later", "Ready=False/ArchiveLost", "later-pkg");

    let source = zip(&[("main.py", HELLO), ("requirements.txt", "not a requirement")]);
    let stored = tenant.send("POST", "/console/api/archives", &[], &source).is(201).json();
    repackage(&function, "source", json!({ "type": "url", "url": stored["url"] }));
    tenant.reports("packages/later-pkg", "BuildSucceeded=False/BuildFailed", "not a requirement");
    tenant.reports("functions/later", "PackageReady=False/PackageBuildFailed", "not a requirement");
}
