//! Tenants' own images, in pools.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Barrier;

use meitner_harness::archive::zip;
use meitner_harness::cluster::{Namespace, own_address, shared};
use meitner_harness::objects::literal;
use meitner_harness::{assert_has, at_once, mock, wait_for, wait_until};
use serde_json::{Value, json};

fn code(text: &str) -> Value {
    json!({ "deployment": literal(text) })
}

/// The pods that answer calls which all run at once.
fn meeting(shop: &Namespace<'_>, function: &str, calls: usize) -> Vec<String> {
    let barrier = Barrier::new(calls);
    let place = mock::serve(own_address(), move |_| (barrier.wait(), (200, "text/plain", Vec::new())).1);
    let mut pods = at_once(calls, |_| {
        shop.request(function, &[("X-Meet", &format!("http://{place}"))], b"").is(200).json()["pod"].to_string()
    });
    pods.sort();
    pods.dedup();
    pods
}

#[test]
fn a_warm_pod_loads_a_function_and_is_replaced_when_that_or_its_secret_changes() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    shop.image_environment(
        "own",
        json!({ "poolsize": 1, "runtime": { "container": { "env": [{ "name": "A", "value": "b" }] } } }),
    );
    shop.secret("db", json!({ "password": "old" }));
    shop.kubectl("create configmap site --from-literal colour=teal");
    let spec =
        json!({ "secrets": [{ "name": "db", "namespace": "" }], "configmaps": [{ "name": "site", "namespace": "" }] });
    shop.function("hello", "own", json!({ "deployment": literal(zip(&[("code", "one")])) }), spec.clone());
    let pool = "executorType=poolmgr,environmentName=own,managed=true,team=blue";
    let warm = wait_for("the pool", || shop.pods(pool).pop());
    shop.kubectl(&format!("wait pod/{warm} --for condition=Ready --timeout 3m"));
    // The controller's watch of pods is in order, so it knows that too once it has seen a later cell come up.
    cluster.shop();

    let seen = shop.request("hello/a/b?c", &[], &vec![0; 3 << 20]).is(200).json();
    assert_eq!(shop.ask("hello/count").is(200).json(), 1);
    let order = &seen["loaded"];
    let password = format!("/secrets/{}/db/password", shop.name);
    assert_eq!(
        [&order["filepath"], &order["functionName"], &order["code"]],
        ["/userfunc/deployarchive", "main.main", "one"]
    );
    assert_eq!((&order["envVersion"], &order["FunctionMetadata"]["namespace"]), (&json!(3), &json!(shop.name)));
    assert_eq!(
        json!([seen["pod"], seen["path"], seen["size"], seen["env"]["A"], seen["has_token"]]),
        json!([warm, "/a/b?c", 3 << 20, "b", false])
    );
    assert_eq!(seen["files"], json!({ &password: "old", format!("/configs/{}/site/colour", shop.name): "teal" }));
    assert_eq!(shop.pods(&format!("functionName=hello,functionNamespace={},managed=false", shop.name)), [&*warm]);
    wait_until("the pool to be filled", || shop.pods(pool).len() == 1);
    shop.request("hello/v2/specialize", &[], b"{}").is(404);

    let mut socket = BufReader::new(TcpStream::connect(&shop.router).unwrap());
    let upgrade = "Host: test\r\nConnection: Upgrade\r\nUpgrade: websocket";
    write!(socket.get_mut(), "GET /{}/hello HTTP/1.1\r\n{upgrade}\r\n\r\n", shop.name).unwrap();
    assert_has(
        &(&mut socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect::<String>(),
        " 101 ",
    );
    writeln!(socket.get_mut(), "ping").unwrap();
    assert_eq!(socket.lines().next().unwrap().unwrap(), "PING");

    let becomes = |field: &str, value: &str| {
        wait_until(value, || shop.ask("hello").is(200).json().pointer(field).unwrap() == value)
    };
    shop.secret("db", json!({ "password": "new" }));
    wait_until("the pod with the old secret to go", || !shop.pods("functionName=hello").contains(&warm));
    becomes(&format!("/files/{}", password.replace('/', "~1")), "new");
    shop.function("hello", "own", code("two"), spec);
    becomes("/loaded/code", "two");
    shop.ask("hello/exit").fails(502, "the function's");
    wait_until("a new pod", || shop.ask("hello").status == 200);

    shop.function("broken", "own", code("broken"), json!({}));
    assert!(!shop.ask("broken").fails(502, "does not load").text().contains("private"));
    shop.kubectl("delete functions --all");
    wait_until("all pods to end", || shop.names("pods").is_empty());
}

