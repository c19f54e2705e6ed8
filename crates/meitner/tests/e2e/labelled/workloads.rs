//! What the platform keeps for a tenant's objects: Deployments of functions, Ingresses and KEDA connectors.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_harness::cluster::{HOME, Namespace, Undo, shared};
use meitner_harness::objects::{literal, with};
use meitner_harness::operator::operator;
use meitner_harness::{HELLO, send, under_load, wait_for, wait_until};
use serde_json::{Value, json};

pub fn executor(name: &str, scale: [u32; 2], more: Value) -> Value {
    let strategy = json!({ "ExecutorType": name, "MinScale": scale[0], "MaxScale": scale[1], "TargetCPUPercent": 60 });
    with(json!({ "InvokeStrategy": { "StrategyType": "execution", "ExecutionStrategy": strategy } }), more)
}

pub fn python(shop: &Namespace<'_>, runtime: Value) {
    let spec = json!({ "version": 3, "runtime": with(json!({ "image": "meitner/python" }), runtime) });
    shop.put("Environment", "python", json!({ "spec": spec }));
}

/// The one object of this kind that a function has.
fn object_of(shop: &Namespace<'_>, kind: &str, function: &str) -> Value {
    wait_for(kind, || shop.cluster.list(&format!("{kind} -n {} -l functionName={function}", shop.name)).pop())
}

#[test]
#[ignore = "long"]
fn newdeploy_scales_from_and_to_zero_and_rolls_with_no_failed_call() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.image_environment("own", json!({}));
    let sized = json!({ "idletimeout": 2, "resources": { "limits": { "memory": "200Mi" } } });
    shop.function("sleepy", "python", json!({ "deployment": literal(HELLO) }), executor("newdeploy", [0, 3], sized));
    let deploy = |code| {
        shop.function(
            "rolling",
            "own",
            json!({ "deployment": literal(code) }),
            executor("newdeploy", [2, 2], json!({})),
        )
    };
    deploy("one");

    assert_eq!(shop.ask("sleepy").is(200).text(), "hello world");
    let container = &object_of(&shop, "deployments", "sleepy")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["resources"]["limits"]["memory"], "200Mi");
    let scaler = &object_of(&shop, "hpa", "sleepy")["spec"];
    assert_eq!([&scaler["minReplicas"], &scaler["maxReplicas"]], [1, 3]);
    assert_eq!(scaler["metrics"][0]["containerResource"]["target"]["averageValue"], "600m");
    assert_eq!(object_of(&shop, "services", "rolling")["spec"]["ports"][0]["targetPort"], 8888);

    let loaded = || shop.ask("rolling").is(200).json();
    let first = loaded()["pod"].take();
    wait_until("both pods to answer", || loaded()["pod"] != first);
    let old = shop.pods("functionName=rolling,executorType=newdeploy");
    under_load(
        || {
            loaded();
        },
        || {
            deploy("two");
            wait_until("the old pods to end", || {
                shop.names("pods").iter().all(|pod| !old.iter().any(|old| pod.ends_with(old)))
            });
        },
    );
    assert_eq!(loaded()["loaded"]["code"], "two");

    wait_until("no replica", || {
        object_of(&shop, "deployments", "sleepy")["spec"]["replicas"] == 0
            && shop.pods("functionName=sleepy").is_empty()
    });
    assert_eq!(shop.ask("sleepy").is(200).text(), "hello world");
    shop.kubectl("delete function sleepy");
    wait_until("its objects to go", || shop.names("deployments,services,hpa -l functionName=sleepy").is_empty());
    shop.unlabel();
    wait_until("the tenant's to go", || shop.names("deployments,services,hpa,pods").is_empty());
}

