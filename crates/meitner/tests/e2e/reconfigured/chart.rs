//! Upgrades, and values that change how the platform is installed.

use meitner_harness::cluster::{HOME, Undo, alone, alone_with_any_values, is_own, own_address};
use meitner_harness::collector::Collector;
use meitner_harness::{HELLO, PATIENCE, assert_has, mock, wait_until};
use serde_json::{Value, json};

#[test]
#[ignore = "long"]
fn an_upgrade_keeps_the_key_and_the_cells_and_applies_its_values() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.shop();
    let state = || (cluster.get(&format!("secret meitner-keys -n {HOME}"))["data"].take(), shop.cells());
    let before = state();
    let collector = Collector::start(own_address());
    let (report, bills) = std::sync::mpsc::channel();
    let billing = mock::serve(own_address(), move |asked| {
        let _ = report.send(asked);
        (204, "text/plain", Vec::new())
    });
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "billing" },
        "stringData": { "secret": "what signs the posts of usage" } });
    cluster.feed(&format!("apply -n {HOME} -f -"), &secret.to_string());
    let values = json!({
        "usage": { "webhook": { "url": format!("http://{billing}/bill"), "existingSecret": "billing", "interval": "1s" } },
        "priorityClassName": "system-cluster-critical",
        "imagePullSecrets": [{ "name": "registry" }],
        "router": { "replicas": 2, "resources": { "limits": { "memory": "256Mi" } } },
        "calls": { "idleTimeout": "21s" },
        "logFormat": "json",
        "openTelemetry": { "otlpCollectorEndpoint": collector.address, "otlpHeaders": "key=a", "tracesSamplingRate": 1 },
        "cells": { "tolerations": [{ "key": "tenants", "operator": "Exists" }] },
        "console": { "ingress": { "enabled": true, "host": "functions.example.com", "tlsSecretName": "certificate" } },
        "tenants": { "confineAll": true, "quota": { "functions": 3 }, "allowedNetworks": ["10.1.0.0/16"] },
    });
    shop.under_load(|| cluster.install(values));
    assert_eq!(state(), before);

    let called = cluster.platform().public("GET", &format!("/{}", shop.name)).is(200);
    let span = collector.span(|span| span["meitner.request_id"] == called.header("x-request-id"));
    assert_eq!([&span["service.name"], &span["header.key"]], ["meitner-router", "a"]);
    let bill = bills.recv_timeout(PATIENCE).unwrap();
    assert!(bill.path == "/bill" && bill.headers.contains_key("webhook-signature"));
    for role in ["router", "controller", "console"] {
        let log = cluster.kubectl(&format!("logs -n {HOME} deployment/{role}"));
        assert!(log.lines().all(|line| line.parse::<Value>().unwrap()["level"].is_string()), "{log}");
    }

    assert!(cluster.platform_pods().iter().all(|pod| pod["spec"]["priorityClassName"] == "system-cluster-critical"));
    assert_eq!(cluster.get(&format!("ingress console -n {HOME}"))["spec"]["tls"][0]["secretName"], "certificate");
    let level = || {
        shop.get(&format!("namespace {}", shop.name))["metadata"]["labels"]["pod-security.kubernetes.io/enforce"].take()
    };
    wait_until("the tenant to be confined", || level() == "restricted");
    shop.kubectl(&format!("label namespace {} --overwrite pod-security.kubernetes.io/enforce=privileged", shop.name));
    wait_until("the level to be put back", || level() == "restricted");
    assert_eq!(shop.get("resourcequota meitner")["spec"]["hard"]["count/functions.fission.io"], "3");
    assert_has(&shop.get("networkpolicy meitner-egress").to_string(), "10.1.0.0/16");
    let cell = cluster.shop().get("pods -l meitner.io/cell")["items"][0]["spec"].take();
    assert_eq!(
        (&cell["imagePullSecrets"][0]["name"], &cell["tolerations"][0]["key"]),
        (&json!("registry"), &json!("tenants"))
    );
    shop.unlabel();
    shop.reaches("removed", "");
    assert!(level().is_null() && shop.names("resourcequotas,limitranges").is_empty());
}

