use meitner_harness::objects::with;
use meitner_harness::{HELLO, platform, under_load, wait_until};
use serde_json::json;

/// Says what marks its cell and its instance have, and whether Fission's path leads to its code.
const MARKS: &str = "import os, uuid
instance = uuid.uuid4().hex
def main(event, context):
    return {'cell': os.readlink('/proc/self/ns/pid'), 'instance': instance, 'colour': os.environ.get('COLOUR'),
        'has_path': os.path.exists('/userfunc/deployarchive')}";

#[test]
fn a_function_shares_a_cell_unless_it_is_newdeploy_or_asks_for_its_own() {
    let tenant = platform().tenant();
    let [shared, once, deployed, own] = [0; 4].map(|_| tenant.python(MARKS));
    let strategy = json!({ "ExecutorType": "newdeploy", "MinScale": 1, "MaxScale": 2 });
    under_load(
        || {
            deployed.get("").is(200);
        },
        || {
            deployed.edit(|function| function["spec"]["InvokeStrategy"]["ExecutionStrategy"] = strategy);
            wait_until("its own cell", || deployed.get("").json()["has_path"] == true);
        },
    );
    own.edit(|function| function["metadata"]["annotations"]["meitner.io/own-cell"] = "true".into());
    once.edit(|function| function["spec"]["onceOnly"] = true.into());
    let [first, second, third, fourth] =
        [&shared, &once, &deployed, &own].map(|function| function.get("").is(200).json());
    assert!(first["cell"] == second["cell"] && first["cell"] != third["cell"] && third["cell"] != fourth["cell"]);
    assert_eq!([&first["has_path"], &fourth["has_path"]], [false, true]);
    assert_eq!(shared.get("").json()["instance"], first["instance"]);
    assert_ne!(once.get("").json()["instance"], second["instance"]);

    deployed.api("PUT", "/code", json!({ "code": HELLO })).is(200);
    assert_eq!(deployed.get("").is(200).text(), "hello world");
}

#[test]
fn an_environments_variables_apply_and_what_would_leave_the_cell_is_refused() {
    let function = platform().tenant().python(MARKS);
    let change = |runtime| {
        let spec = json!({ "version": 3, "runtime": with(json!({ "image": "ghcr.io/fission/python-env" }), runtime) });
        function.tenant.api("PUT", "/resources/environments/python-env", json!({ "metadata": {}, "spec": spec }))
    };
    under_load(
        || {
            function.get("").is(200);
        },
        || {
            change(json!({ "container": { "name": "", "env": [{ "name": "COLOUR", "value": "teal" }] } })).is(200);
            assert_eq!(function.get("").is(200).json()["colour"], "teal");
        },
    );
    change(json!({ "podspec": { "containers": [], "hostPID": true } }))
        .fails(400, "runtime may not set podspec.hostPID");
    change(json!({ "container": { "name": "", "securityContext": { "privileged": true } } })).fails(400, "privileged");
}