#[test]
fn a_container_gets_its_secrets_as_variables_and_overrides_apply_but_give_no_token() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    shop.secret("db", json!({ "PASSWORD": "old" }));
    let container = |secret: &str| {
        let podspec = json!({ "containers": [with(shop.server(8000), json!({ "ports": [{ "containerPort": 8000 }] }))], "imagePullSecrets": [{ "name": "" }] });
        let spec = json!({ "environment": { "name": "", "namespace": "" }, "package": { "packageref": null }, "podspec": podspec });
        executor("container", [1, 1], with(spec, json!({ "secrets": [{ "name": secret, "namespace": "" }] })))
    };
    shop.function("web", "", Value::Null, container("db"));
    let from_secret =
        json!([{ "name": "PASSWORD", "valueFrom": { "secretKeyRef": { "name": "db", "key": "PASSWORD" } } }]);
    let mounted = json!({ "name": "python", "volumeMounts": [{ "name": "extra", "mountPath": "/extra" }] });
    let podspec =
        json!({ "containers": [mounted], "volumes": [{ "name": "extra", "secret": { "secretName": "db" } }] });
    python(&shop, json!({ "container": { "name": "python", "env": from_secret }, "podspec": podspec }));
    let code = "import os\ndef main(event, context): return [os.environ['PASSWORD'], open('/extra/PASSWORD').read()]";
    shop.function("reader", "python", json!({ "deployment": literal(code) }), json!({}));
    assert_eq!(shop.ask("reader").is(200).json(), json!(["old", "old"]));

    assert_eq!(shop.ask("web/count").is(200).json(), 1);
    let seen = shop.ask("web/specialize-not").is(200).json();
    assert_eq!(
        json!([seen["env"]["PASSWORD"], seen["path"], seen["has_token"]]),
        json!(["old", "/specialize-not", false])
    );
    assert_eq!(object_of(&shop, "services", "web")["spec"]["ports"][0]["targetPort"], 8000);
    shop.secret("db", json!({ "PASSWORD": "new" }));
    wait_until("the new secret", || shop.ask("web").is(200).json()["env"]["PASSWORD"] == "new");

    let metadata = json!({ "name": "account", "annotations": { "kubernetes.io/service-account.name": "default" } });
    shop.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token" }));
    shop.function("thief", "", Value::Null, container("account"));
    shop.is_told("thief", "of a kind that functions may not read");
    assert!(shop.names("deployments -l functionName=thief").is_empty());
    python(&shop, json!({ "container": { "name": "python", "envFrom": [{ "secretRef": { "name": "account" } }] } }));
    wait_until("the refusal", || shop.ask("reader").text().contains("of a kind that functions may not read"));
}

#[test]
fn triggers_of_one_name_get_an_ingress_each_which_follows_them() {
    let Some(cluster) = shared() else { return };
    let [shop, other] = [0; 2].map(|_| cluster.tenant());
    let route = |tenant: &Namespace<'_>, config: Value| {
        let spec = json!({ "relativeurl": "/a", "methods": ["GET"], "functionref": { "type": "name", "name": "f" } });
        tenant.put(
            "HTTPTrigger",
            "web",
            json!({ "spec": with(spec, json!({ "createingress": true, "ingressconfig": config })) }),
        );
    };
    let ingress = |tenant: &Namespace<'_>| {
        cluster.list(&format!("ingresses -n {HOME} -l triggerName=web,triggerNamespace={}", tenant.name)).pop()
    };
    route(
        &shop,
        json!({ "host": "*.example.com", "path": "/b", "tls": "certificate", "annotations": { "a": "1", "b": "2" } }),
    );
    route(&other, json!({ "host": "*" }));
    shop.is_told("web", "meitner.io/ingress-secrets");
    assert_eq!(ingress(&shop), None);
    shop.kubectl(&format!("annotate namespace {} meitner.io/ingress-secrets=certificate", shop.name));
    let backend = json!({ "service": { "name": "router", "port": { "number": 80 } } });
    let http = |path| json!({ "paths": [{ "path": path, "pathType": "ImplementationSpecific", "backend": backend }] });
    let tls = json!([{ "hosts": ["*.example.com"], "secretName": "certificate" }]);
    let expected = json!({ "rules": [{ "host": "*.example.com", "http": http("/b") }], "tls": tls });
    assert_eq!(wait_for("an Ingress", || ingress(&shop))["spec"], expected);
    assert_eq!(wait_for("an Ingress", || ingress(&other))["spec"], json!({ "rules": [{ "http": http("/a") }] }));

    route(&shop, json!({ "annotations": { "a": "1" } }));
    wait_until("an annotation to go", || ingress(&shop).unwrap()["metadata"]["annotations"]["b"].is_null());
    route(&shop, json!({ "annotations": { "nginx.ingress.kubernetes.io/server-snippet": "" } }));
    shop.is_told("web", "server-snippet");
    other.unlabel();
    wait_until("both to go", || ingress(&shop).or(ingress(&other)).is_none());
}

