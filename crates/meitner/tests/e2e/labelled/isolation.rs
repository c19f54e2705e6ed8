//! What a tenant of a cluster must not be able to do.

use std::io::{Read, Write};
use std::net::TcpStream;

use meitner_harness::cluster::{HOME, shared};
use meitner_harness::objects::literal;
use meitner_harness::operator::operator;
use meitner_harness::{HELLO, PATIENCE, assert_has, can_run, send, wait_for, wait_until};
use serde_json::{Value, json};

use super::workloads::{executor, python};

#[test]
fn no_agent_or_role_says_a_word_past_its_greeting_without_the_key() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.shop();
    shop.under_load(|| {
        let address = |pods: &str, port| {
            format!("{}:{port}", cluster.kubectl(&format!("get pods {pods} -o jsonpath={{.items[0].status.podIP}}")))
        };
        let roles = ["router", "controller", "console"].map(|role| address(&format!("-n {HOME} -l svc={role}"), 8082));
        for address in roles.into_iter().chain([address(&format!("-n {} -l meitner.io/cell", shop.name), 8000)]) {
            let mut stream = TcpStream::connect(&address).unwrap();
            let mut said = Vec::new();
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            // A greeting, and a proof under another key.
            stream.write_all(&[&b"meitner1"[..], &[7; 64]].concat()).unwrap();
            stream.read_to_end(&mut said).unwrap();
            assert_eq!((&said[..8], said.len()), (&b"meitner1"[..], 72), "{address}");
        }
        let agents = address(&format!("-n {HOME} -l svc=console"), 8081);
        let token = format!("Bearer {}.{}", shop.name, "0".repeat(64));
        send("GET", &format!("{agents}/internal/packages/hello"), &[("Authorization", &token)], b"").is(401);
        assert!(TcpStream::connect(address(&format!("-n {HOME} -l svc=router"), 8889)).is_err());
    });
}

#[test]
fn what_would_leave_a_cell_is_refused_in_every_kind_and_gets_no_pod_if_it_slips_in() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    let container = shop.server(8888);
    let with = |field: &str, value: Value| {
        meitner_harness::objects::with(json!({ "containers": [container] }), json!({ field: value }))
    };
    let token = json!([{ "name": "a", "projected": { "sources": [{ "serviceAccountToken": { "path": "token" } }] } }]);
    let mut privileged = container.clone();
    privileged["securityContext"] = json!({ "capabilities": { "add": ["SYS_ADMIN"] } });
    let podspecs = [
        with("hostPID", true.into()),
        with("volumes", json!([{ "name": "a", "hostPath": { "path": "/" } }])),
        with("volumes", token),
        with("serviceAccountName", "another".into()),
        with("containers", json!([privileged])),
    ];
    let image = &container["image"];
    let nothing = json!({ "name": "", "namespace": "" });
    let objects = |podspec: &Value| {
        let strategy = json!({ "ExecutionStrategy": { "ExecutorType": "container", "MinScale": 1, "MaxScale": 1 } });
        let mut ported = podspec.clone();
        ported["containers"][0]["ports"] = json!([{ "containerPort": 8888 }]);
        [
            (
                "Environment",
                json!({ "version": 3, "poolsize": 1, "runtime": { "image": "meitner/python", "podspec": podspec } }),
            ),
            (
                "Environment",
                json!({ "version": 3, "runtime": { "image": image }, "builder": { "image": image, "podspec": podspec } }),
            ),
            (
                "Function",
                json!({ "environment": nothing, "package": {}, "podspec": ported, "InvokeStrategy": strategy }),
            ),
            (
                "MessageQueueTrigger",
                json!({ "mqtkind": "keda", "messageQueueType": "kafka", "topic": "orders", "podspec": podspec, "functionref": { "type": "name", "name": "a" } }),
            ),
        ]
    };
    let all: Vec<_> = podspecs.iter().flat_map(objects).enumerate().map(|(number, (kind, spec))| {
        json!({ "apiVersion": "fission.io/v1", "kind": kind, "metadata": { "name": format!("o{number}") }, "spec": spec })
    }).collect();
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": all }).to_string();
    let create = || cluster.try_kubectl(&format!("create -n {} -f -", shop.name), &list);
    let refusals = create().unwrap_err();
    assert_eq!(refusals.matches("may not set").count(), all.len(), "{refusals}");

    shop.unguard();
    create().unwrap();
    for number in (0..all.len()).step_by(4) {
        let name = format!("uses-{number}");
        shop.function(&name, &format!("o{number}"), json!({ "deployment": literal(HELLO) }), json!({}));
        shop.ask(&name).is(502);
    }
    for number in 0..all.len() {
        shop.is_told(&format!("o{number}"), "may not set");
    }
    assert_eq!(shop.names("pods,deployments"), [""; 0]);
}

