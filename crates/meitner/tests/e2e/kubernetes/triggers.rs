use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_harness::cluster::alone;
use meitner_harness::operator::operator;
use meitner_harness::{send, wait_for, wait_until};
use serde_json::{Value, json};

/// It keeps what it is posted, and tells that to a GET.
const RECORDER: &str = "import json
def main(event, context):
    with open('/tmp/seen', 'a+') as seen:
        if event['method'] == 'POST': print(json.dumps([event['headers'], event['raw_body'].decode()]), file=seen)
        seen.seek(0)
        return [json.loads(line) for line in seen]";

#[test]
fn a_watch_trigger_gets_the_changes_that_it_selects_in_its_own_namespace() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.namespace();
    let other = cluster.namespace();
    let apply =
        |namespace: &str, object: Value| cluster.feed(&format!("apply -n {namespace} -f -"), &object.to_string());
    let service = |namespace: &str, name: &str, team: &str| {
        let metadata = json!({ "name": name, "labels": { "example.com/team": team } });
        apply(
            namespace,
            json!({ "apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": { "clusterIP": "None" } }),
        );
    };
    let watch = |name: &str, kind: &str, labels: Value, function: &str| {
        let function = json!({ "type": "name", "name": function });
        let spec = json!({ "namespace": shop.name, "type": kind, "labelselector": labels, "functionref": function });
        let metadata = json!({ "name": name });
        apply(
            &shop.name,
            json!({ "apiVersion": "fission.io/v1", "kind": "KubernetesWatchTrigger", "metadata": metadata, "spec": spec }),
        );
    };
    let team = |team: &str| json!({ "example.com/team": team });
    service(&shop.name, "early", "a");
    service(&shop.name, "unselected", "b");
    service(&other.name, "foreign", "a");
    watch("team", "service", team("a"), "hello");
    watch("stuck", "service", team("a"), "absent");
    // The event waits for a function that comes later.
    shop.label();
    shop.has_event("Waiting");
    let code = |line: &str| match line.split_once("literal: ") {
        Some((indent, _)) => format!("{indent}literal: {}", BASE64_STANDARD.encode(RECORDER)),
        None => line.into(),
    };
    cluster.feed(
        &format!("apply -n {} -f -", shop.name),
        &shop.objects().lines().map(code).collect::<Vec<_>>().join("\n"),
    );
    shop.answers(200);

    let url = format!("{}/{}", cluster.platform().router, shop.name);
    let requests =
        || serde_json::from_slice::<Vec<(Value, String)>>(&send("GET", &url, &[], b"").body).unwrap_or_default();
    let events = || {
        requests()
            .iter()
            .map(|(headers, body)| {
                let name = serde_json::from_str::<Value>(body).unwrap()["metadata"]["name"].take();
                let words = [&headers["x-kubernetes-event-type"], &headers["x-kubernetes-object-type"], &name];
                words.map(|word| word.as_str().unwrap().to_owned()).join(" ")
            })
            .collect::<Vec<_>>()
    };
    let until = |last: &str| wait_for(last, || Some(events()).filter(|all| all.iter().any(|it| it.starts_with(last))));
    until("ADDED Service early");
    let (headers, body) = &requests()[0];
    assert!(headers["content-type"] == "application/json" && body.starts_with("{\n    \"metadata\": {\n"), "{body}");
    assert!(body.ends_with("}\n") && body.contains(r#""clusterIP": "None""#), "{body}");
    shop.kubectl("annotate service early note=1");
    shop.kubectl("delete service early");
    until("DELETED Service early");
    watch("team", "service", team("b"), "hello");
    let expected =
        ["ADDED Service early", "MODIFIED Service early", "DELETED Service early", "ADDED Service unselected"];
    assert_eq!(until(expected[3]), expected);

    // What it had seen goes with its cell, so this is delivered anew.
    operator().run(&format!("suspend {}", shop.name));
    wait_until("its cell to go", || shop.names("pods").is_empty());
    operator().run(&format!("resume {}", shop.name));
    assert_eq!(until(expected[3]), [expected[3]]);

    // The other kinds. The function's own cell is a pod.
    let pod = json!({
        "metadata": { "labels": { "app": "idle" } }, "spec": { "containers": [{ "name": "idle", "image": "none" }] },
    });
    let mut once = pod.clone();
    once["spec"]["restartPolicy"] = json!("Never");
    let idle = json!({ "name": "idle" });
    apply(
        &shop.name,
        json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": idle, "spec": { "suspend": true, "template": once } }),
    );
    apply(
        &shop.name,
        json!({ "apiVersion": "v1", "kind": "ReplicationController", "metadata": idle, "spec": { "replicas": 0, "template": pod } }),
    );
    for kind in ["Job", "ReplicationController", "Pod"] {
        watch("team", kind, json!({}), "hello");
        until(&format!("ADDED {kind} "));
    }
    assert!(shop.names("events --field-selector reason=Waiting").len() <= 2, "one for each trigger that waited");
}
