//! Packages whose code is the files of an image in a registry.

use meitner_harness::cli::Cli;
use meitner_harness::registry::{Login, Registry};
use meitner_harness::{HELLO, platform};
use serde_json::json;

use super::links::repackage;

const LISTS: &str = "import os
def main(event, context): return sorted(name for name in os.listdir(os.path.dirname(__file__)) if '.' in name)";

#[test]
fn an_images_layers_are_merged_and_its_code_runs_on_without_the_registry() {
    let Some(registry) = Registry::start(Login::Token) else { return };
    let lower = [("app/main.py", HELLO), ("app/kept.txt", ""), ("app/gone.txt", ""), ("outside.txt", "")];
    let first = registry.push("team/code", "1", &[&lower, &[("app/main.py", LISTS), ("app/.wh.gone.txt", "")]]);
    registry.push("team/code", "2", &[&lower]);
    let image = format!("{}/team/code", registry.host);
    let tenant = platform().tenant();
    let function = tenant.python("def main(event, context): return 'inline'");
    let package = format!("packages/{}-pkg", function.name);
    let pulls = |oci, outcome, cause| {
        repackage(&function, "deployment", json!({ "type": "oci", "oci": oci }));
        tenant.reports(&package, outcome, cause);
    };
    let failed = "Ready=False/BuildFailed";
    pulls(json!({ "image": format!("{image}:3") }), failed, "no such image");
    pulls(json!({ "image": format!("{image}:1"), "subPath": "absent" }), failed, "absent");
    pulls(json!({ "image": format!("{image}:1"), "digest": format!("sha256:{:064}", 0) }), failed, "no such image");

    let pulled = "Ready=True/NoBuildRequired";
    pulls(json!({ "image": format!("{image}:2"), "digest": first, "subPath": "app" }), pulled, "");
    assert_eq!(function.get("").is(200).json(), json!(["kept.txt", "main.py"]));
    Cli::of(&tenant).ok(&format!("fn update --name {} --oci {image}:2 --oci-path app", function.name));
    tenant.reports(&package, pulled, "");
    drop(registry);
    assert_eq!(function.get("").is(200).text(), "hello world");
}

#[test]
#[ignore = "long"]
fn a_private_image_needs_a_pull_secret_of_the_same_tenant() {
    let Some(registry) = Registry::start(Login::Password) else { return };
    registry.push("private", "latest", &[&[("main.py", HELLO)]]);
    let [owner, stranger] = [0; 2].map(|_| platform().tenant());
    let data = json!({ ".dockerconfigjson": registry.docker_config() });
    owner
        .api("POST", "/secrets", json!({ "name": "pull", "type": "kubernetes.io/dockerconfigjson", "data": data }))
        .is(201);
    let secret = json!([{ "name": "pull" }]);
    for (tenant, secrets, outcome, cause) in [
        (&owner, &secret, "Ready=True/NoBuildRequired", ""),
        (&owner, &json!([]), "Ready=False/BuildFailed", "imagePullSecrets"),
        (&stranger, &secret, "Ready=False/BuildFailed", "does not exist"),
    ] {
        let function = tenant.python("def main(event, context): return 'inline'");
        let oci = json!({ "image": format!("{}/private", registry.host), "imagePullSecrets": secrets });
        repackage(&function, "deployment", json!({ "type": "oci", "oci": oci }));
        tenant.reports(&format!("packages/{}-pkg", function.name), outcome, cause);
        assert_eq!(function.get("").text() == "hello world", cause.is_empty());
    }
}