#[test]
#[ignore = "long"]
fn a_cell_whose_image_is_missing_fails_its_tenant_with_the_reason() {
    let Some((cluster, _turn)) = alone_with_any_values() else { return };
    let shop = cluster.namespace();
    cluster.install(json!({ "runtimeImages": { "python": "meitner/absent" } }));
    shop.label();
    shop.deploy();
    shop.answers(503);
    shop.reaches("failed", "meitner/absent");
    cluster.install(json!({}));
    shop.answers(200);
    shop.reaches("active", "");
}

#[test]
#[ignore = "long"]
fn large_code_on_an_existing_claim_outlives_the_console() {
    let Some((cluster, _turn)) = alone_with_any_values() else { return };
    let (_volume, persistence) = cluster.volume();
    cluster.install(json!({ "persistence": persistence }));

    let code = format!("{HELLO}\n#{}", "x".repeat(300_000));
    let function = cluster.platform().tenant().python(&code);
    cluster.kubectl(&format!("rollout restart deployment/console -n {HOME}"));
    cluster.settle();
    assert_eq!(function.get("").is(200).text(), "hello world");
    assert!(function.describe()["code"] == code.as_str());
}

#[test]
#[ignore = "long"]
fn defaults_cells_can_run_elsewhere_and_removal_can_be_only_tracked() {
    let Some((cluster, _turn)) = alone_with_any_values() else { return };
    let annex = cluster.namespace();
    cluster.install(json!({ "defaultNamespace": "default", "functionNamespace": annex.name, "tenants": { "removal": "track-only" } }));
    let default = cluster.namespace_named("default");
    default.deploy();
    default.answers(200);
    assert_eq!((default.names("pods -l meitner.io/cell").len(), annex.names("pods").len()), (0, 1));

    let shop = cluster.shop();
    let cells = shop.cells();
    shop.under_load(|| {
        shop.unlabel();
        shop.reaches("removed", "");
        cluster.kubectl(&format!("rollout restart deployment/router deployment/controller -n {HOME}"));
        cluster.settle();
    });
    assert_eq!(shop.cells(), cells);
    shop.reaches("removed", "");
}

#[test]
#[ignore = "long"]
fn on_a_full_cluster_an_idle_cell_gives_way_to_a_call() {
    let Some((cluster, _turn)) = alone_with_any_values() else { return };
    if !is_own() {
        return;
    }
    let memory = cluster.kubectl("get nodes -o jsonpath={.items[0].status.allocatable.memory}");
    let most = format!("{}", meitner_resources::quantity::bytes(&memory).unwrap() / 5 * 3);
    cluster.install(json!({
        "calls": { "idleTimeout": "1s" },
        "cells": { "idleTimeout": "1h", "resources": { "requests": { "memory": most }, "limits": { "memory": most } } },
        "tenants": { "quota": { "requests": { "memory": most }, "limits": { "memory": most } } },
    }));
    let first = cluster.platform().tenant().python(HELLO);
    first.get("").is(200);
    let second = cluster.platform().tenant().python(HELLO);
    let _delete = Undo(|| {
        let _ = cluster.try_kubectl(&format!("delete pods --all -n {}", second.tenant.namespace()), "");
    });
    second.get("").is(200);
    assert!(cluster.list(&format!("pods -n {}", first.tenant.namespace())).is_empty());
}

#[test]
#[ignore = "long"]
fn uninstalling_takes_cells_and_grants_and_a_new_install_serves_the_same_objects() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.shop();
    let reinstall = Undo(|| cluster.install(json!({})));
    cluster.helm("uninstall meitner --wait", "");
    wait_until("all of it to go", || {
        shop.names("pods,rolebindings,networkpolicies").is_empty()
            && cluster.platform_pods().is_empty()
            && cluster.list("clusterroles,clusterrolebindings -l app.kubernetes.io/name=meitner").is_empty()
    });
    assert_eq!(shop.names("environments,packages,functions,httptriggers").len(), 4);
    // As a CRD that Fission installed would be: different, and not Helm's.
    let patch = json!([
        { "op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": "theirs" },
        { "op": "add", "path": "/metadata/annotations", "value": {} },
    ]);
    cluster.kubectl(&format!("patch crd timetriggers.fission.io --type json -p {patch}"));
    drop(reinstall);
    assert_eq!(cluster.platform().public("GET", &format!("/{}", shop.name)).is(200).text(), "hello world");
    assert_has(&cluster.get("crd timetriggers.fission.io")["spec"].to_string(), "theirs");
}
