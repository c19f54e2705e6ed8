//! The operator's commands, on a namespace that is someone else's.

use std::io::{Read, Write};
use std::net::TcpStream;

use meitner_harness::cluster::{HOME, shared};
use meitner_harness::objects::literal;
use meitner_harness::operator::operator;
use meitner_harness::{assert_has, send, wait_until};
use serde_json::json;

use super::workloads::{executor, python};

#[test]
#[ignore = "long"]
fn a_labelled_tenant_is_limited_suspended_and_deleted_and_keeps_what_is_not_fissions() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.shop();
    let operator = operator();
    let name = &shop.name;
    // It asks for far longer to stop than a suspension gives.
    python(&shop, json!({ "podspec": { "terminationGracePeriodSeconds": 3000 } }));
    let deploy =
        json!({ "deployment": literal("import time\ndef main(event, context):\n  yield 'on'\n  time.sleep(3000)") });
    shop.function("kept", "python", deploy, executor("newdeploy", [1, 1], json!({ "functionTimeout": 900 })));
    shop.kubectl("create deployment theirs --image none --replicas 0");
    shop.secret("db", json!({ "password": "sesame" }));
    let listed = operator.about("list", name).remove(0);
    assert_eq!(json!([listed["prefix"], listed["realm"], listed["source"]]), json!([null, null, "watcher"]));

    operator.run(&format!("quota {name} --functions 2 --pods 9"));
    let hard = || shop.get("resourcequota meitner")["status"]["hard"].take();
    wait_until("a quota of functions alone", || hard() == json!({ "count/functions.fission.io": "2" }));

    wait_until("the route", || send("PUT", &format!("{}/{name}/kept", shop.router), &[], b"").status == 405);
    let mut running = TcpStream::connect(&shop.router).unwrap();
    write!(running, "GET /{name}/kept HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    let mut status = [0; 12];
    running.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    operator.run(&format!("suspend {name}"));
    shop.answers(403);
    let annotate = format!("annotate -n {name} function hello changed=yes");
    assert_has(&cluster.try_kubectl(&annotate, "").unwrap_err(), "suspended");
    let proof = json!({ "spec": { "environment": { "name": "none", "namespace": name } } });
    shop.put("Package", &meitner_resources::pass::proof_name("for reading logs"), proof);
    wait_until("its pods to go", || shop.names("deployments,pods") == ["deployment.apps/theirs"]);
    operator.run(&format!("resume {name}"));
    shop.answers(200);
    cluster.kubectl(&annotate);
    wait_until("its Deployment's pod", || shop.pods("functionName=kept").len() == 1);

    let as_console =
        format!("--as system:serviceaccount:{HOME}:meitner-console delete namespace {name} --dry-run=server");
    assert_has(&cluster.try_kubectl(&as_console, "").unwrap_err(), "forbidden");
    operator.run(&format!("delete {name} --yes"));
    shop.reaches("removed", "");
    let kinds = "functions,packages,environments,httptriggers,pods,rolebindings,resourcequotas,deployments,secrets";
    assert_eq!(shop.names(kinds), ["deployment.apps/theirs", "secret/db"]);
    assert_eq!([operator.about("list", name).len(), operator.about("bars", name).len()], [0, 1]);

    operator.run(&format!("unbar {name}"));
    shop.deploy();
    shop.answers(200);
}
