use meitner_harness::cluster::{HOME, alone};
use meitner_harness::{assert_has, wait_for, wait_until};
use serde_json::{Value, json};

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": "fission.io/v1", "kind": kind, "metadata": { "name": name }, "spec": spec })
}

/// One of each kind, with what is said about it.
fn wrong_objects() -> [(Value, &'static str); 9] {
    let function = json!({ "type": "name", "name": "hello" });
    let elsewhere = json!({ "name": "a", "namespace": "elsewhere" });
    let unparsable = json!({ "image": "meitner/python", "podspec": { "containers": 7 } });
    let foreign =
        json!({ "environment": elsewhere, "package": { "packageref": { "name": "a" } }, "InvokeStrategy": {} });
    [
        (object("Environment", "wrong", json!({ "version": 4, "runtime": { "image": "meitner/python" } })), "version"),
        (
            object("Environment", "unparsable", json!({ "version": 3, "runtime": unparsable })),
            "spec.runtime.podspec.containers",
        ),
        (object("Package", "wrong", json!({ "environment": elsewhere })), "own namespace"),
        (object("Function", "wrong", foreign), "own namespace"),
        (
            object("HTTPTrigger", "wrong", json!({ "relativeurl": "/a", "methods": ["get"], "functionref": function })),
            "method",
        ),
        (object("TimeTrigger", "wrong", json!({ "cron": "never", "functionref": function })), "cron"),
        (
            object(
                "KubernetesWatchTrigger",
                "wrong",
                json!({ "namespace": "elsewhere", "type": "pod", "functionref": function }),
            ),
            "own namespace",
        ),
        (
            object(
                "MessageQueueTrigger",
                "wrong",
                json!({ "topic": "", "messageQueueType": "kafka", "functionref": function }),
            ),
            "topic",
        ),
        (object("CanaryConfig", "wrong", json!({ "trigger": "", "newfunction": "a", "oldfunction": "b" })), "trigger"),
    ]
}

#[test]
fn wrong_objects_are_refused_and_those_that_slip_in_get_one_event_and_harm_only_themselves() {
    let Some((cluster, _turn)) = alone() else { return };
    let shop = cluster.namespace();
    let write = |verb: &str, object: &Value| {
        cluster.try_kubectl(&format!("{verb} -n {} -o json -f -", shop.name), &object.to_string())
    };
    let is_guarded = || write("create --dry-run=server", &wrong_objects()[0].0).is_err();

    // The certificate comes back by itself.
    let distrust = json!([{ "op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "" }]);
    cluster.kubectl(&format!("patch validatingwebhookconfiguration meitner --type json -p {distrust}"));
    wait_until("the webhook", || {
        !cluster.get("validatingwebhookconfiguration meitner")["webhooks"][0]["clientConfig"]["caBundle"].is_null()
    });
    wait_until("the webhook", is_guarded);
    for (object, cause) in wrong_objects() {
        let kind = object["kind"].as_str().unwrap().replace("KubernetesWatchTrigger", "Watch");
        let refusal = write("create", &object).unwrap_err();
        assert_has(refusal.split_once(&format!("Invalid fission {kind} object:\n* ")).expect(&refusal).1, cause);
    }
    shop.deploy();
    let mut environment = shop.get("environments")["items"][0].take();
    environment["spec"]["version"] = 4.into();
    assert_has(&write("replace", &environment).unwrap_err(), "Invalid fission Environment");

    shop.unguard();
    for (object, _) in wrong_objects().iter() {
        write("create", object).unwrap();
    }
    shop.label();
    shop.answers(200);
    let events = |count| {
        let list = || cluster.list(&format!("events -n {} --field-selector reason=Invalid", shop.name));
        wait_for("the Events", || Some(list()).filter(|events| events.len() >= count))
    };
    events(wrong_objects().len());

    // What is wrong already can be labelled, which raises no new Event, and corrected.
    shop.kubectl(&format!("label namespace {} unguarded-", shop.name));
    wait_until("the webhook", || {
        write("create --dry-run=server", &object("TimeTrigger", "new", wrong_objects()[5].0["spec"].take())).is_err()
    });
    shop.kubectl("label environment wrong team=a");
    shop.kubectl(r#"patch timetrigger wrong --type merge -p {"spec":{"cron":"@yearly"}}"#);
    shop.unguard();
    let mut last = wrong_objects()[0].0.take();
    last["metadata"]["name"] = "last".into();
    write("create", &last).unwrap();
    let events = events(wrong_objects().len() + 1);
    for (object, cause) in wrong_objects().into_iter().chain([(last, "version")]) {
        let is_about = |event: &&Value| {
            let about = &event["involvedObject"];
            (&about["kind"], &about["name"]) == (&object["kind"], &object["metadata"]["name"])
        };
        let [event] = events.iter().filter(is_about).collect::<Vec<_>>()[..] else { panic!("{object}: {events:?}") };
        assert_has(event["message"].as_str().unwrap(), cause);
    }

    if cluster.kubectl("api-resources -o name").contains("validatingadmissionpolicies") {
        for (path, value) in [("rules/0/apiGroups/0", "*"), ("clientConfig/service/name", "other")] {
            let patch = json!([{ "op": "replace", "path": format!("/webhooks/0/{path}"), "value": value }]);
            let command = format!(
                "patch mutatingwebhookconfiguration meitner --dry-run=server --type json -p {patch} \
                 --as system:serviceaccount:{HOME}:meitner-controller"
            );
            assert_has(&cluster.try_kubectl(&command, "").unwrap_err(), "but its certificate");
        }
    }
}
