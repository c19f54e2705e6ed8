//! Objects that are applied from files, and written as the CLIs of Fission's releases write them.

use meitner_harness::archive::zip;
use meitner_harness::cli::Cli;
use meitner_harness::cluster::{Namespace, shared};
use meitner_harness::objects::{literal, with};
use meitner_harness::{HELLO, assert_has, wait_until};
use serde_json::{Value, json};

use super::workloads::{executor, python};

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": "fission.io/v1", "kind": kind, "metadata": { "name": name }, "spec": spec })
}

fn source(answer: &str) -> Value {
    literal(zip(&[("main.py", HELLO.replace("hello world", answer)), ("requirements.txt", String::new())]))
}

fn function_spec(more: Value) -> Value {
    let package = json!({ "packageref": { "name": "a" }, "functionName": "main.main" });
    with(json!({ "environment": { "name": "python" }, "package": package, "InvokeStrategy": {} }), more)
}

/// Gives what `kubectl` wrote as warnings or errors.
fn complaints(shop: &Namespace<'_>, object: &Value) -> String {
    let create = format!("create -n {} --warnings-as-errors --dry-run=server -f -", shop.name);
    shop.cluster.try_kubectl(&create, &object.to_string()).err().unwrap_or_default()
}

#[test]
#[ignore = "long"]
fn a_package_is_built_again_when_its_source_changes_or_either_cli_asks() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.function("a", "python", Value::Null, json!({}));
    let send = |verb: &str, object: &Value| cluster.feed(&format!("{verb} -n {} -f -", shop.name), &object.to_string());
    let from_git = |answer| {
        let spec = json!({ "environment": { "name": "python" }, "source": source(answer) });
        send("apply --server-side --field-manager git", &object("Package", "a", spec));
    };
    let built = || shop.reports("package/a", "Ready=True/BuildSucceeded", "");
    let built_at = || built()["status"]["lastUpdateTimestamp"].take();
    let answers = |text| wait_until(text, || shop.ask("a").text() == text);

    from_git("one");
    answers("one");
    from_git("two");
    answers("two");
    let settled = built();
    from_git("two");
    assert_eq!(shop.get("package/a"), settled);

    // v1.22 writes the status with the object, and v1.25 to the subresource.
    for verb in ["replace", "replace --subresource status"] {
        let before = built_at();
        wait_until("another second", || json!(jiff::Timestamp::now().strftime("%FT%TZ").to_string()) != before);
        let mut package = shop.get("package/a");
        package["status"] = json!({ "buildstatus": "pending" });
        send(verb, &package);
        wait_until("another build", || built_at() != before);
    }
    answers("two");
}

#[test]
#[ignore = "long"]
fn lists_merge_by_name_and_a_status_is_no_reason_for_a_conflict() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    let apply = |manager: &str, spec| {
        let apply = format!("apply -n {} --server-side --field-manager {manager} -f -", shop.name);
        cluster.feed(&apply, &object("Function", "a", spec).to_string());
    };
    let lists = |name: &str| {
        let named = json!([{ "name": name, "namespace": shop.name }]);
        json!({ "secrets": named, "configmaps": named, "env": [{ "name": name, "value": "" }] })
    };
    apply("one", function_spec(lists("first")));
    apply("two", lists("second"));
    let merged = shop.get("function/a")["spec"].take();
    for list in ["secrets", "configmaps", "env"] {
        assert_eq!([&merged[list][0]["name"], &merged[list][1]["name"]], ["first", "second"]);
    }

    let mut read = shop.reports("function/a", "Ready=False/EnvironmentNotFound", "python");
    python(&shop, json!({}));
    shop.reports("function/a", "Ready=False/PackageNotFound", "");
    let replace = |object: &Value| cluster.try_kubectl("replace -f -", &object.to_string());
    read["spec"]["functionTimeout"] = json!(7);
    replace(&read).unwrap();
    read["spec"]["functionTimeout"] = json!(8);
    assert_has(&replace(&read).unwrap_err(), "has been modified");
}

#[test]
#[ignore = "long"]
fn what_later_clis_send_passes_in_silence_and_what_has_no_effect_is_named() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    let podspec = json!({ "containers": [{ "name": "a", "image": "a", "ports": [{ "containerPort": 80 }] }] });
    let nameless = json!({ "environment": { "namespace": "" }, "package": { "packageref": {} }, "podspec": podspec });
    let function = json!({ "type": "name", "name": "a" });
    for (kind, spec) in [
        ("Function", executor("container", [1, 1], nameless)),
        ("Environment", json!({ "version": 3, "runtime": { "image": "meitner/python" } })),
        ("HTTPTrigger", json!({ "relativeurl": "/a", "methods": ["GET"], "functionref": function })),
        ("TimeTrigger", json!({ "cron": "@yearly", "functionref": function })),
    ] {
        assert_eq!(complaints(&shop, &with(object(kind, "a", spec), json!({ "status": {} }))), "");
    }

    let jitter = json!({ "invocation": { "retry": { "jitter": false } } });
    for (more, named) in [(json!({ "versioning": { "mode": "auto" } }), "versioning"), (jitter, "jitter")] {
        let function = object("Function", "a", function_spec(more));
        assert_has(&complaints(&shop, &function), named);
    }
    assert_has(&complaints(&shop, &object("Function", "a", function_spec(json!({ "novel": 1 })))), "spec.novel");

    let cli = Cli::confined_to(&shop);
    cli.ok("spec init");
    cli.write("specs/flow.yaml", object("Workflow", "a", json!({ "startAt": "a" })).to_string());
    cli.fails("spec apply", "Workflow");
}

#[test]
#[ignore = "long"]
fn helm_waits_by_the_same_rules_as_flux() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    let chart = tempfile::tempdir().unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "apiVersion: v2\nname: a\nversion: 1.0.0\n").unwrap();
    let upgrade = |requirements: &str| {
        let source = literal(zip(&[("main.py", HELLO), ("requirements.txt", requirements)]));
        let package = object("Package", "a", json!({ "environment": { "name": "python" }, "source": source }));
        let objects = format!("{package}\n---\n{}", object("Function", "a", function_spec(json!({}))));
        std::fs::write(chart.path().join("templates/all.yaml"), objects).unwrap();
        let mut helm = std::process::Command::new("helm");
        helm.args(["--kubeconfig", &cluster.kubeconfig, "--kube-context", &cluster.context, "-n", &shop.name]);
        let limit = if requirements.is_empty() { "4m" } else { "30s" };
        helm.args(["upgrade", "--install", "--wait", "--timeout", limit, "a"]).arg(chart.path()).output().unwrap()
    };

    let installed = upgrade("");
    assert!(installed.status.success(), "{installed:?}");
    assert_eq!(shop.get("package/a")["status"]["buildstatus"], "succeeded");
    let failed = upgrade("not a requirement");
    assert_has(&String::from_utf8_lossy(&failed.stderr), "Package");
    assert!(!failed.status.success());
}
