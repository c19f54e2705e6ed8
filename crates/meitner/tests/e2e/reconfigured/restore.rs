//! A cluster's objects are lost, and created anew from a backup.

use meitner_harness::cluster::{Cluster, HOME, alone_with_any_values};
use meitner_harness::{assert_has, doctor, wait_for, wait_until};
use serde_json::{Value, json};

use crate::everywhere::estate::Estate;

/// With only what a backup tool keeps of an object's metadata.
fn backed_up(mut object: Value) -> Value {
    let kept = ["name", "namespace", "labels", "annotations"];
    object["metadata"].as_object_mut().unwrap().retain(|field, _| kept.contains(&field.as_str()));
    object
}

fn create(cluster: &Cluster, objects: &[Value]) {
    cluster.feed("create -f -", &json!({ "apiVersion": "v1", "kind": "List", "items": objects }).to_string());
}

#[test]
#[ignore = "long"]
fn a_tenant_gets_its_data_back_with_its_objects_and_a_stranger_gets_none() {
    let Some((cluster, _turn)) = alone_with_any_values() else { return };
    cluster.install(json!({ "archives": { "pruneGrace": "1s" } }));
    let doctor_says = || doctor(&["--kubeconfig", &cluster.kubeconfig, "--context", &cluster.context], &[]).1;
    let losses = "all code that was built or is large";
    assert_has(&doctor_says(), &format!("Whenever its pod is replaced, it loses {losses}, and all API tokens"));
    assert_has(&cluster.helm("get notes meitner", ""), losses);

    let platform = cluster.platform();
    let owner = cluster.platform().tenant();
    let estate = Estate::of(&owner);
    let name = &estate.namespace;
    let namespace = backed_up(cluster.get(&format!("namespace {name}")));
    let [first, last] = ["environments,packages,functionversions", "functions,httptriggers,timetriggers"]
        .map(|kinds| cluster.list(&format!("{kinds} -n {name}")).into_iter().map(backed_up).collect::<Vec<_>>());
    let is_reported = || doctor_says().lines().any(|line| line.contains(name) && line.contains("all data"));
    cluster.kubectl(&format!("delete namespace {name}"));
    wait_until("its data to be set aside", is_reported);

    // Whoever signs in under that name now begins with nothing.
    wait_until("a new tenant", || owner.get("/functions").status == 200);
    for path in ["/tokens", "/archives", "/dead-letters"] {
        assert_eq!(owner.get(path).is(200).json(), json!([]), "{path}");
    }
    platform.signed_in(&estate.token).get("/functions").is(401);
    cluster.kubectl(&format!("delete namespace {name}"));

    create(cluster, &[namespace]);
    create(cluster, &first);
    wait_until("its functions to be missed", || doctor_says().contains("1 Function, 2 FunctionVersions"));
    create(cluster, &last);
    estate.is_whole(&platform);
    wait_until("nothing of it to be set aside", || {
        !doctor_says().lines().any(|it| it.contains(name) && it.contains(", until"))
    });

    // A console whose ledger is not the one that the store knows of says so, and doctor passes that on.
    let record = format!("configmap meitner-installation -n {HOME}");
    let id = cluster.get(&record)["data"]["id"].take();
    // A console that runs would put the record right again.
    cluster.kubectl(&format!("scale deployment console -n {HOME} --replicas 0"));
    wait_until("the console to end", || cluster.list(&format!("pods -n {HOME} -l svc=console")).is_empty());
    cluster.kubectl(&format!(r#"patch {record} -p {{"data":{{"ledger":"PostgreSQL"}}}}"#));
    cluster.kubectl(&format!("scale deployment console -n {HOME} --replicas 1"));
    let said = wait_for("the refusal", || Some(doctor_says()).filter(|it| it.contains("The console does not start")));
    assert_has(&said, &format!("--adopt {}", id.as_str().unwrap()));
    cluster.install(json!({ "console": { "adopt": id } }));
}
