//! The platform with a real autoscaler and a real Ingress controller.

use meitner_harness::cluster::{alone, alone_with_any_values, own_address};
use meitner_harness::objects::literal;
use meitner_harness::{dns, nodes, send, under_load, wait_for, wait_until};
use serde_json::{Value, json};

use crate::everywhere::domains;
use crate::labelled::workloads::{executor, python};

/// It keeps a CPU busy for as many seconds as it is asked to.
const SPIN: &str = "import time
def main(event, context):
    until = time.process_time() + float(event['raw_query'] or 0)
    while time.process_time() < until: pass
    return ''";
const WHERE: &str = "def main(event, context): return event['headers']";

#[test]
#[ignore = "long"]
fn an_autoscaler_adds_a_pod_for_a_heavy_load_and_none_for_a_light_one() {
    let Some((cluster, _turn)) = alone().filter(|_| nodes::has_two()) else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    let scale_down = json!({ "scaleDown": { "stabilizationWindowSeconds": 0 } });
    let strategy =
        json!({ "InvokeStrategy": { "ExecutionStrategy": { "TargetCPUPercent": 25, "hpaBehavior": scale_down } } });
    shop.function("spin", "python", json!({ "deployment": literal(SPIN) }), executor("newdeploy", [1, 3], strategy));
    shop.ask("spin").is(200);
    let status = || shop.get("hpa")["items"][0]["status"].take();
    let millicores = |status: &Value| {
        let used = status["currentMetrics"][0]["containerResource"]["current"]["averageValue"].as_str()?;
        meitner_resources::quantity::millicores(used).ok()
    };

    let light = || {
        shop.request("spin?0.01", &[], b"").is(200);
        std::thread::sleep(std::time::Duration::from_millis(200));
    };
    under_load(light, || {
        // Twice the default request, which would have taken it to its most at once.
        let status = wait_for("the load to be measured", || Some(status()).filter(|it| millicores(it) > Some(50)));
        assert_eq!(status["desiredReplicas"], 1, "{status}");
    });
    under_load(
        || drop(shop.request("spin?1", &[], b"").is(200)),
        || {
            wait_until("a second pod", || {
                shop.get("deployments")["items"][0]["status"]["readyReplicas"].as_u64() >= Some(2)
            })
        },
    );
    wait_until("one pod again", || shop.pods("functionName=spin").len() == 1);
}

#[test]
#[ignore = "long"]
fn traefik_leads_to_the_console_to_a_functions_own_host_and_domain_and_to_a_triggers_ingress() {
    let Some((cluster, _turn)) = alone_with_any_values().filter(|_| nodes::has_two()) else { return };
    // It reaches a pod from the node's address on that pod's network.
    let proxies = ["10.231.0.1", "10.232.0.1"];
    let ingress = json!({ "enabled": true, "host": "console.example.test" });
    cluster.install(json!({ "trustedProxies": proxies, "console": { "ingress": ingress } }));
    let ask = |host: &str, path: &str, token: &str| {
        let headers = [("Host", host), ("X-Auth-Token", token), ("X-Forwarded-For", "198.51.100.7")];
        let url = format!("{}:{}{path}", own_address(), nodes::INGRESS_PORT);
        wait_for(host, || Some(send("GET", &url, &headers, b"")).filter(|answer| answer.status == 200)).json()
    };

    let function = cluster.platform().tenant().deploy(json!({ "code": WHERE, "public": true }));
    let described =
        ask("console.example.test", &format!("/console/api/functions/{}", function.name), &function.tenant.token);
    let host = described["url"].as_str().unwrap().split('/').nth(2).unwrap();
    let seen = ask(host, "/", "");
    // Traefik believes no client, and the router believes Traefik.
    assert_eq!([&seen["x-forwarded-host"], &seen["x-forwarded-for"]], [host, &own_address().to_string()]);

    let domain = domains::new_name();
    dns::shared().publish(&[&domains::add(&function, &domain).is(201).json()]);
    domains::verify(&function, &domain);
    assert_eq!(ask(&domain, "/", "")["x-forwarded-host"], domain);

    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.function("where", "python", json!({ "deployment": literal(WHERE) }), json!({}));
    let path = format!("/{}/where", shop.name);
    let patch =
        json!({ "spec": { "createingress": true, "ingressconfig": { "host": "shop.example.test", "path": path } } });
    shop.kubectl(&format!("patch httptrigger where --type merge -p {patch}"));
    assert_eq!(ask("shop.example.test", &path, "")["x-forwarded-host"], "shop.example.test");
}
