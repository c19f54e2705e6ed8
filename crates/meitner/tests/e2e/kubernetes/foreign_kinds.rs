//! What the platform does about CRDs that are not its own.

use meitner_harness::cli::Cli;
use meitner_harness::cluster::{self, HOME, Undo};
use meitner_harness::{assert_has, can_run, doctor, paths, wait_for, wait_until};
use serde_json::json;

#[test]
#[ignore = "long"]
fn a_route_config_makes_an_http_route_once_the_cluster_has_the_gateway_api() {
    let Some((cluster, _turn)) = cluster::alone() else { return };
    let crds = paths::tool("gateway-api");
    if !cluster::is_own() || !can_run(crds.exists(), "the Gateway API's CRDs; scripts/test installs them") {
        return;
    }
    let shop = cluster.shop();
    let cli = Cli::confined_to(&shop);
    let host = format!("{}.example.com", shop.name);
    let create = "route create --name outer --function hello --url '/items/{id}' --gateway edge/outer";
    cli.ok(&format!("{create} --route-host {host}"));
    shop.is_told("outer", "HTTPRoute");

    cluster.kubectl(&format!("apply --server-side -f {}", crds.display()));
    let _delete = Undo(|| drop(cluster.kubectl(&format!("delete -f {}", crds.display()))));
    wait_until("the kind", || cluster.try_kubectl("get httproutes", "").is_ok());
    let route = || cluster.list(&format!("httproutes -n {HOME} -l triggerNamespace={}", shop.name)).pop();
    let spec = wait_for("the HTTPRoute", route)["spec"].take();
    let (parent, rule) = (&spec["parentRefs"][0], &spec["rules"][0]);
    assert_eq!([&parent["namespace"], &parent["name"], &spec["hostnames"][0]], ["edge", "outer", &host]);
    assert_eq!([&rule["matches"][0]["path"]["value"], &rule["backendRefs"][0]["name"]], ["/items/", "router"]);
    shop.reports("httptrigger/outer", "Ready=True/RouteAdmitted", "");
    cli.ok("route delete --name outer");
    wait_until("it to go", || route().is_none());
}

#[test]
#[ignore = "long"]
fn a_workflow_is_refused_and_doctor_names_one_that_got_in() {
    let Some((cluster, _turn)) = cluster::alone() else { return };
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "workflows.fission.io" },
        "spec": { "group": "fission.io", "scope": "Namespaced", "names": { "kind": "Workflow", "plural": "workflows" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }] },
    });
    cluster.feed("create -f -", &crd.to_string());
    let _delete = Undo(|| drop(cluster.kubectl("delete crd workflows.fission.io")));
    wait_until("the kind", || cluster.try_kubectl("get workflows", "").is_ok());

    let shop = cluster.tenant();
    let flow =
        json!({ "apiVersion": "fission.io/v1", "kind": "Workflow", "metadata": { "name": "order" }, "spec": {} });
    let create = || cluster.try_kubectl(&format!("create -n {} -f -", shop.name), &flow.to_string());
    assert_has(&create().unwrap_err(), "does not run workflows");
    shop.unguard();
    create().unwrap();
    let (_, said) = doctor(&["--kubeconfig", &cluster.kubeconfig, "--context", &cluster.context], &[]);
    assert_has(&said, &format!("{}/order", shop.name));
}
