//! What the console and the controller do between them on a cluster.

use meitner_harness::archive::zip;
use meitner_harness::cluster::{Cluster, EXAMPLE, HOME, alone};
use meitner_harness::{HELLO, assert_has, providers, send, ticks, wait_until};
use serde_json::json;

fn replace_the_leader(cluster: &Cluster) {
    cluster.kubectl(&format!("delete pod -n {HOME} -l svc=controller"));
    cluster.settle();
}

#[test]
fn the_operator_makes_a_tenant_from_the_consoles_pod() {
    let Some((cluster, _turn)) = alone() else { return };
    let subject = cluster.platform().tenant().token;
    let token = cluster.kubectl(&format!("exec -n {HOME} deployment/console -- meitner tenant create {subject}"));
    cluster.platform().signed_in(token.trim()).python(HELLO).get("").is(200);
    cluster.platform().signed_in(&subject).get("/functions").fails(401, "another identity");
}

#[test]
#[ignore = "long"]
fn an_earlier_consoles_namespace_goes_to_the_first_jwt_with_its_functions() {
    let Some((cluster, _turn)) = alone() else { return };
    let by_subject = cluster.platform().tenant();
    let old = cluster.namespace_named(&by_subject.namespace());
    old.kubectl(&format!("label namespace {} managed-by=fission-console", old.name));
    let route = format!("{}/hello", by_subject.prefix());
    cluster.feed(
        &format!("apply -n {} -f -", old.name),
        &EXAMPLE.replace("relativeurl: /hello", &format!("relativeurl: {route}")),
    );
    by_subject.get("/functions").fails(401, "another identity");

    let owner = cluster.platform().signed_in(&providers::shared().token("prod", &by_subject.token));
    assert_eq!(owner.names("functions"), ["hello"]);
    owner.send("GET", &format!("/fn{route}"), &[], b"").is(200);
    send("GET", &format!("{}/fn{route}", cluster.platform().console), &[], b"").fails(401, "token");
    owner.python(HELLO).get("").is(200);
    let rival = cluster.platform().signed_in(&providers::shared().token("test", &by_subject.token));
    rival.get("/functions").fails(401, "another identity");

    let mut namespace = cluster.get(&format!("namespace {}", old.name));
    namespace["metadata"]["annotations"]["meitner.io/owner"] = "another".into();
    namespace["metadata"]["resourceVersion"].take();
    let as_console = format!("--as system:serviceaccount:{HOME}:meitner-console replace -f -");
    assert_has(&cluster.try_kubectl(&as_console, &namespace.to_string()).unwrap_err(), "that have no owner");
}

#[test]
fn a_labelled_tenants_function_gets_the_secrets_that_it_names_but_no_account_token() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.shop();
    shop.kubectl("create secret generic db --from-literal password=sesame");
    let token = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
        "metadata": { "name": "account", "annotations": { "kubernetes.io/service-account.name": "default" } },
    });
    cluster.feed(&format!("create -n {} -f -", shop.name), &token.to_string());
    for (name, status) in [("account", 502), ("db", 200)] {
        let patch = json!({ "spec": { "secrets": [{ "name": name, "namespace": shop.name }] } });
        shop.kubectl(&format!("patch function hello --type merge -p {patch}"));
        shop.answers(status);
    }
    // Once in memory, and not on disk beside the code.
    let search = "grep -rh --include=password . /meitner-scratch /userfunc";
    assert_eq!(shop.kubectl(&format!("exec {} -- {search}", shop.cells()[0])), "sesame\n");
}

#[test]
#[ignore = "long"]
fn ticks_fire_once_and_a_build_resumes_across_a_change_of_leader() {
    let Some((cluster, _turn)) = alone() else { return };
    let tenant = cluster.platform().tenant();
    let counter = ticks::start(&tenant);
    // Not its pod's own log: the cell may go to sleep while no controller leads.
    let output = || json!(counter.log("?limit=5000")).to_string();
    let script = "#!/bin/sh\nuntil [ -e /tmp/go-on ]; do sleep 0.1; done\ncp -r . $DEPLOY_PKG";
    let function =
        tenant.deploy_archive(&[("buildcmd", "./build.sh")], &zip(&[("build.sh", script), ("main.py", HELLO)]));
    let jobs = || {
        let running = "-l meitner.io/job=true --field-selector status.phase=Running -o name";
        cluster
            .kubectl(&format!("get pods -n {} {running}", tenant.namespace()))
            .lines()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    wait_until("the build", || jobs().len() == 1);
    let first = jobs();
    ticks::check(&tenant, output);

    replace_the_leader(cluster);
    wait_until("another build", || matches!(&jobs()[..], [job] if *job != first[0]));
    cluster.kubectl(&format!("exec -n {} {} -- touch /tmp/go-on", tenant.namespace(), jobs()[0]));
    assert_eq!(function.get("").is(200).text(), "hello world");
    ticks::check(&tenant, output);
    wait_until("the build's pod to go", || jobs().is_empty());
    tenant.api("DELETE", "/timetriggers/each", json!(null)).is(200);
}
