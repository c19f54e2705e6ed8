//! A tenant's own topics, and the destinations of queued calls.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_harness::cli::Cli;
use meitner_harness::{Tenant, assert_has, platform, wait_for};
use serde_json::{Value, json};

use super::sibling_calls::ECHO;

/// Waits until so many queued calls of a function with the code of [`ECHO`] have ended. Gives what each has seen.
fn seen_by(tenant: &Tenant, function: &str, count: usize) -> Vec<Value> {
    let listed = || tenant.get(&format!("/invocations?function={function}")).is(200).json().as_array().cloned();
    let calls = wait_for("its calls", || listed().filter(|calls| calls.len() >= count));
    assert_eq!(calls.len(), count);
    let seen =
        |call: &Value| tenant.ended(call["id"].as_str().unwrap())["result"]["body"].as_str().unwrap().parse().unwrap();
    calls.iter().rev().map(seen).collect()
}

fn body_in(seen: &Value) -> Value {
    seen["raw_body"].as_str().unwrap().parse().unwrap()
}

#[test]
fn each_trigger_of_a_topic_gets_each_event() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    for name in ["mail", "ship"] {
        tenant.deploy(json!({ "name": name, "code": ECHO }));
        cli.ok(&format!("mqt create --name {name} --function {name} --mqtype statestore --topic orders"));
    }
    let code = "from meitner import publish\ndef main(event, context): return publish('orders', json={'id': 7})";
    let published = tenant.python(code).get("").is(200);
    assert_eq!(published.json()["subscribers"], 2);
    cli.ok("mqt delete --name mail");
    assert_has(&cli.ok(r#"topic publish --topic orders --data '{"id": 8}'"#), "for 1 trigger");
    assert_has(&cli.ok("topic publish --topic other --data 9"), "for 0 triggers");

    let [first] = seen_by(&tenant, "mail", 1).try_into().unwrap();
    assert_eq!(first["headers"]["x-request-id"], published.header("x-request-id"));
    assert_eq!(first["headers"]["x-fission-mqtrigger-topic"], "orders");
    assert_eq!(
        seen_by(&tenant, "ship", 2).iter().map(body_in).collect::<Vec<_>>(),
        [json!({ "id": 7 }), json!({ "id": 8 })]
    );
    let events = cli.json("topic peek --topic orders");
    assert_eq!(json!([events[0]["body"], events[1]["body"], events[2]]), json!([r#"{"id": 8}"#, r#"{"id":7}"#, null]));
    tenant.send("POST", "/console/api/topics/orders", &[], &[0; 256 * 1024 + 1]).is(413);
}

#[test]
fn a_destination_is_told_how_a_queued_call_has_ended() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    for name in ["next", "alarm"] {
        tenant.deploy(json!({ "name": name, "code": ECHO }));
    }
    let work = tenant
        .deploy(json!({ "name": "work", "code": "def main(event, context): return 'done', int(event['raw_body'])" }));
    cli.ok(
        "fn update --name work --async-on-success next --async-on-failure-topic failures --async-retry-max-attempts 1",
    );
    cli.ok("mqt create --function alarm --mqtype statestore --topic failures");

    for (status, destination, condition) in [(200, "next", "Success"), (500, "alarm", "RetriesExhausted")] {
        let id = work.queue(&[], &status.to_string()).queued();
        let envelope = body_in(&seen_by(&tenant, destination, 1)[0]);
        let context = &envelope["requestContext"];
        assert_eq!(
            json!([context["invocationId"], context["condition"], context["attempts"]]),
            json!([id, condition, 1])
        );
        assert_eq!(context["functionRef"], format!("{}/work", tenant.namespace()));
        assert_eq!(envelope["responseContext"]["statusCode"], status);
        let decoded = |field: &str| BASE64_STANDARD.decode(envelope[field].as_str().unwrap()).unwrap();
        assert_eq!([decoded("requestPayload"), decoded("responsePayload")], [status.to_string().as_bytes(), b"done"]);
    }
}

#[test]
fn a_chain_of_destinations_ends() {
    let tenant = platform().tenant();
    let to_itself = json!({ "onSuccess": { "function": { "type": "name", "name": "again" } } });
    let function = tenant.deploy(json!({ "name": "again", "invocation": to_itself }));
    function.queue(&[], "").queued();
    function.logged("destination");
    assert_eq!(tenant.get("/invocations").is(200).json().as_array().unwrap().len(), 4);
}
