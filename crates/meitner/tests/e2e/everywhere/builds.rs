use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_harness::archive::zip;
use meitner_harness::{HELLO, assert_has, has_language, platform, under_load, wait_for, wait_until};
use serde_json::{Value, json};

const BUILD: [(&str, &str); 1] = [("buildcmd", "./build.sh")];

/// An archive whose build runs this script, and then writes a function that answers with `text`.
fn built_by(script: &str, text: &str) -> Vec<u8> {
    let write = format!("mkdir $DEPLOY_PKG\necho \"def main(event, context): return {text}\" >$DEPLOY_PKG/main.py");
    zip(&[("build.sh", format!("#!/bin/sh -e\n{script}\n{write}\n"))])
}

#[test]
fn a_call_waits_for_the_first_build_which_leaves_its_log_and_fissions_status() {
    let function =
        platform().tenant().deploy_archive(&BUILD, &built_by("echo said; printf '\\033[2Jwarned' >&2", "'built'"));
    assert_eq!(function.get("").is(200).text(), "built");
    assert_eq!(function.becomes("ready")["build_log"], "said\n[2Jwarned");
    let package = &function.tenant.get("/packages").json()[0];
    assert_eq!(
        [&package["status"]["buildstatus"], &package["spec"]["deployment"]["checksum"]["type"]],
        ["succeeded", "sha256"]
    );
}

#[test]
fn a_failed_build_tells_its_owner_why_and_strangers_nothing() {
    let tenant = platform().tenant();
    let flood = "echo first; yes chatter | head -c 3000000; echo private cause; exit 3";
    let function = tenant.deploy_archive(&[BUILD[0], ("public", "true")], &built_by(flood, ""));
    function.invoke().fails(502, "private cause").fails(502, "exit status: 3");
    let log = function.becomes("failed")["build_log"].as_str().unwrap().to_owned();
    assert!(log.starts_with("first\n") && log.contains("bytes left out") && log.len() < 70_000, "{log:.200}");
    let public =
        wait_for("the route", || Some(platform().public("GET", &function.route)).filter(|it| it.status != 404));
    assert!(!public.fails(502, "does not load").text().contains("private"));

    for (command, cause) in [("./absent.sh", "cannot run"), ("true", "did not create DEPLOY_PKG")] {
        tenant.deploy_archive(&[("buildcmd", command)], &built_by("", "")).invoke().fails(502, cause);
    }
}

#[test]
fn old_code_answers_every_call_until_new_code_is_built_and_loads() {
    let function = platform().tenant().python(HELLO);
    let answers = |text: &str| assert_eq!(function.get("").is(200).text(), text);
    under_load(
        || {
            function.get("").is(200);
        },
        || {
            function.update_archive(&BUILD, &built_by("sleep 1000", "'never'")).is(200);
            assert_eq!(function.describe()["state"], "building");
            answers("hello world");
            let before = function.tenant.names("packages");
            function.api("PUT", "/code", json!({ "code": "def main(:" })).fails(400, "nothing was changed");
            function
                .update_archive(&[("buildcmd", "")], &zip(&[("main.py", "def main(:")]))
                .fails(400, "nothing was changed");
            assert_eq!(
                (function.tenant.names("packages"), &function.describe()["state"]),
                (before, &json!("building"))
            );
            // This one ends the build before it.
            function.update_archive(&BUILD, &built_by("echo broken; false", "")).is(200);
            assert_has(function.becomes("failed")["error"].as_str().unwrap(), "broken");
            function.update_archive(&BUILD, &built_by("", ")")).is(200);
            assert_has(function.becomes("failed")["error"].as_str().unwrap(), "main.py, line 1");
            answers("hello world");

            let package = function.update_archive(&BUILD, &built_by("", "'new'")).is(200).json()["package"].take();
            assert_eq!(function.becomes("ready")["package"], package);
            answers("new");
            wait_until("old packages to go", || json!(function.tenant.names("packages")) == json!([package]));
        },
    );

    // An empty command takes back the last one, and code that needs no build overtakes code that does.
    let overtaken = function.update_archive(&[], &built_by("sleep 1000", "'never'")).is(200).json()["package"].take();
    function.update_archive(&[("buildcmd", "")], &zip(&[("main.py", HELLO)])).is(200);
    answers("hello world");
    assert!(function.tenant.names("packages").iter().all(|name| overtaken != *name));
}

