//! A cluster that has only the eight CRDs of Fission v1.22.

use meitner_harness::archive::zip;
use meitner_harness::cli::Cli;
use meitner_harness::cluster::{self, CHART, HOME, Undo};
use meitner_harness::objects::literal;
use meitner_harness::{HELLO, assert_has, doctor, wait_until};
use serde_json::{Value, json};

use crate::everywhere::versions::answering;

#[test]
#[ignore = "long"]
fn all_but_versions_works_and_they_come_with_their_crds() {
    let Some((cluster, _alone)) = cluster::alone() else { return };
    let restore = || {
        cluster.kubectl(&format!("apply --server-side --force-conflicts -f {CHART}/crds.yaml"));
    };
    let _restore = Undo(restore);
    cluster.kubectl("delete crd functionversions.fission.io functionaliases.fission.io");
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/invocationMode";
    cluster.kubectl(&format!(
        "patch crd httptriggers.fission.io --type json -p {}",
        json!([{ "op": "remove", "path": field }])
    ));
    cluster.kubectl("delete crd fissiontenants.fission.io");
    // These have the subresource but no status, and a Package has a status but no subresource.
    let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
    let remove = |plural: &str, paths: &[&str]| {
        let patch: Vec<_> = paths.iter().map(|path| json!({ "op": "remove", "path": path })).collect();
        cluster.kubectl(&format!("patch crd {plural}.fission.io --type json -p {}", json!(patch)));
    };
    for plural in ["environments", "functions", "httptriggers", "timetriggers"] {
        remove(plural, &[status]);
    }
    let [default, conditions, generation, hash] =
        ["default", "properties/conditions", "properties/observedGeneration", "properties/contentHash"]
            .map(|field| format!("{status}/{field}"));
    remove("packages", &["/spec/versions/0/subresources", &default, &conditions, &generation, &hash]);
    cluster.kubectl(&format!("rollout restart deployment -n {HOME}"));
    cluster.settle();

    let tenant = cluster.platform().tenant();
    let function = tenant.python(&answering("one"));
    function.update(&answering("two"));
    assert_eq!(function.get("").text(), "two");
    assert_eq!(tenant.ended(&function.queue(&[], "").queued())["result"]["body"], "two");
    function.api("GET", "/versions", Value::Null).fails(409, "meitner crds");
    function.api("PATCH", "", json!({ "invocation_mode": "async" })).fails(400, "spec.invocationMode");
    tenant.create(json!({ "name": "later", "invocation_mode": "async" })).fails(400, "spec.invocationMode");
    wait_until("nothing of it to be left", || tenant.create(json!({ "name": "later" })).status == 201);
    let shop = cluster.shop();
    let cli = Cli::confined_to(&shop);
    for command in ["spec init", "env create --name more --image meitner/python --spec", "spec apply"] {
        cli.ok(command);
    }
    for (field, status, expected) in [
        ("deployment", Value::Null, "none"),
        ("deployment", json!({}), "none"),
        ("deployment", json!({ "buildstatus": "succeeded" }), "succeeded"),
        ("source", Value::Null, "pending"),
        ("neither", Value::Null, "failed"),
    ] {
        let spec = json!({ "environment": { "name": "a", "namespace": "" }, field: literal("hi") });
        let package = json!({ "apiVersion": "fission.io/v1", "kind": "Package", "metadata": { "name": "a" }, "spec": spec, "status": status });
        let create = format!("create -n {} --validate=false --dry-run=server -o json -f -", shop.name);
        let stored: Value = cluster.feed(&create, &package.to_string()).parse().unwrap();
        assert_eq!(stored["status"]["buildstatus"], expected, "{package}");
    }
    let source = literal(zip(&[("main.py", HELLO), ("requirements.txt", "")]));
    shop.function("built", "python", json!({ "source": source }), json!({}));
    shop.function("typo", "python", json!({ "deployment": literal("def main(:") }), json!({}));
    assert_eq!(shop.ask("built").is(200).text(), "hello world");
    assert_eq!(shop.get("package/built")["status"]["buildstatus"], "succeeded");
    shop.ask("typo").is(502);
    shop.is_told("typo", "SyntaxError");
    cli.fails("fn wait --name built --timeout 1s", "meitner crds");
    let (passes, said) = doctor(&["--kubeconfig", &cluster.kubeconfig, "--context", &cluster.context], &[]);
    assert!(passes, "{said}");
    assert_has(&said, "need newer CRDs");

    restore();
    wait_until("versions", || function.api("GET", "/versions", Value::Null).status == 200);
    wait_until("the first", || function.versions() == [1]);
    shop.reports("function/built", "Ready=True/Available", "");

    // They are not the release's own any more, and an upgrade must not take them for leftovers.
    cluster.install(json!({}));
    cluster.kubectl(&format!("get functionversion {}-v1 -n {}", function.name, tenant.namespace()));
}
