//! Functions that call each other.

use std::time::SystemTime;

use meitner_harness::cli::Cli;
use meitner_harness::{Deployed, Tenant, at_once, has_language, platform, wait_for, wait_until};
use serde_json::{Value, json};

use super::keys::{RELAY, ask, refused, value_of};

pub const ECHO: &str = "def main(event, context):
    print('echoed')
    return {name: event[name] for name in ['method', 'path', 'raw_query', 'headers']} | {'raw_body': event['raw_body'].decode()}, 201";

fn named(tenant: &Tenant, name: &str, code: &str) -> Deployed {
    tenant.deploy(json!({ "name": name, "code": code }))
}

#[test]
fn a_call_carries_the_request_id_and_the_trace_on_and_is_counted() {
    let tenant = platform().tenant();
    let echo = named(&tenant, "echo", ECHO);
    let python = "from meitner import call
def main(event, context):
    answer = call('echo', json={'id': 7}, method='PUT', path='/a%20b?c=d', headers={'X-Own': 'kept', 'X-Meitner-Caller': 'forged'})
    return answer.json(), answer.status";
    let nodejs = "const { call } = require('meitner');
module.exports = async () => {
  const answer = await call('echo', { json: { id: 7 }, method: 'PUT', path: '/a%20b?c=d', headers: { 'X-Own': 'kept' } });
  return { status: answer.status, body: answer.json() };
};";
    let callers: Vec<_> =
        [("python", python), ("nodejs", nodejs)].into_iter().filter(|it| has_language(it.0)).collect();
    for &(language, code) in &callers {
        let caller = tenant.deploy(json!({ "language": language, "code": code }));
        // At once, so that one instance of Node.js has several calls.
        at_once(4, |index| {
            let trace = format!("{:032x}", index + 1);
            let parent = format!("00-{trace}-00f067aa0ba902b7-01");
            let answer = tenant.send("GET", &format!("/fn{}", caller.route), &[("traceparent", &parent)], b"").is(201);
            let (seen, id) = (answer.json(), answer.header("x-request-id"));
            assert_eq!(
                json!([seen["method"], seen["raw_query"], seen["raw_body"]]),
                json!(["PUT", "c=d", r#"{"id":7}"#])
            );
            let header = |name: &str| seen["headers"][name].as_str().unwrap_or_default();
            let expected = [id, &caller.name, "1", "kept", ""];
            assert_eq!(
                ["x-request-id", "x-meitner-caller", "x-fission-invocation-depth", "x-own", "authorization"]
                    .map(header),
                expected
            );
            assert!(header("traceparent").contains(&trace), "{seen}");
            wait_until("its line", || !echo.log(&format!("?request_id={id}")).is_empty());
        });
    }
    wait_until("the usage", || tenant.get("/usage?function=echo").json()["totals"]["calls"] == 4 * callers.len());
}

#[test]
fn a_large_body_goes_both_ways_and_a_siblings_failure_is_an_answer() {
    let tenant = platform().tenant();
    named(
        &tenant,
        "twice",
        "def main(event, context): return event['raw_body'] * 2, 200, {'X-Meitner-Refusal': 'forged'}",
    );
    named(&tenant, "crash", "import os\ndef main(event, context): os._exit(1)");
    let code = "from meitner import Error, call
def main(event, context):
    try: call('absent')
    except Error as error: refusal = [error.status, error.code]
    return [len(call('twice', body='x' * 3_000_000).text), call('crash').status, refusal]";
    assert_eq!(tenant.python(code).get("").is(200).json(), json!([6_000_000, 502, [404, "not_found"]]));
}

#[test]
fn a_loop_is_stopped_whether_it_calls_or_queues() {
    let tenant = platform().tenant();
    let code = "from meitner import Error, call, state
def main(event, context):
    state.increment(event['path'][1:])
    try: return call('loop', path=event['path'], queue=event['path'] == '/queued').text
    except Error as error:
        state.set('stopped-' + event['path'][1:], error.code)
        return error.code";
    let function = named(&tenant, "loop", code);
    assert_eq!(function.get("/direct").is(200).text(), "loop_detected");
    function.get("/queued").is(200);
    wait_until("the loop to end", || value_of(&tenant, "loop", "stopped-queued") == r#""loop_detected""#);
    assert_eq!(["direct", "queued"].map(|key| value_of(&tenant, "loop", key)), ["17", "17"]);
}

#[test]
fn a_queued_call_waits_for_its_delay_and_only_the_tenant_can_ask_for_one() {
    let tenant = platform().tenant();
    let clock = tenant.deploy(json!({ "name": "clock", "public": true, "code": "import time\ndef main(event, context): return str(time.time())" }));
    let code = "from meitner import call
def main(event, context): return [call('clock', queue=True, delay=delay).id for delay in ['2s', '10m']]";
    let before = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let ids = tenant.python(code).get("").is(200).json();
    let ran_at: f64 = tenant.ended(ids[0].as_str().unwrap())["result"]["body"].as_str().unwrap().parse().unwrap();
    assert!(ran_at >= before + 2.0);
    let waiting = tenant.get(&format!("/invocations/{}", ids[1].as_str().unwrap())).is(200).json();
    assert_eq!(json!([waiting["state"], waiting["attempts"]]), json!(["queued", 0]));

    refused(
        ask(&tenant.python(RELAY), "POST /v1/call/clock", json!({ "X-Meitner-Delay": "31d" }), ""),
        400,
        "bad_request",
    );
    clock.queue(&[("X-Meitner-Delay", "1h")], "").fails(400, "only for the tenant's own");
    assert!(Cli::of(&tenant).ok("invoke clock --delay 1h").contains("invocationId"));
}

#[test]
fn a_schedule_can_ask_for_retries() {
    let tenant = platform().tenant();
    let code = "from meitner import state
def main(event, context): return '', 200 if state.increment(event['headers']['x-fission-timer-tick']) == 3 else 503";
    named(&tenant, "flaky", code);
    let schedule =
        |retries: u32| json!({ "name": "often", "functionName": "flaky", "cron": "* * * * * *", "retries": retries });
    tenant.api("POST", "/timetriggers", schedule(1000)).fails(400, "retries");
    assert_eq!(tenant.api("POST", "/timetriggers", schedule(2)).is(201).json()["retries"], 2);
    let is_made_good = |run: &Value| run["retry"]["state"] == "succeeded";
    let run = wait_for("a tick that is made good", || tenant.runs("often").into_iter().find(is_made_good));
    assert_eq!(json!([run["status"], run["retry"]["attempts"]]), json!([503, 2]));
    tenant.api("DELETE", "/timetriggers/often", Value::Null).is(200);
}

#[test]
fn one_environment_of_a_project_shares_nothing_with_another() {
    let cli = Cli::of(&platform().tenant());
    cli.write(
        "front.py",
        "from meitner import call, state\ndef main(event, context): return [call('back').text, state.increment('n')]",
    );
    cli.write("back.py", "def main(event, context): return event['headers']['x-fission-function-name']");
    let manifest =
        "[functions.back]\npath = 'back.py'\n[functions.front]\npath = 'front.py'\nstate = { keyspace = 'shop' }
[environments.production]\nsuffix = ''\n[environments.staging]\n";
    cli.write("meitner.toml", manifest);
    cli.ok("deploy --environment production");
    cli.ok("deploy --environment staging --only front");
    cli.fails("invoke front-staging", "answered 500");
    cli.ok("deploy --environment staging");
    assert_eq!([cli.ok("invoke front"), cli.ok("invoke front-staging")], [r#"["back",1]"#, r#"["back-staging",1]"#]);
    assert!(cli.run("deploy --environment staging").stderr.contains("'front-staging' is unchanged"));
}