#[test]
fn an_entrypoint_that_is_changed_during_a_build_holds_for_the_new_code() {
    let code = |age: &str| format!("def main(e, c): return '{age} main'\ndef other(e, c): return '{age} other'");
    let function = platform().tenant().python(&code("old"));
    // A tenant's builds run one at a time, so this one holds up the next.
    let blocker = function.tenant.deploy_archive(&BUILD, &built_by("sleep 1000", ""));
    function.update_archive(&[], &zip(&[("main.py", code("new")), ("requirements.txt", String::new())])).is(200);
    function.api("PUT", "/timeout", json!({ "timeout": 60, "entrypoint": "main.other" })).is(200);
    assert_eq!(function.get("").is(200).text(), "old other");
    blocker.api("DELETE", "", Value::Null).is(200);
    assert_eq!(function.becomes("ready")["entrypoint"], "main.other");
    assert_eq!(function.get("").is(200).text(), "new other");
}

#[test]
fn the_call_after_an_update_of_go_code_runs_it() {
    if !has_language("go") {
        return;
    }
    let code = |text: &str| {
        format!(
            "package main\nimport \"net/http\"\nfunc Handler(w http.ResponseWriter, _ *http.Request) {{ w.Write([]byte({text:?})) }}"
        )
    };
    let function = platform().tenant().deploy(json!({ "language": "go", "code": code("old") }));
    under_load(
        || {
            function.get("").is(200);
        },
        || {
            function.api("PUT", "/code", json!({ "code": code("new") })).is(200);
            assert_eq!(function.get("").is(200).text(), "new");
        },
    );
    assert_eq!(function.describe()["code"], code("new"));
}

#[test]
fn a_go_build_cannot_change_the_cache_that_all_tenants_share() {
    if !has_language("go") {
        return;
    }
    let script = "#!/bin/sh\nfind $MEITNER_PACKAGES/lib/cache -type f | head -n 1 | grep -q . && echo cache found
        find $MEITNER_PACKAGES $MEITNER_RUNTIME -writable | wc -l; ls /secrets/*; false";
    let function = platform().tenant().deploy_archive(&[BUILD[0], ("language", "go")], &zip(&[("build.sh", script)]));
    assert!(function.becomes("failed")["build_log"].as_str().unwrap().starts_with("cache found\n0\nls: "));
}

#[test]
fn a_package_is_built_when_its_status_says_pending_and_keeps_its_last_good_result() {
    let function = platform().tenant().python(HELLO);
    let tenant = &function.tenant;
    let path = "/resources/packages/direct";
    let source = |archive: Vec<u8>| json!({ "type": "literal", "literal": BASE64_STANDARD.encode(archive) });
    let reaches = |status: &str| {
        wait_for(status, || {
            Some(tenant.get(path).json()).filter(|package: &Value| package["status"]["buildstatus"] == status)
        })
    };
    let environment = json!({ "name": "python-env", "namespace": "" });
    let spec =
        json!({ "environment": environment, "source": source(built_by("", "'direct'")), "buildcmd": "sh build.sh" });
    tenant.api("POST", "/resources/packages", json!({ "metadata": { "name": "direct" }, "spec": spec })).is(201);
    let mut package = reaches("succeeded");

    package["spec"]["source"] = source(built_by("exit 1", ""));
    package["status"]["buildstatus"] = "pending".into();
    tenant.api("PUT", path, package).is(200);
    reaches("failed");
    function.edit(|function| function["spec"]["package"]["packageref"]["name"] = "direct".into());
    assert_eq!(function.get("").is(200).text(), "direct");
}