#[test]
#[ignore = "long"]
fn pods_follow_concurrency_requests_per_pod_once_only_and_retain_pods() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    shop.image_environment("own", json!({ "version": 3, "poolsize": 0 }));
    shop.function(
        "busy",
        "own",
        code("a"),
        json!({ "concurrency": 2, "requestsPerPod": 2, "retainPods": 1, "idletimeout": 5 }),
    );
    shop.function("once", "own", code("a"), json!({ "onceOnly": true }));
    shop.ask("busy").is(200);
    assert_eq!(meeting(&shop, "busy", 2).len(), 1);
    assert_eq!(meeting(&shop, "busy", 4).len(), 2);
    at_once(30, |_| shop.request("busy", &[], b"").is(200));
    assert!(shop.pods("functionName=busy").len() <= 2);

    let [first, second] = [0; 2].map(|_| shop.ask("once").is(200).json()["pod"].take());
    assert_ne!(first, second);
    wait_until("spent and idle pods to go", || {
        shop.pods("functionName=once").is_empty() && shop.pods("functionName=busy").len() == 1
    });
    let kept = shop.pods("functionName=busy");
    assert_eq!(shop.ask("busy").json()["pod"], kept[0]);
}

#[test]
#[ignore = "long"]
fn version_one_one_pod_for_many_functions_and_a_builder_image_work_under_restricted() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.namespace();
    shop.kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce=restricted", shop.name));
    shop.label();
    let mut builder = shop.server(8001);
    builder["env"] = json!([{ "name": "WORD", "value": "built" }]);
    shop.image_environment("old", json!({ "version": 1, "keeparchive": true }));
    let spec = json!({ "version": 2, "allowedFunctionsPerContainer": "infinite", "builder": { "image": builder["image"], "container": builder } });
    shop.image_environment("many", spec);
    let source = |script: &str| json!({ "source": literal(zip(&[("build.sh", script)])), "buildcmd": "sh build.sh" });
    shop.function("first", "old", json!({ "deployment": literal(zip(&[("code", "")])) }), json!({}));
    shop.function("built", "many", source("mkdir $DEPLOY_PKG; printf $WORD >$DEPLOY_PKG/code; echo done"), json!({}));
    shop.function("plain", "many", code("plain"), json!({}));
    shop.function("unbuilt", "many", source("echo no luck; false"), json!({}));

    let seen = shop.ask("first").is(200).json();
    assert_eq!((&seen["loaded"]["filepath"], &seen["user"]), (&json!("/userfunc/user"), &json!(10001)));
    assert!(seen["loaded"]["code"].as_str().unwrap().starts_with("PK"));
    let [built, plain] = ["built", "plain"].map(|name| shop.ask(name).is(200).json());
    assert_eq!(
        [&built["loaded"]["code"], &plain["loaded"]["code"], &built["pod"]],
        [&json!("built"), &json!("plain"), &plain["pod"]]
    );
    assert_eq!(
        plain["loaded"]["filepath"],
        format!("/userfunc/{}", shop.get("function plain")["metadata"]["uid"].as_str().unwrap())
    );
    assert_eq!(shop.get("package built")["status"]["buildlog"], "done\n");
    shop.ask("unbuilt").is(502);
    assert_has(shop.get("package unbuilt")["status"]["buildlog"].as_str().unwrap(), "no luck");
}
