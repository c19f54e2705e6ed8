//! What keeping functions apart has to allow for in a pod.

use serde_json::json;

use crate::harness::cluster::shared;
use crate::harness::objects::literal;

#[test]
fn an_environments_volumes_reach_its_functions_also_within_their_own_folders() {
    let Some(cluster) = shared() else { return };
    let tenant = cluster.tenant();
    tenant.secret("shared", json!({ "key": "for all" }));
    let mounts = ["/data", "/tmp/given", "/secrets/given"].map(|path| json!({ "name": "given", "mountPath": path }));
    let runtime = json!({
        "image": "ghcr.io/fission/python-env", "container": { "name": "", "volumeMounts": mounts },
        "podspec": { "containers": [], "volumes": [{ "name": "given", "secret": { "secretName": "shared" } }] },
    });
    tenant.put("Environment", "python", json!({ "spec": { "version": 3, "runtime": runtime } }));
    let code = "def main(event, context): return [open(f'{it}/key').read() for it in ['/data', '/tmp/given', '/secrets/given']]";
    tenant.function("reader", "python", json!({ "deployment": literal(code) }), json!({}));
    assert_eq!(tenant.ask("reader").is(200).json(), json!(["for all", "for all", "for all"]));
}