#[test]
#[ignore = "long"]
fn an_ingress_gets_no_host_of_anothers_and_no_annotation_that_the_operator_has_not_allowed() {
    let Some(cluster) = shared() else { return };
    let [rival, shop] = [0; 2].map(|_| cluster.tenant());
    let route = |tenant: &Namespace<'_>, config: Value| {
        let path = format!("/{}", tenant.name);
        let function = json!({ "type": "name", "name": "f" });
        let spec = json!({ "relativeurl": path, "methods": ["GET"], "functionref": function, "createingress": true });
        tenant.put("HTTPTrigger", "web", json!({ "spec": with(spec, json!({ "ingressconfig": config })) }));
    };
    let host_of = |tenant: &Namespace<'_>| {
        let ingress = cluster.list(&format!("ingresses -n {HOME} -l triggerNamespace={}", tenant.name)).pop()?;
        ingress["spec"]["rules"][0]["host"].as_str().map(String::from)
    };
    let host = format!("{}.example.com", shop.name);
    let hook = json!({ "nginx.ingress.kubernetes.io/auth-url": "https://id.example.com" });
    route(&rival, json!({ "host": format!("{}.example.com", rival.name), "annotations": hook }));
    rival.is_told("web", "meitner.io/ingress-annotations");
    assert_eq!(host_of(&rival), None);
    let grant = "meitner.io/ingress-annotations=nginx.ingress.kubernetes.io/auth-url";
    rival.kubectl(&format!("annotate namespace {} {grant}", rival.name));
    wait_for("an Ingress", || host_of(&rival));
    shop.kubectl(&format!("annotate namespace {} meitner.io/hosts={host}", shop.name));
    route(&shop, json!({ "host": host }));
    wait_for("an Ingress", || host_of(&shop));

    let rule = cluster.get(&format!("ingress functions -n {HOME}"))["spec"]["rules"][0].take();
    assert_eq!(
        [&rule["host"], &rule["http"]["paths"][0]["backend"]["service"]["name"]],
        ["*.fn.example.test", "router"]
    );
    for (taken, cause) in [("*.fn.example.test", "function domain"), (&host, "another namespace's")] {
        route(&rival, json!({ "host": taken }));
        rival.is_told("web", cause);
    }
    wait_until("its Ingress to go", || host_of(&rival).is_none());
    assert_eq!(host_of(&shop).unwrap(), host);
    shop.kubectl(&format!("annotate namespace {} meitner.io/hosts-", shop.name));
    assert_eq!(wait_for("the host to be free", || host_of(&rival)), host);
}

