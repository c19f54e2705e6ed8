//! A Function's `env`, `envFrom` and `mountPath`.

use meitner_harness::cli::Cli;
use meitner_harness::{platform, wait_until};
use serde_json::json;

const CODE: &str = "import glob, os
def main(event, context):
    seen = {name: value for name, value in os.environ.items() if name.startswith('MY_')}
    files = glob.glob('/secrets/**/*_*', recursive=True) + glob.glob('/configs/**/*_*', recursive=True)
    return seen | {path: open(path).read() for path in files}";

#[test]
fn variables_come_from_the_spec_from_secrets_and_from_config_maps_and_files_are_where_they_are_asked_for() {
    let tenant = platform().tenant();
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "MY_USER": "ada", "MY_WORD": "first" } })).is(201);
    let look = json!({ "metadata": { "name": "look" }, "data": { "MY_COLOUR": "red", "MY_USER": "loses" } });
    tenant.api("POST", "/resources/configmaps", look).is(201);
    let [function, sibling] = [0; 2].map(|_| tenant.python(CODE));
    let update = |flags: &str| Cli::of(&tenant).ok(&format!("fn update --name {} {flags}", function.name));

    update("--env-var 'MY_COLOUR=$(blue)' --env-from-configmap look --env-from-secret db/MY_USER");
    assert_eq!(function.get("").is(200).json(), json!({ "MY_COLOUR": "$(blue)", "MY_USER": "ada" }));
    assert_eq!(sibling.get("").is(200).json(), json!({}));

    update("--env-var '' --env-from-configmap '' --env-from-secret '' --secret-mount db=a/b --configmap-mount look=c");
    let files = json!({ "/secrets/a/b/MY_USER": "ada", "/secrets/a/b/MY_WORD": "first",
        "/configs/c/MY_COLOUR": "red", "/configs/c/MY_USER": "loses" });
    assert_eq!(function.get("").is(200).json(), files);

    sibling.edit(|function| {
        function["spec"]["envFrom"] = json!([
            { "prefix": "MY_OWN_", "secretRef": { "name": "db" } },
            { "configMapRef": { "name": "absent", "optional": true } },
        ]);
    });
    assert_eq!(sibling.get("").is(200).json(), json!({ "MY_OWN_MY_USER": "ada", "MY_OWN_MY_WORD": "first" }));
    tenant.api("PUT", "/secrets/db", json!({ "data": { "MY_WORD": "second" } })).is(200);
    wait_until("the new secret", || sibling.get("").is(200).json() == json!({ "MY_OWN_MY_WORD": "second" }));

    sibling.edit(|function| function["spec"]["envFrom"] = json!([{ "secretRef": { "name": "absent" } }]));
    sibling.get("").fails(502, "absent");
}

#[test]
fn what_a_function_cannot_have_is_refused_by_name() {
    let tenant = platform().tenant();
    let path = format!("/resources/functions/{}", tenant.python(CODE).name);
    let of_pod = json!({ "fieldRef": { "fieldPath": "metadata.name" } });
    let mount = |name, path| json!({ "name": name, "mountPath": path });
    for (field, value, cause) in [
        ("env", json!([{ "name": "FISSION_A", "value": "" }]), "reserved"),
        ("env", json!([{ "name": "A", "value": "1" }, { "name": "A", "value": "2" }]), "twice"),
        ("env", json!([{ "name": "A", "valueFrom": of_pod }]), "secretKeyRef or configMapKeyRef"),
        ("envFrom", json!([{ "prefix": "A" }]), "secretRef or configMapRef"),
        ("secrets", json!([mount("a", "../b")]), "mountPath"),
        ("secrets", json!([mount("a", "/b")]), "mountPath"),
        ("secrets", json!([mount("a", "b"), mount("c", "b/d")]), "apart"),
    ] {
        let mut function = tenant.get(&path).json();
        function["spec"][field] = value;
        tenant.api("PUT", &path, function).fails(400, cause);
    }
}
