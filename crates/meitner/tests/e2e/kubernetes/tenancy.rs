use meitner_harness::cluster::{Cluster, HOME, LISTED, Namespace, Undo, alone};
use meitner_harness::wait_until;
use serde_json::{Value, json};

const PROVISIONED: &str = "serviceaccounts,roles,rolebindings,networkpolicies -l app.kubernetes.io/managed-by=meitner";

/// Changes when a pod of the platform's is replaced or restarted.
fn platform_processes(cluster: &Cluster) -> Vec<Value> {
    cluster.platform_pods().iter().map(|pod| pod["status"]["containerStatuses"][0]["containerID"].clone()).collect()
}

fn source(cluster: &Cluster, tenant: &Namespace) -> Value {
    cluster.platform().admin(&format!("/debug/tenants/{}", tenant.name)).is(200).json()["source"].take()
}

/// Until the result is dropped.
fn stop_controller(cluster: &Cluster) -> Undo<impl FnMut()> {
    cluster.kubectl(&format!("scale deployment/controller -n {HOME} --replicas 0"));
    wait_until("the controller to end", || cluster.list(&format!("pods -n {HOME} -l svc=controller")).is_empty());
    Undo(|| {
        cluster.kubectl(&format!("scale deployment/controller -n {HOME} --replicas 1"));
        cluster.settle();
    })
}

#[test]
fn a_label_makes_a_tenant_with_no_restart_and_no_harm_to_another() {
    let Some((cluster, _turn)) = alone() else { return };
    let busy = cluster.shop();
    let processes = platform_processes(cluster);
    let ignored = cluster.namespace();
    let label_first = cluster.namespace();
    let objects_first = cluster.namespace();
    let listed = cluster.namespace_named(LISTED);
    busy.under_load(|| {
        ignored.kubectl(&format!("label namespace {} fission.io/managed=yes", ignored.name));
        label_first.label();
        for namespace in [&ignored, &label_first, &objects_first, &listed].iter() {
            namespace.deploy();
        }
        objects_first.label();
        for (tenant, expected) in [(&label_first, "watcher"), (&objects_first, "watcher"), (&listed, "env")] {
            tenant.answers(200);
            tenant.reaches("active", "");
            tenant.has_event("TenantActive");
            assert_eq!(source(cluster, tenant), expected);
        }
    });
    assert_eq!(platform_processes(cluster), processes);
    assert_eq!(label_first.names(PROVISIONED).len(), 10);
    assert_eq!(cluster.platform().public("GET", &format!("/ns/{0}/{0}", listed.name)).is(200).text(), "hello world");

    assert_eq!(ignored.call(), Ok(404));
    assert!(ignored.names(PROVISIONED).is_empty() && ignored.names("pods").is_empty());
    assert!(ignored.get(&format!("namespace {}", ignored.name))["metadata"]["annotations"].is_null());
}

#[test]
fn removing_the_label_ends_the_tenant_and_keeps_its_objects() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.shop();
    shop.unlabel();
    shop.answers(404);
    shop.reaches("removed", "");
    shop.has_event("TenantRemoved");
    assert!(shop.names("pods").is_empty() && shop.names(PROVISIONED).is_empty());
    assert_eq!(shop.names("environments,packages,functions,httptriggers").len(), 4);
    wait_until("the record to go", || cluster.platform().admin(&format!("/debug/tenants/{}", shop.name)).status == 404);

    shop.label();
    shop.answers(200);
    shop.reaches("active", "");
}

#[test]
#[ignore = "long"]
fn a_new_namespace_with_an_old_name_has_nothing_of_the_old_one() {
    let Some((cluster, _turn)) = alone() else { return };
    let old = cluster.shop();
    let name = old.name.clone();
    let cells = old.cells();
    drop(old);
    let new = cluster.namespace_named(&name);
    new.label();
    new.reaches("active", "");
    assert_eq!((new.call(), new.names("pods")), (Ok(404), vec![]));

    // def main(e, c): return "new"
    let code = json!({ "spec": { "deployment": { "literal": "ZGVmIG1haW4oZSwgYyk6IHJldHVybiAibmV3Igo=" } } });
    cluster.feed(&format!("apply -n {name} -f -"), &new.objects().replace("literal: ZGVm", "url: ZGVm"));
    new.answers(502);
    new.kubectl(&format!("patch package hello --type merge -p {code}"));
    new.answers(200);
    assert_eq!(cluster.platform().public("GET", &format!("/{name}")).text(), "new");
    assert_ne!(new.cells(), cells);
}

#[test]
#[ignore = "long"]
fn what_changes_while_the_controller_is_down_is_carried_out_when_it_returns() {
    let Some((cluster, _turn)) = alone() else { return };
    let leaving = cluster.shop();
    let arriving = cluster.namespace();
    let down = stop_controller(cluster);
    assert_eq!(leaving.call(), Ok(200));
    leaving.unlabel();
    leaving.answers(404);
    arriving.label();
    arriving.deploy();
    cluster.kubectl(&format!("rollout restart deployment/router -n {HOME}"));
    assert_eq!((leaving.cells().len(), leaving.names(PROVISIONED).len()), (1, 10));
    drop(down);

    arriving.answers(200);
    assert_eq!(source(cluster, &arriving), "backfill");
    leaving.reaches("removed", "");
    assert!(leaving.names("pods").is_empty() && leaving.names(PROVISIONED).is_empty());
}

#[test]
fn between_tenants_the_older_route_wins_and_no_reference_crosses() {
    let Some((cluster, _turn)) = alone() else { return };
    let older = cluster.shop();
    let newer = cluster.namespace();
    newer.label();
    newer.unguard();
    let thief = newer
        .objects()
        .replace(&newer.name, &older.name)
        .replace("packageref: {name: hello}", &format!("packageref: {{name: hello, namespace: {}}}", older.name));
    let made = |namespace: &Namespace| namespace.get("httptrigger hello")["metadata"]["creationTimestamp"].take();
    // Creation times are in whole seconds.
    wait_until("a later second", || {
        newer.kubectl("delete httptrigger hello --ignore-not-found");
        cluster.feed(&format!("apply -n {} -f -", newer.name), &thief);
        made(&newer) != made(&older)
    });
    let platform = cluster.platform();
    wait_until("the route", || platform.public("GET", &format!("/ns/{}/{}", newer.name, older.name)).status == 502);
    assert_eq!(older.call(), Ok(200));
}
