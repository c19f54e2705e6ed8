//! Health as `kubectl`, `doctor` and Argo CD show it.

use meitner_harness::cluster::shared;
use meitner_harness::objects::literal;
use meitner_harness::status::condition;
use meitner_harness::{HELLO, assert_has, can_run, doctor, paths, run, wait_until};
use serde_json::{Value, json};

use super::workloads::python;
use crate::everywhere::links::link;

#[test]
fn kubectl_waits_for_every_kind_and_shows_its_columns() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.function("cart", "python", json!({ "deployment": literal(HELLO) }), json!({}));
    let function = json!({ "type": "name", "name": "cart" });
    shop.put("TimeTrigger", "cart", json!({ "spec": { "cron": "@yearly", "functionref": function } }));
    let watch = json!({ "namespace": shop.name, "type": "Job", "functionref": function });
    shop.put("KubernetesWatchTrigger", "cart", json!({ "spec": watch }));
    let topic =
        json!({ "mqtkind": "fission", "messageQueueType": "statestore", "topic": "orders", "functionref": function });
    shop.put("MessageQueueTrigger", "cart", json!({ "spec": topic }));

    let url = format!("/{}/cart", shop.name);
    for (kind, columns) in [
        ("environments", vec!["meitner/python"]),
        ("packages", vec!["NoBuildRequired", "none", "python"]),
        ("functions", vec!["Available", "poolmgr", "python", &url]),
        ("httptriggers", vec!["RouteAdmitted", &url]),
        ("timetriggers", vec!["@yearly"]),
        ("kuberneteswatchtriggers", vec!["Job"]),
        ("messagequeuetriggers", vec!["Subscribed"]),
    ] {
        shop.kubectl(&format!("wait {kind} --all --for=condition=Ready --timeout 4m"));
        let row = shop.kubectl(&format!("get {kind} --no-headers"));
        let cells: Vec<_> = row.split_whitespace().collect();
        assert!(cells[1] == "True" && columns.iter().all(|column| cells.contains(column)), "{row}");
        let object = cluster.list(&format!("{kind} -n {}", shop.name)).remove(0);
        assert_eq!(condition(&object, "Ready")["observedGeneration"], 1);
    }
}

#[test]
#[ignore = "long"]
fn status_starts_no_cell() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    let code = json!({ "deployment": literal(HELLO) });
    shop.function("shared", "python", code.clone(), json!({}));
    shop.reports("function/shared", "Ready=True/Available", "has loaded");
    wait_until("the deploy's cell to go", || shop.names("pods").is_empty());

    shop.image_environment("own", json!({ "poolsize": 0 }));
    shop.function("unused", "own", code, json!({}));
    shop.reports("function/unused", "Ready=True/Available", "no cell is up");
    shop.kubectl("delete httptrigger shared");
    wait_until("another write", || shop.get("function/shared")["status"]["url"].is_null());
    shop.reports("function/shared", "Ready=True/Available", "has loaded");
    assert_eq!(shop.names("pods"), [""; 0]);
}

#[test]
#[ignore = "long"]
fn each_fault_is_in_the_status_in_an_event_and_in_doctor() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.function("typo", "python", json!({ "deployment": literal("def main(:") }), json!({}));
    let absent = link(&format!("http://storagesvc.fission/v1/archive?id={:064}", 0), None);
    shop.function("lost", "python", json!({ "deployment": absent }), json!({}));
    let nobody = json!({ "type": "name", "name": "nobody" });
    shop.put("TimeTrigger", "alone", json!({ "spec": { "cron": "@yearly", "functionref": nobody } }));
    let canary = json!({ "trigger": "absent", "newfunction": "typo", "oldfunction": "lost", "weightincrement": 10, "duration": "1m" });
    shop.put("CanaryConfig", "blind", json!({ "spec": canary }));
    shop.ask("typo").is(502);

    let faults = [
        ("function", "typo", "LoadFailed", "SyntaxError"),
        ("package", "lost", "ArchiveLost", "archive is lost"),
        ("timetrigger", "alone", "FunctionNotFound", "no function \"nobody\""),
        ("canaryconfig", "blind", "TriggerNotFound", "no HTTPTrigger \"absent\""),
    ];
    for (kind, name, reason, cause) in faults {
        shop.reports(&format!("{kind}/{name}"), &format!("Ready=False/{reason}"), cause);
        shop.is_told(name, cause);
    }
    let (_, said) = doctor(&["--kubeconfig", &cluster.kubeconfig, "--context", &cluster.context], &[]);
    for (_, name, ..) in faults {
        assert_has(&said, &format!("{}/{name}", shop.name));
    }
}

#[test]
#[ignore = "long"]
fn argo_cd_reads_the_status_with_the_examples_script() {
    let Some(cluster) = shared() else { return };
    let argocd = paths::tool("argocd/bin/argocd");
    if !can_run(argocd.exists(), "Argo CD's CLI; scripts/test installs it") {
        return;
    }
    let shop = cluster.namespace();
    let health = |object: Value| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, object.to_string()).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/kubernetes/argocd-health.yaml");
        let command = ["admin", "settings", "resource-overrides", "health", "--argocd-cm-path", script];
        run(argocd.to_str().unwrap(), &[&command[..], &[file.path().to_str().unwrap()]].concat())
    };
    shop.deploy();
    assert_has(&health(shop.get("function/hello")), "STATUS: Progressing");
    shop.label();
    assert_has(&health(shop.reports("function/hello", "Ready=True/Available", "")), "STATUS: Healthy");
    shop.kubectl("delete function hello");
    let said = health(shop.reports("httptrigger/hello", "Ready=False/FunctionNotFound", ""));
    assert_has(&said, "STATUS: Degraded\nMESSAGE: there is no function");
}
