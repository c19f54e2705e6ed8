use meitner_harness::cluster::{Cluster, HOME, Undo, alone};
use meitner_harness::wait_until;
use serde_json::{Value, json};

/// Takes a ClusterRole's rules for a resource away, until the result is dropped.
fn revoke<'a>(cluster: &'a Cluster, role: &'a str, resource: &str, verb: &str) -> Undo<impl FnMut() + use<'a>> {
    let set = move |rules: &[Value]| {
        // As Helm, so that its next upgrade meets no other owner of the field.
        cluster.kubectl(&format!(
            "patch clusterrole {role} --field-manager helm --type merge -p {}",
            json!({ "rules": rules })
        ));
    };
    let rules = cluster.get(&format!("clusterrole {role}"))["rules"].as_array().unwrap().clone();
    let has = |rule: &Value, field: &str, wanted: &str| rule[field].as_array().unwrap().contains(&json!(wanted));
    let rest: Vec<_> =
        rules.iter().filter(|rule| !(has(rule, "resources", resource) && has(rule, "verbs", verb))).cloned().collect();
    assert!(rest.len() < rules.len());
    set(&rest);
    Undo(move || set(&rules))
}

#[test]
fn what_is_deleted_or_altered_is_put_back_and_anothers_account_is_left_alone() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.namespace();
    shop.kubectl("create serviceaccount fission-builder");
    let theirs = shop.get("serviceaccount fission-builder");
    shop.label();
    shop.reaches("active", "");

    let policy = shop.get("networkpolicy meitner-ingress")["spec"].take();
    shop.kubectl("delete serviceaccount fission-fetcher");
    shop.kubectl(r#"patch networkpolicy meitner-ingress --type merge -p {"spec":{"ingress":[{}]}}"#);
    wait_until("the account", || !shop.get("serviceaccount fission-fetcher").is_null());
    wait_until("the policy", || shop.get("networkpolicy meitner-ingress")["spec"] == policy);
    shop.has_event("Restored");

    shop.unlabel();
    shop.reaches("removed", "");
    assert_eq!(shop.get("serviceaccount fission-builder"), theirs);
}

#[test]
#[ignore = "long"]
fn without_the_right_to_provision_a_tenant_fails_with_the_reason_and_recovers() {
    let Some((cluster, _turn)) = alone() else { return };
    let old = cluster.shop();
    let new = cluster.namespace();
    let revoked = revoke(cluster, "meitner-controller", "serviceaccounts", "create");
    let may_create = format!("auth can-i create serviceaccounts --as system:serviceaccount:{HOME}:meitner-controller");
    wait_until("the right to go", || cluster.try_kubectl(&may_create, "").is_err());
    old.kubectl("delete serviceaccount fission-fetcher");
    new.label();
    new.deploy();
    for tenant in [&old, &new] {
        tenant.reaches("failed", r#"cannot create resource "serviceaccounts""#);
        tenant.has_event("TenantFailed");
    }
    assert_eq!((old.call(), new.call(), new.names("pods")), (Ok(200), Ok(503), vec![]));
    drop(revoked);
    for tenant in [&old, &new].iter() {
        tenant.reaches("active", "");
    }
    new.answers(200);
}

#[test]
#[ignore = "long"]
fn without_the_right_to_make_pods_a_tenant_fails_with_the_reason_and_recovers() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.namespace();
    let revoked = revoke(cluster, "meitner-controller-in-tenant", "pods", "create");
    shop.label();
    shop.reaches("active", "");
    shop.deploy();
    shop.reaches("failed", r#"cannot create resource "pods""#);
    drop(revoked);
    shop.reaches("active", "");
    shop.answers(200);
}

#[test]
#[ignore = "long"]
fn a_router_that_cannot_see_namespaces_fails_the_tenant_until_it_can() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.shop();
    let revoked = revoke(cluster, "meitner-router", "namespaces", "list");
    let reason = r#"cannot list resource "namespaces""#;
    shop.under_load(|| shop.reaches("failed", reason));
    // A new one does not become ready, and still tells why.
    cluster.kubectl(&format!("delete pods -n {HOME} -l svc=router"));
    shop.reaches("failed", "no router is ready; router-");
    shop.reaches("failed", reason);
    drop(revoked);
    shop.reaches("active", "");
    cluster.settle();
    shop.answers(200);
}
