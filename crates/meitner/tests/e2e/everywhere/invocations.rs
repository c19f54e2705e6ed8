use meitner_harness::cli::Cli;
use meitner_harness::invocations::ASYNC;
use meitner_harness::{Deployed, Tenant, assert_has, at_once, platform, send, wait_for, wait_until};
use serde_json::{Value, json};

/// Its body lists the status of each attempt.
const SCRIPTED: &str = "import os
def main(event, context):
    headers = event['headers']
    step = event['body'].split()[int(headers['x-fission-invocation-attempt']) - 1]
    if step == 'crash':
        os._exit(1)
    return ' '.join([headers['x-fission-invocation-id'], event['method'], event['path'], headers.get('x-colour', '')]), int(step)";

fn scripted(tenant: &Tenant) -> Deployed {
    tenant.deploy(json!({ "code": SCRIPTED, "public": true, "invocation": { "retry": { "backoffBase": "10ms" } } }))
}

#[test]
fn a_call_is_accepted_on_each_port_and_only_its_owner_sees_the_result() {
    let tenant = platform().tenant();
    let function = scripted(&tenant);
    let url = format!("{}{}/a?b", platform().router, function.route);
    let headers = [ASYNC, ("X-Colour", "blue")];
    let id =
        wait_for("the route", || Some(send("POST", &url, &headers, b"201")).filter(|it| it.status != 404)).queued();
    let call = tenant.ended(&id);
    assert_eq!(
        (&call["state"], &call["attempts"], &call["result"]["status"]),
        (&json!("succeeded"), &json!(1), &json!(201))
    );
    assert_eq!(call["result"]["body"], format!("{id} POST /a blue"));
    platform().tenant().get(&format!("/invocations/{id}")).fails(404, "no invocation");

    let invoke = format!("/console/api/functions/{}/invoke", function.name);
    let others = [function.queue(&[], "200").queued(), tenant.send("POST", &invoke, &[ASYNC], b"200").queued()];
    assert!(others.iter().all(|id| tenant.ended(id)["state"] == "succeeded"));
    function.api("PATCH", "", json!({ "invocation_mode": "async" })).is(200);
    assert_eq!(tenant.ended(&function.post("text/plain", b"200").queued())["state"], "succeeded");
    let page = tenant.get(&format!("/invocations?limit=1&before={}", others[0])).is(200).json();
    assert_eq!((page.as_array().unwrap().len(), &page[0]["id"]), (1, &json!(id)));

    let longest = format!("200{}", " ".repeat(256 * 1024 - 3));
    assert_eq!(tenant.ended(&function.queue(&[], &longest).queued())["state"], "succeeded");
    function.queue(&[], &(longest + " ")).fails(413, "256");
    tenant.send("POST", &invoke, &[(ASYNC.0, "later")], b"").fails(400, "async or sync");
    function.api("PATCH", "", json!({ "invocation": { "maxAge": "soon" } })).fails(400, "maxAge");
}

#[test]
fn failures_are_retried_and_what_fails_for_good_is_a_dead_letter() {
    let tenant = platform().tenant();
    let function = scripted(&tenant);
    let cases = [
        ("500 crash 200", "succeeded", 3, None),
        ("408 429 204", "succeeded", 3, None),
        ("503 404", "failed", 2, Some("refused")),
        ("500 500 crash 200", "failed", 3, Some("exhausted")),
    ];
    let ids = cases.map(|(script, ..)| function.queue(&[], script).queued());
    for (id, (script, state, attempts, reason)) in ids.iter().zip(cases) {
        let call = tenant.ended(id);
        assert_eq!(
            json!([call["state"], call["attempts"], call["reason"]]),
            json!([state, attempts, reason]),
            "{script}"
        );
    }
    let last = tenant.ended(&ids[3]);
    assert_eq!((&last["request"]["body"], last["result"]["error"].is_string()), (&json!(cases[3].0), true));
    function.api("PATCH", "", json!({ "invocation": { "retry": { "backoffBase": "1h" }, "maxAge": "30m" } })).is(200);
    assert_eq!(tenant.ended(&function.queue(&[], "500 200").queued())["reason"], "expired");
    let dead = || tenant.get("/dead-letters").is(200).json().as_array().unwrap().len();
    assert_eq!(dead(), 3);

    let stranger = platform().tenant();
    stranger.api("POST", "/dead-letters/purge", json!({ "id": ids[2] })).fails(404, "no dead letter");
    assert_eq!(stranger.api("POST", "/dead-letters/redrive", json!({})).is(200).json()["count"], 0);
    tenant.api("POST", "/dead-letters/purge", json!({ "ids": [ids[2]] })).fails(400, "ids");
    tenant.api("POST", "/dead-letters/purge", json!({ "id": ids[0] })).fails(404, "no dead letter");
    tenant.api("POST", "/dead-letters/purge", json!({ "id": ids[2] })).is(200);
    function.update("def main(event, context): return 'x' + '\u{e4}' * 40_000");
    assert_eq!(
        tenant.api("POST", "/dead-letters/redrive", json!({ "function": function.name })).is(200).json()["count"],
        2
    );
    let call = tenant.ended(&ids[3]);
    assert_eq!(json!([call["state"], call["attempts"], call["result"]["truncated"]]), json!(["succeeded", 1, true]));
    assert_eq!((call["result"]["body"].as_str().unwrap().len(), dead()), (64 * 1024 - 1, 0));
}

#[test]
fn a_key_folds_repeats_of_one_function() {
    let tenant = platform().tenant();
    let function = scripted(&tenant);
    let key = [("X-Fission-Dedup-Key", "order 7")];
    let mut ids = at_once(8, |_| function.queue(&key, "200").queued());
    tenant.ended(&ids[0]);
    ids.push(function.queue(&key, "200").queued());
    assert!(ids.iter().all(|id| *id == ids[0]));
    assert_eq!(tenant.get("/invocations").is(200).json().as_array().unwrap().len(), 1);
    assert_ne!(scripted(&tenant).queue(&key, "200").queued(), ids[0]);
    function.queue(&[(key[0].0, &"k".repeat(257))], "200").fails(400, "256 bytes");
}

/// Through either connection.
pub fn commands_queue_and_redrive(cli: &Cli) {
    cli.write("mail.py", SCRIPTED);
    cli.ok("deploy mail.py");
    cli.ok("fn update --name mail --async-retry-max-attempts 1");
    // It returns once the console has seen the change.
    cli.ok("deploy mail.py");
    let queued: Value = serde_json::from_str(&cli.ok("invoke mail --async --data '500 200'")).unwrap();
    let id = queued["invocationId"].as_str().unwrap();
    wait_until("a dead letter", || cli.ok("fn dlq list").contains(id));
    assert_has(&cli.ok(&format!("fn dlq show --id {id}")), "exhausted");
    cli.fails("fn dlq purge", "--all");

    cli.write("mail.py", super::versions::answering("sent"));
    cli.ok("deploy mail.py");
    assert_has(&cli.ok("fn dlq redrive --function mail"), "1 dead letter queued");
    wait_until("its result", || cli.json(&format!("invocation get --id {id}"))["result"]["body"] == "sent");
    assert_has(&cli.ok("invocation list --state succeeded"), id);
    assert_has(&cli.ok("fn dlq purge --all"), "0 dead letters");
}

#[test]
fn commands_through_the_console() {
    commands_queue_and_redrive(&Cli::of(&platform().tenant()));
}