#[test]
#[ignore = "long"]
fn a_keda_trigger_gets_its_objects_and_a_url_for_its_one_function() {
    let Some(cluster) = shared() else { return };
    let shop = cluster.tenant();
    python(&shop, json!({}));
    shop.function(
        "echo",
        "python",
        json!({ "deployment": literal("def main(event, context): return [event['body'], event['headers']]") }),
        json!({}),
    );
    shop.secret("login", json!({ "password": "sesame" }));
    let trigger = |more: Value| {
        let spec = json!({
            "mqtkind": "keda", "messageQueueType": "kafka", "topic": "in", "functionref": { "type": "name", "name": "echo" },
            "maxReplicaCount": 5,
        });
        shop.put("MessageQueueTrigger", "orders", json!({ "spec": with(spec, more) }));
    };
    trigger(json!({ "secret": "login", "metadata": { "bootstrapServers": "broker:9092", "topic": "other" } }));

    // KEDA's kinds, without KEDA.
    let definitions = [("ScaledObject", "scaledobjects"), ("TriggerAuthentication", "triggerauthentications")].map(|(kind, plural)| {
        let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        let versions = json!([{ "name": "v1alpha1", "served": true, "storage": true, "schema": schema }]);
        let spec = json!({ "group": "keda.sh", "scope": "Namespaced", "names": { "kind": kind, "plural": plural }, "versions": versions });
        json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": format!("{plural}.keda.sh") }, "spec": spec })
    });
    let definitions = json!({ "apiVersion": "v1", "kind": "List", "items": definitions }).to_string();
    let _uninstall = cluster.get("crd scaledobjects.keda.sh").is_null().then(|| {
        shop.is_told("orders", "is keda.sh/v1alpha1 installed");
        cluster.feed("create -f -", &definitions);
        Undo(|| {
            let _ = cluster.try_kubectl("delete -f -", &definitions);
        })
    });
    let scaled = || {
        Some(
            cluster
                .try_kubectl(&format!("get -n {} scaledobjects.keda.sh/orders -o jsonpath={{.spec}}", shop.name), "")
                .ok()?
                .parse::<Value>()
                .unwrap(),
        )
    };
    let scaler = json!({ "type": "kafka", "metadata": { "bootstrapServers": "broker:9092", "topic": "other" }, "authenticationRef": { "name": "orders-auth-trigger" } });
    let expected = json!({ "scaleTargetRef": { "name": "orders", "envSourceContainerName": "orders" }, "maxReplicaCount": 5, "triggers": [scaler] });
    assert_eq!(wait_for("the ScaledObject", scaled), expected);
    let references = &shop.get("triggerauthentications.keda.sh orders-auth-trigger")["spec"]["secretTargetRef"];
    assert_eq!(references, &json!([{ "parameter": "password", "name": "login", "key": "password" }]));

    operator().run(&format!("suspend {}", shop.name));
    wait_until("the connector to go", || shop.names("deployments").is_empty());
    operator().run(&format!("resume {}", shop.name));
    wait_until("the connector to be whole again", || {
        shop.get("deployment orders")["metadata"]["annotations"]["meitner.io/applied"].is_string()
    });

    let deployment = shop.get("deployment orders");
    let [relay, connector] = [0, 1].map(|at| &deployment["spec"]["template"]["spec"]["containers"][at]);
    let env = connector["env"].as_array().unwrap();
    let variable = |name: &str| env.iter().find(|it| it["name"] == name).unwrap();
    assert_eq!([&variable("TOPIC")["value"], &variable("BOOTSTRAP_SERVERS")["value"]], ["other", "broker:9092"]);
    assert_eq!(variable("PASSWORD")["valueFrom"]["secretKeyRef"], json!({ "name": "login", "key": "password" }));
    let [secret, key] = ["name", "key"].map(|it| relay["env"][0]["valueFrom"]["secretKeyRef"][it].as_str().unwrap());
    let endpoint = shop.get(&format!("secret {secret}"));
    let url = String::from_utf8(BASE64_STANDARD.decode(endpoint["data"][key].as_str().unwrap()).unwrap()).unwrap();
    let token = url.rsplit('/').next().unwrap();
    assert!(!deployment.to_string().contains(token) && !deployment.to_string().contains("sesame"));

    // What a connector is given, and so can quote in an error, opens nothing outside its pod.
    assert_eq!(variable("HTTP_ENDPOINT")["value"], "http://127.0.0.1:18000/echo");
    assert!(!connector.to_string().contains(secret));
    let exec = format!("exec -i -n {} deployment/orders -c {} -- bash", shop.name, relay["name"].as_str().unwrap());
    let post = "exec 3<>/dev/tcp/127.0.0.1/18000
printf 'POST /echo HTTP/1.1\\r\\nHost: a\\r\\nConnection: close\\r\\nKEDA-Topic: in\\r\\nContent-Length: 8\\r\\n\\r\\nan order' >&3
cat <&3";
    let relayed = wait_for("the relay", || cluster.try_kubectl(&exec, post).ok().filter(|it| it.contains("200 OK")));
    assert!(relayed.contains("an order") && relayed.contains("keda-topic") && !relayed.contains(token), "{relayed}");
    assert_eq!(shop.pods("meitner.io/cell=connector").len(), 1);

    // As the relay does: from a pod, by the Service's name.
    let code = "import urllib.request as u, urllib.error as e
def main(event, context):
    try: return u.urlopen(u.Request(event['body'], b'an order', {'KEDA-Topic': 'in'})).read()
    except e.HTTPError as error: return '', error.code";
    shop.function("connector", "python", json!({ "deployment": literal(code) }), json!({}));
    wait_until("the route", || shop.request("connector", &[], url.as_bytes()).status == 200);
    let deliver = |url: &str| shop.request("connector", &[], url.as_bytes());
    let answer = deliver(&url).is(200);
    assert_eq!([&answer.json()[0], &answer.json()[1]["keda-topic"]], ["an order", "in"]);
    assert!(!answer.text().contains(token));
    deliver(&url.replace(token, &"0".repeat(token.len()))).is(404);
    send("POST", &format!("{}/{}/orders/{token}", shop.router, shop.name), &[], b"").is(404);

    trigger(json!({ "functionref": { "name": "connector" } }));
    wait_until("the old URL to lapse", || deliver(&url).status == 404);
    wait_until("the ScaledObject to follow", || {
        scaled().unwrap()["triggers"] == json!([{ "type": "kafka", "metadata": {} }])
    });
    assert!(shop.names("triggerauthentications.keda.sh").is_empty());
    shop.kubectl("delete messagequeuetrigger orders");
    wait_until("its objects to go", || shop.names("deployments,secrets") == ["secret/login"]);
}
