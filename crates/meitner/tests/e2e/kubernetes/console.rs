//! What the console and the controller do between them on a cluster.

use std::{env, fs};

use meitner_harness::archive::zip;
use meitner_harness::cluster::{Cluster, EXAMPLE, HOME, alone, is_disposable, own_address};
use meitner_harness::s3::{BUCKET, KEY_ID, S3, SECRET_KEY};
use meitner_harness::steady::Steady;
use meitner_harness::{
    HELLO, assert_has, can_run, has_program, mock, output_of, postgres, providers, send, ticks, wait_until,
};
use serde_json::json;

use super::chart::restore;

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
    let files = shop.kubectl(&format!("exec {} -- grep -rh --include=password . /userfunc", shop.names("pods")[0]));
    assert_eq!(files, "sesame\n");
}

#[test]
fn ticks_fire_once_and_a_build_resumes_across_a_change_of_leader() {
    let Some((cluster, _turn)) = alone() else { return };
    let tenant = cluster.platform().tenant();
    ticks::start(&tenant);
    let script = "#!/bin/sh\nuntil [ -e /tmp/go-on ]; do sleep 0.1; done\ncp -r . $DEPLOY_PKG";
    let function =
        tenant.deploy_archive(&[("buildcmd", "./build.sh")], &zip(&[("build.sh", script), ("main.py", HELLO)]));
    let jobs = || {
        let running = "-l meitner.io/job=true --field-selector status.phase=Running -o name";
        Vec::from_iter(
            cluster.kubectl(&format!("get pods -n {} {running}", tenant.namespace())).lines().map(String::from),
        )
    };
    wait_until("the build", || jobs().len() == 1);
    let first = jobs();
    ticks::check(&tenant, || output_of(&tenant));

    replace_the_leader(cluster);
    wait_until("another build", || matches!(&jobs()[..], [job] if *job != first[0]));
    cluster.kubectl(&format!("exec -n {} {} -- touch /tmp/go-on", tenant.namespace(), jobs()[0]));
    assert_eq!(function.get("").is(200).text(), "hello world");
    ticks::check(&tenant, || output_of(&tenant));
    wait_until("the build's pod to go", || jobs().is_empty());
    tenant.api("DELETE", "/timetriggers/each", json!(null)).is(200);
}

#[test]
fn two_consoles_share_postgresql_and_s3_where_a_build_of_numpy_outlives_them() {
    let Some((cluster, _turn)) = alone() else { return };
    let wheel = env::var("MEITNER_TEST_WHEELS").ok().and_then(|folder| fs::read_dir(folder).ok()?.next()?.ok());
    if !can_run(
        wheel.is_some() && has_program("weed") && is_disposable(),
        "SeaweedFS, a wheel of numpy and the project's own cluster",
    ) {
        return;
    }
    let Some(postgres) = postgres::server() else { return };
    let (name, wheel) =
        wheel.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).unwrap();
    let index = mock::serve(own_address(), move |asked| mock::python_index(&asked.path, &name, &wheel));
    let (s3, _restore) = (S3::start(own_address()), restore(cluster));
    let bucket =
        json!({ "bucketName": BUCKET, "endPoint": s3.endpoint, "accessKeyId": KEY_ID, "secretAccessKey": SECRET_KEY });
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "database" }, "stringData": { "uri": postgres.database() },
    });
    cluster.feed(&format!("apply -n {HOME} -f -"), &secret.to_string());
    let mut values = json!({
        "console": { "replicas": 2 },
        "ledger": { "existingSecret": "database", "existingSecretKey": "uri" },
        "persistence": { "enabled": true, "storageType": "s3", "s3": bucket },
        "builds": { "env": { "PIP_INDEX_URL": format!("http://{index}/simple"), "PIP_TRUSTED_HOST": index.ip() } },
    });
    cluster.install(values.clone());
    assert!(!cluster.get(&format!("deployments -n {HOME}")).to_string().contains(SECRET_KEY));
    assert_eq!(cluster.get(&format!("deployment console -n {HOME}"))["spec"]["strategy"]["type"], "RollingUpdate");
    assert!(cluster.get(&format!("pvc meitner-console -n {HOME}")).is_null());

    let code = "import numpy\ndef main(event, context): return str(numpy.linalg.inv(numpy.eye(2) * 4).sum())";
    let function =
        cluster.platform().tenant().deploy_archive(&[], &zip(&[("main.py", code), ("requirements.txt", "numpy")]));
    super::two_consoles::check(cluster);
    function.becomes("ready");

    // Each role is replaced.
    values["logFormat"] = "json".into();
    let (platform, old) = (cluster.platform(), cluster.kubectl(&format!("get pods -n {HOME} -o name")));
    let mut steady = Steady::new(&platform.tenant(), own_address());
    steady.padding = 300_000;
    steady.check(&platform);
    assert_eq!(steady.during(&platform, || cluster.install(values)), [""; 0]);
    steady.check(&platform);
    assert!(cluster.kubectl(&format!("get pods -n {HOME} -o name")).lines().all(|pod| !old.contains(pod)));
    cluster.kubectl(&format!("delete pods -n {} --all", function.tenant.namespace()));
    assert_eq!(function.get("").is(200).text(), "0.5");
}
