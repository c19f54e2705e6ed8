//! The fields of Fission's later releases, with the executors that only a cluster has.

use meitner_harness::cli::Cli;
use meitner_harness::cluster::{HOME, shared};
use meitner_harness::objects::{literal, with};
use meitner_harness::{HELLO, wait_for, wait_until};
use serde_json::{Value, json};

use super::workloads::{executor, python};

#[test]
#[ignore = "long"]
fn every_executor_has_variables_mount_paths_and_provisioned_instances() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    shop.secret("db", json!({ "WORD": "sesame" }));
    shop.image_environment("own", json!({}));
    let fields = json!({
        "env": [
            { "name": "PLAIN", "value": "$(as is)" },
            { "name": "ONE", "valueFrom": { "secretKeyRef": { "name": "db", "key": "WORD" } } },
        ],
        "envFrom": [{ "prefix": "ALL_", "secretRef": { "name": "db" } }],
        "secrets": [{ "name": "db", "namespace": shop.name, "mountPath": "a/b" }],
        "provisionedConcurrency": { "target": 1 },
    });
    let server = with(shop.server(8000), json!({ "ports": [{ "containerPort": 8000 }] }));
    let podspec = json!({ "containers": [server], "hostname": "till" });
    let container = json!({ "environment": { "name": "" }, "package": { "packageref": null }, "podspec": podspec });
    let code = json!({ "deployment": literal("code") });
    for (name, package, spec) in
        [("poolmgr", code.clone(), json!({})), ("newdeploy", code, json!({})), ("container", Value::Null, container)]
    {
        shop.function(name, "own", package, executor(name, [0, 2], with(spec, fields.clone())));
        shop.reports(&format!("function/{name}"), "Provisioned=True/ProvisionedSatisfied", "1 of 1");
        let seen = shop.ask(name).is(200).json();
        assert_eq!(["PLAIN", "ONE", "ALL_WORD"].map(|name| &seen["env"][name]), ["$(as is)", "sesame", "sesame"]);
        assert_eq!(seen["files"], json!({ "/secrets/a/b/WORD": "sesame" }), "{name}");
    }
    assert_eq!(shop.ask("container").json()["pod"], "till");
    let scaler = cluster.list(&format!("hpa -n {} -l functionName=container", shop.name)).remove(0);
    let metric = &scaler["spec"]["metrics"][0];
    assert_eq!([&metric["type"], &metric["containerResource"]["container"]], ["ContainerResource", "own"]);
}

#[test]
#[ignore = "long"]
fn a_route_config_makes_an_ingress() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.function("cart", "python", json!({ "deployment": literal(HELLO) }), json!({}));
    let cli = Cli::confined_to(&shop);
    let host = format!("{}.example.com", shop.name);
    let ingress = || cluster.list(&format!("ingresses -n {HOME} -l triggerNamespace={}", shop.name)).pop();

    cli.ok(&format!("route update --name cart --route-host {host} --route-path /outer"));
    let rule = wait_for("the Ingress", ingress)["spec"]["rules"][0].take();
    assert_eq!([&rule["host"], &rule["http"]["paths"][0]["path"]], [&host, "/outer"]);
    cli.ok("route update --name cart --route-provider ''");
    wait_until("it to go", || ingress().is_none());
}
