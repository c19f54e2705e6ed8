use std::io::{BufRead, BufReader};
use std::process::Stdio;

use meitner_harness::cluster::{self, Cluster, HOME, Undo};
use meitner_harness::{send, wait_until};
use serde_json::{Value, json};

pub fn forwarded_to(cluster: &Cluster, pod: &Value, port: &Value, work: impl FnOnce(&str)) {
    let command = format!("port-forward -n {HOME} {} :{port}", pod["metadata"]["name"].as_str().unwrap());
    let mut kubectl = cluster.kubectl_command(&command).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(kubectl.stdout.take().unwrap()).lines();
    let _stop = Undo(|| {
        let _ = kubectl.kill().and_then(|()| kubectl.wait());
    });
    work(said.next().unwrap().unwrap().split(' ').nth(2).unwrap());
}

#[test]
#[ignore = "long"]
fn no_router_lets_an_old_route_take_a_younger_one_by_its_width_or_by_an_edit() {
    let Some((cluster, _turn)) = cluster::alone() else { return };
    let rival = cluster.shop();
    let platform = cluster.platform();
    let put = |name: &str, mut spec: Value| {
        spec["methods"] = json!(["PUT"]);
        spec["functionref"] = json!({ "type": "name", "name": "hello" });
        rival.put("HTTPTrigger", name, json!({ "spec": spec }));
    };
    put("everything", json!({ "prefix": "/" }));
    put("edited", json!({ "relativeurl": "/elsewhere" }));
    let born = jiff::Timestamp::now().as_second();
    wait_until("the next second", || jiff::Timestamp::now().as_second() > born);
    let shop = cluster.shop();
    let route = format!("/{}", shop.name);
    let claims = |tenant: &cluster::Namespace<'_>| {
        tenant.get(&format!("namespace {}", tenant.name))["metadata"]["annotations"]["meitner.io/claims"].to_string()
    };
    wait_until("the record", || claims(&shop).contains(&route));

    // `Allow` tells whose route it is, and needs no cell, which nobody starts while there is no controller.
    let is_the_shops = |router: &str| {
        let allowed = |path: &str| send("DELETE", &format!("{router}{path}"), &[], b"").headers.remove("allow");
        for (tenant, methods) in [(&rival.name, "PUT"), (&shop.name, "GET, HEAD")] {
            wait_until("the edit", || allowed(&format!("/ns/{tenant}{route}")).is_some_and(|it| it == methods));
        }
        assert_eq!(allowed(&route).unwrap(), "GET, HEAD");
    };
    let scale = |role, count| cluster.kubectl(&format!("scale -n {HOME} deployment/{role} --replicas {count}"));
    let _restore = Undo(|| {
        scale("controller", 1);
        scale("router", 1);
        cluster.settle();
    });
    platform.public("PUT", "/meitner-test-free").is(200);
    rival.kubectl("delete httptrigger everything");
    rival.unguard();
    scale("controller", 0);
    wait_until("the controller to end", || cluster.list(&format!("pods -n {HOME} -l svc=controller")).is_empty());
    put("edited", json!({ "prefix": route }));
    shop.kubectl(r#"patch httptrigger hello --type merge -p {"spec":{"methods":["GET","HEAD"]}}"#);
    is_the_shops(&platform.router);

    scale("controller", 1);
    wait_until("the record", || claims(&rival).contains(&route));
    cluster.kubectl(&format!("delete pod -n {HOME} -l svc=router --wait=false"));
    scale("router", 2);
    cluster.settle();
    let routers = cluster.list(&format!("pods -n {HOME} -l svc=router"));
    assert_eq!(routers.len(), 2);
    for pod in routers {
        forwarded_to(cluster, &pod, &json!(8888), is_the_shops);
    }
}
