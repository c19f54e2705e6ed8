use std::sync::atomic::{AtomicBool, Ordering};

use meitner_harness::cluster::{Undo, alone};
use meitner_harness::{HELLO, assert_has, at_once, wait_until};
use serde_json::{Value, json};

#[test]
fn a_first_request_makes_a_confined_namespace_whose_quota_binds_kubectl_too() {
    let Some((cluster, _turn)) = alone() else { return };
    let tenant = cluster.platform().tenant();
    let function = tenant.python(HELLO);
    let namespace = tenant.namespace();
    function.get("").is(200);
    let labels = cluster.get(&format!("namespace {namespace}"))["metadata"]["labels"].take();
    let marks =
        ["fission.io/managed", "managed-by", "pod-security.kubernetes.io/enforce"].map(|label| labels[label].clone());
    assert_eq!(marks, ["true", "fission-console", "restricted"]);
    let privileged = cluster.try_kubectl(&format!("run loose -n {namespace} --image none --dry-run=server"), "");
    assert_has(&privileged.unwrap_err(), "restricted");
    let hard = json!({
        "count/functions.fission.io": "20", "count/packages.fission.io": "40", "count/httptriggers.fission.io": "20",
        "count/timetriggers.fission.io": "20", "count/environments.fission.io": "50", "count/canaryconfigs.fission.io": "50",
        "count/kuberneteswatchtriggers.fission.io": "50", "count/messagequeuetriggers.fission.io": "50",
        "count/functionaliases.fission.io": "50",
        "pods": "30", "requests.cpu": "1", "limits.cpu": "12", "requests.memory": "2Gi", "limits.memory": "6Gi",
    });
    assert_eq!(cluster.get(&format!("resourcequota meitner -n {namespace}"))["spec"]["hard"], hard);
    assert_eq!(cluster.list(&format!("limitrange/meitner networkpolicy/meitner-egress -n {namespace}")).len(), 2);

    let cell = cluster.list(&format!("pods -n {namespace}")).remove(0);
    assert_eq!(cell["spec"]["containers"][0]["resources"]["limits"]["ephemeral-storage"], "5Gi");

    let mut copy = function.describe()["raw"].take();
    copy["metadata"] = json!({ "generateName": "copy-" });
    let copies = json!({ "apiVersion": "v1", "kind": "List", "items": vec![copy; 25] });
    assert_has(
        &cluster.try_kubectl(&format!("create -n {namespace} -f -"), &copies.to_string()).unwrap_err(),
        "exceeded quota",
    );
    tenant.create(json!({})).fails(403, "quota");
    assert!(cluster.list(&format!("events -n {namespace} --field-selector reason=Restored")).is_empty());
}

#[test]
#[ignore = "long"]
fn a_saturated_tenant_gets_more_cells_and_an_idle_one_none() {
    let Some((cluster, _turn)) = alone() else { return };
    let tenant = cluster.platform().tenant();
    let busy = "import socket, time
def main(event, context):
    end = time.process_time() + 0.05
    while time.process_time() < end: pass
    return socket.gethostname()";
    let function = tenant.python(busy);
    let is_done = AtomicBool::new(false);
    let first = function.get("").is(200).text();
    at_once(60, |_| {
        let _stop = Undo(|| is_done.store(true, Ordering::Relaxed));
        wait_until("another cell to answer", || {
            is_done.load(Ordering::Relaxed) || function.get("").is(200).text() != first
        });
    });
    wait_until("the cells to go", || cluster.list(&format!("pods -n {}", tenant.namespace())).is_empty());
    function.get("").is(200);
}

#[test]
fn a_cell_that_is_deleted_finishes_its_calls_and_is_replaced() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.shop();
    let old = shop.cells();
    shop.under_load(|| {
        shop.kubectl(&format!("delete {}", old[0]));
        shop.answers(200);
    });
    assert_ne!(shop.cells(), old);
}

#[test]
fn a_cell_has_no_token_for_the_api_server_and_no_way_into_the_admin_port() {
    let Some((cluster, _turn)) = alone() else { return };
    let code = "import os, urllib.error, urllib.request
def main(event, context):
    try: status = urllib.request.urlopen(event['query']['url'], timeout=10).status
    except urllib.error.HTTPError as error: status = error.code
    except OSError: status = 'fenced'
    try: writes_code = bool(open('/userfunc/planted', 'x'))
    except PermissionError: writes_code = False
    mounts = [line.split() for line in open('/proc/mounts')]
    return {
        'admin': status, 'mounted': os.path.exists('/run/secrets'), 'writes code': writes_code,
        'writable': sorted(at for _, at, kind, *_ in mounts if kind not in ('tmpfs', 'proc', 'mqueue') and os.access(at, os.W_OK)),
    }";
    let function = cluster.platform().tenant().python(code);
    let mut seen = Value::Null;
    for pod in cluster.platform_pods() {
        let url = format!("?url=http://{}:9090/debug/tenants", pod["status"]["podIP"].as_str().unwrap());
        seen = function.get(&url).is(200).json();
        assert!(seen["admin"] == 403 || seen["admin"] == "fenced", "{}", seen["admin"]);
    }
    assert_eq!(seen["mounted"], false);
    // Of the node's disk the pod may write only to the volume for code, and a function not even to that.
    assert_eq!((&seen["writable"], &seen["writes code"]), (&json!(["/userfunc"]), &json!(false)));
    let namespace = function.tenant.namespace();
    let pod = cluster.kubectl(&format!("get pods -n {namespace} -o name"));
    let token = cluster.kubectl(&format!("exec -n {namespace} {} -- cat /run/meitner/token", pod.trim()));
    let is_accepted = |audiences: Value| {
        let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": { "token": token, "audiences": audiences } });
        cluster.feed("create -f - -o jsonpath={.status.authenticated}", &review.to_string()) == "true"
    };
    assert!(is_accepted(json!(["meitner-console"])) && !is_accepted(Value::Null));
}
