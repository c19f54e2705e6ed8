//! Calls that find no instance.

use std::thread::sleep;
use std::time::Duration;

use meitner_harness::{Deployed, HELLO, Platform, Tenant, at_once, wait_until};
use serde_json::{Value, json};

use crate::measure::{Samples, Target, absolute, against_p, timed};

/// Until a cell has its spare instance again.
const SETTLE: Duration = Duration::from_millis(400);

/// Each says how many calls its instance has had, which shows that a sample was cold.
pub const PYTHON: &str = "calls = []\ndef main(event, context): calls.append(1); return f'call {len(calls)}'";
pub const FLASK: &str = "calls = []\ndef main(): calls.append(1); return f'call {len(calls)}'";
const NODEJS: &str = "let calls = 0; module.exports = async () => ({ status: 200, body: `call ${++calls}` })";
const RUBY: &str = "CALLS = []\ndef handler = \"call #{(CALLS << 1).size}\"";
const PHP: &str = "<?php function handler($context) { static $calls = 0; $context['response']->getBody()->write('call ' . ++$calls); }";
pub const GO: &str = r#"package main
import ("fmt"; "net/http")
var calls int
func Handler(w http.ResponseWriter, r *http.Request) { calls++; fmt.Fprint(w, "call ", calls) }"#;

/// `allowance` is added to each cold start's target, in P.
pub fn measure(platform: &Platform, allowance: f64) {
    for (name, language, code, most) in [
        ("Python", "python", PYTHON, 0.7),
        ("Python with Flask", "python", FLASK, 0.7),
        ("Ruby", "ruby", RUBY, 1.0),
        ("PHP", "php", PHP, 1.0),
        ("Node.js", "nodejs", NODEJS, 2.0),
    ] {
        first_calls(&platform.tenant(), name, &json!({ "language": language, "code": code }), most + allowance);
    }
    after_idling(&platform.tenant().deploy(json!({ "language": "go", "code": GO })), "Go", 1.0 + allowance);
    burst(platform);
    let python = "import time\ndef main(event, context): time.sleep(1); return ''";
    let nodejs = "module.exports = () => new Promise((done) => setTimeout(done, 1000, { status: 200 }))";
    waiting(platform, "Python", &json!({ "code": python }));
    waiting(platform, "Node.js", &json!({ "language": "nodejs", "code": nodejs }));
}

fn cold_call(function: &Deployed) -> f64 {
    let (answer, milliseconds) = timed(|| function.get(""));
    assert_eq!(answer.is(200).text(), "call 1");
    milliseconds
}

/// The first call ever to each function, so it includes fetching the code.
fn first_calls(tenant: &Tenant, name: &str, fields: &Value, most: f64) {
    // It keeps the cell up.
    tenant.deploy(fields.clone()).get("").is(200);
    against_p(&format!("Cold start, {name}, median"), 50, Target::AtMost(most), 25, |samples| {
        let function = tenant.deploy(fields.clone());
        sleep(SETTLE);
        samples.0.push(cold_call(&function));
        function.api("DELETE", "", Value::Null).is(200);
    });
}

/// Code that is built has been loaded on trial before its first call, so only a later one can be cold.
fn after_idling(function: &Deployed, name: &str, most: f64) {
    function.get("").is(200);
    let path = format!("/resources/functions/{}", function.name);
    let mut object = function.tenant.get(&path).json();
    object["spec"]["idletimeout"] = 1.into();
    function.tenant.api("PUT", &path, object).is(200);
    function.get("").is(200);
    against_p(&format!("Cold start, {name}, median"), 50, Target::AtMost(most), 9, |samples| {
        sleep(Duration::from_millis(2500));
        samples.0.push(cold_call(function));
    });
}

fn await_cell(tenant: &Tenant) {
    wait_until("a cell", || tenant.get("/cells").json() != json!([]));
    sleep(SETTLE);
}

fn burst(platform: &Platform) {
    against_p("20 cold Python functions at once, p95", 95, Target::AtMost(15.0), 5, |samples| {
        let tenant = platform.tenant();
        let functions: Vec<_> = (0..20).map(|_| tenant.python(PYTHON)).collect();
        await_cell(&tenant);
        samples.0.extend(at_once(functions.len(), |at| cold_call(&functions[at])));
    });
}

fn waiting(platform: &Platform, name: &str, fields: &Value) {
    let mut samples = Samples::default();
    for _ in 0..3 {
        let function = platform.tenant().deploy(fields.clone());
        await_cell(&function.tenant);
        samples.time(|| at_once(100, |_| function.get("").is(200)));
    }
    let figure = format!("100 calls at once that wait 1 s, from cold, {name}");
    absolute(&figure, samples.percentile(100), "ms", Target::AtMost(2500.0));
}

/// Functions that have run, each in a tenant of its own.
pub fn warm_tenants(platform: &Platform, count: usize) -> Vec<Deployed> {
    let functions: Vec<_> = (0..count).map(|_| platform.tenant().python(HELLO)).collect();
    for function in functions.iter() {
        function.get("").is(200);
    }
    functions
}