#[test]
fn a_package_comes_from_no_address_in_the_cluster() {
    let Some(cluster) = shared() else { return };
    let function = cluster.platform().tenant().python(HELLO);
    let service = cluster.kubectl(&format!("get service router -n {HOME} -o jsonpath={{.spec.clusterIP}}"));
    let pod = format!("{}:9090", cluster.platform_pods()[0]["status"]["podIP"].as_str().unwrap());
    for host in [service, pod, format!("router.{HOME}.svc"), "127.0.0.1:9090".into()] {
        let path = format!("/resources/packages/{}-pkg", function.name);
        wait_until("the change", || {
            let mut package = function.tenant.get(&path).json();
            package["spec"]["deployment"] = json!({ "type": "url", "url": format!("http://{host}/healthz") });
            function.tenant.api("PUT", &path, package).status == 200
        });
        assert_has(&function.tenant.get(&format!("/packages/{}-pkg/deployment", function.name)).text(), "address");
    }
}

#[test]
fn no_route_takes_a_path_of_the_platforms() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.shop();
    let platform = cluster.platform();
    let prefixed = format!("{}/a", platform.tenant().prefix());
    for (number, path) in ["/router-healthz", "/_version", "/fission-function/a/b", &prefixed].into_iter().enumerate() {
        let spec =
            json!({ "relativeurl": path, "methods": ["GET"], "functionref": { "type": "name", "name": "hello" } });
        shop.put("HTTPTrigger", &format!("r{number}"), json!({ "spec": spec }));
        wait_until("the route", || platform.public("GET", &format!("/ns/{}{path}", shop.name)).status == 200);
        assert_ne!(platform.public("GET", path).text(), platform.public("GET", &format!("/{}", shop.name)).text());
    }
}

#[test]
#[ignore = "long"]
fn the_platforms_pods_are_bounded_and_fenced_and_the_namespaces_others_are_not() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    operator().run(&format!("quota {} --pods 2", shop.name));
    wait_until("the quota", || shop.get("resourcequota meitner-cells")["status"]["hard"]["pods"] == "2");
    python(&shop, json!({ "podspec": { "priorityClassName": "another" } }));
    shop.image_environment("own", json!({ "poolsize": 0 }));
    let code = || json!({ "deployment": literal(HELLO) });

    let vast = json!({ "resources": { "limits": { "memory": "64Gi" } } });
    shop.function("vast", "python", code(), executor("newdeploy", [1, 1], vast));
    shop.is_told("vast", "64 GiB of memory, and the tenant's quota allows 6 GiB");
    shop.function("unsized", "own", code(), executor("newdeploy", [1, 1], json!({})));
    let pod = wait_for("a pod", || cluster.list(&format!("pods -n {} -l functionName=unsized", shop.name)).pop());
    let limits = json!({ "cpu": "2", "memory": "768Mi", "ephemeral-storage": "5Gi" });
    assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"], limits);
    shop.function("many", "python", code(), executor("newdeploy", [5, 5], json!({})));
    wait_until("a refusal", || {
        shop.kubectl("get events --field-selector reason=FailedCreate -o jsonpath={..message}")
            .contains("limited: pods=2")
    });
    assert_eq!(shop.cells().len(), 2);

    let theirs: Value = shop.kubectl("run theirs --image none --dry-run=server -o json").parse().unwrap();
    assert_eq!(theirs["spec"]["containers"][0]["resources"], json!({}));
    let policy = shop.get("networkpolicy meitner-egress");
    let cells = json!({ "matchExpressions": [{ "key": "meitner.io/cell", "operator": "Exists" }] });
    assert_eq!(policy["spec"]["podSelector"], cells);
    // The API server gives both back as they were written, or they would be put back without end.
    assert_eq!(policy["metadata"]["generation"], 1);
    assert!(shop.names("events --field-selector reason=Restored").is_empty());
}

