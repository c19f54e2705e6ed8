//! Fission's ways of making a tenant.

use meitner_harness::cluster::{Undo, shared};
use serde_json::json;

#[test]
#[ignore = "long"]
fn fissions_label_makes_a_tenant_for_as_long_as_it_is_there() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.namespace();
    shop.deploy();
    shop.kubectl(&format!("label namespace {} fission.io/enabled=true", shop.name));
    shop.answers(200);
    shop.kubectl(&format!("label namespace {} fission.io/enabled-", shop.name));
    shop.answers(404);
    assert_eq!(shop.names("functions").len(), 1);
}

#[test]
#[ignore = "long"]
fn so_does_a_fission_tenant_which_leaves_the_platforms_own_label_alone() {
    let Some(cluster) = shared() else { return };
    let (shop, labelled) = (cluster.namespace(), cluster.shop());
    let absent = format!("{}-absent", shop.name);
    let names = [&shop.name, &labelled.name, &absent];
    let delete = || cluster.try_kubectl(&format!("delete ftenant {}", names.map(String::as_str).join(" ")), "");
    let _delete = Undo(|| drop(delete()));
    shop.deploy();
    for name in names {
        shop.put("FissionTenant", name, json!({ "spec": { "namespace": name } }));
    }

    shop.reports(&format!("ftenant/{}", shop.name), "Ready=True/Onboarded", "");
    shop.reports(&format!("ftenant/{}", labelled.name), "Ready=True/Onboarded", "");
    shop.reports(&format!("ftenant/{absent}"), "Ready=False/NamespaceNotFound", "");
    shop.answers(200);
    delete().unwrap();
    shop.answers(404);
    assert_eq!(shop.names("functions").len(), 1);
    assert_eq!(
        labelled.get(&format!("namespace {}", labelled.name))["metadata"]["labels"]["fission.io/managed"],
        "true"
    );
}
