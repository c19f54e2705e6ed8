//! What OpenShift demands of a namespace's pods, as far as an annotation can stand in for it.

use meitner_harness::archive::zip;
use meitner_harness::cluster::shared;
use meitner_harness::objects::literal;
use serde_json::json;

use super::workloads::python;

#[test]
#[ignore = "long"]
fn functions_are_built_and_run_as_the_user_that_their_namespace_is_assigned() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.namespace();
    shop.kubectl(&format!("annotate namespace {} openshift.io/sa.scc.uid-range=1000680000/10000", shop.name));
    shop.label();
    python(&shop, json!({}));
    let code = "import os
def main(event, context):
    open('/tmp/scratch', 'w').close()
    return [os.getuid(), int(open(os.path.dirname(__file__) + '/builder').read())]";
    let source = zip(&[("main.py", code), ("build.sh", "#!/bin/sh\nid -u >builder; build")]);
    shop.function("who", "python", json!({ "source": literal(source), "buildcmd": "./build.sh" }), json!({}));
    assert_eq!(shop.ask("who").is(200).json(), json!([1_000_680_000, 1_000_680_000]));
}