#[test]
fn an_admin_port_tells_another_pod_no_name_without_the_token() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.shop();
    let router = cluster.kubectl(&format!("get pods -n {HOME} -l svc=router -o jsonpath={{.items[0].status.podIP}}"));
    let admin = format!("{router}:9090");
    let record = format!("/debug/tenants/{}", shop.name);
    let ask = |at: &str, path: &str, headers: &[(&str, &str)]| send("GET", &format!("{at}{path}"), headers, b"");

    let totals = ask(&admin, "/metrics", &[]).is(200).text();
    assert!(totals.contains("meitner_calls_total") && !totals.contains(&shop.name), "{totals}");
    ask(&admin, &record, &[]).fails(401, "metrics token");
    ask(&admin, "/debug/tenants/nobody", &[]).is(401);
    ask(&admin, "/metrics", &[("Authorization", "Bearer another")]).fails(401, "wrong");

    let (forwarded, _forward) = cluster.forward("router", &json!(9090));
    for (at, headers) in [(&admin, &[("Authorization", "Bearer metrics-of-the-tests")][..]), (&forwarded, &[][..])] {
        assert_has(&ask(at, "/metrics", headers).is(200).text(), &shop.name);
        ask(at, &record, headers).is(200);
    }
}

#[test]
#[ignore = "long"]
fn no_accounts_token_takes_the_name_of_a_secret_that_a_function_is_given() {
    let Some(cluster) = shared() else { return };
    if !can_run(cluster.kubectl("api-resources -o name").contains("validatingadmissionpolicies"), "Kubernetes 1.30") {
        return;
    }
    let shop = cluster.tenant();
    shop.secret("swapped", json!({ "token": "harmless" }));
    let volumes = json!([
        { "name": "a", "secret": { "secretName": "later", "optional": true } },
        { "name": "b", "projected": { "sources": [{ "secret": { "name": "swapped" } }] } },
    ]);
    python(&shop, json!({ "podspec": { "volumes": volumes } }));
    shop.function("hello", "python", json!({ "deployment": literal(HELLO) }), json!({}));
    shop.ask("hello").is(200);
    // A Deployment with no pod, which may get one at any time.
    shop.image_environment(
        "own",
        json!({ "runtime": { "container": { "envFrom": [{ "secretRef": { "name": "asleep", "optional": true } }] } } }),
    );
    shop.function(
        "sleepy",
        "own",
        json!({ "deployment": literal("a") }),
        executor("newdeploy", [0, 1], json!({ "idletimeout": 1 })),
    );
    wait_until("no replica", || {
        shop.kubectl("get deployments -o jsonpath={..spec.replicas}") == "0"
            && shop.names("pods -l functionName=sleepy").is_empty()
    });

    shop.kubectl("delete secret swapped");
    let create = |name: &str| {
        let metadata = json!({ "name": name, "annotations": { "kubernetes.io/service-account.name": "default" } });
        let token = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token" });
        shop.ask("hello").is(200);
        cluster.try_kubectl(&format!("create -n {} -f -", shop.name), &token.to_string())
    };
    for name in ["later", "swapped", "asleep"] {
        assert_has(&create(name).unwrap_err(), "a function is given the Secret of this name");
    }
    create("theirs").unwrap();
    shop.secret("later", json!({ "token": "harmless" }));
}
