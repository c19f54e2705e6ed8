//! Spans, and the log as JSON.

use std::net::Ipv4Addr;

use meitner_harness::collector::Collector;
use meitner_harness::{Launch, Server, assert_has, mock, wait_for, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";
const ECHO: &str = r#"
import os
def main(event, context):
    if "crash" in event["query"]:
        os._exit(1)
    print("under", context.request_id, event["headers"]["traceparent"], flush=True)
    return {name: event["headers"].get(name) for name in ["traceparent", "tracestate"]}
"#;

#[track_caller]
fn assert_fields(object: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&object[name], value, "{name} in {object}");
    }
}

/// Every whole line before it must be JSON too.
#[track_caller]
fn logged(server: &Server, text: &str) -> Value {
    wait_for(text, || {
        let log = server.log();
        let mut lines = log.rsplit_once('\n')?.0.lines().map(|line| line.parse::<Value>().expect(line));
        lines.find(|line| line["message"].as_str().unwrap().contains(text))
    })
}

#[test]
fn calls_are_spans_between_their_callers_and_their_functions() {
    let collector = Collector::start(Ipv4Addr::LOCALHOST.into());
    let endpoint = format!("http://{}", collector.address);
    let launch = Launch::with(&["--demo", "--log-format", "json", "--otlp-endpoint", &endpoint]);
    let launch = launch.env("OTEL_EXPORTER_OTLP_HEADERS", "key=a").env("OTEL_RESOURCE_ATTRIBUTES", "site=b");
    let server = launch.env("OTEL_BSP_SCHEDULE_DELAY", "50").start();
    let tenant = server.platform.tenant();
    let function = tenant.python(ECHO);
    let under = |parent: &str, method, path: &str| {
        tenant.send(method, path, &[("traceparent", parent), ("tracestate", "vendor=1")], b"")
    };
    let sampled = format!("00-{TRACE}-{CALLER}-01");
    let route = format!("/fn{}", function.route);
    let call_with = |id: &str| collector.span(|it| it["meitner.request_id"] == id && it["name"] == *function.name);
    let as_parent =
        |span: &Value| format!("00-{}-{}-01", span["trace"].as_str().unwrap(), span["id"].as_str().unwrap());

    let answer = under(&sampled, "GET", &route).is(200);
    let span = call_with(answer.header("x-request-id"));
    assert_eq!(answer.json(), json!({ "traceparent": as_parent(&span), "tracestate": "vendor=1" }));
    let expected = json!({
        "trace": TRACE, "parent": CALLER, "kind": "SPAN_KIND_SERVER", "status": "STATUS_CODE_UNSET", "faas.trigger": "http",
        "meitner.namespace": tenant.namespace(), "http.route": function.route, "http.response.status_code": 200,
        "service.name": "meitner-standalone", "site": "b", "header.key": "a",
    });
    assert_fields(&span, expected);

    let unsampled = under(&format!("00-{TRACE}-{CALLER}-00"), "GET", &route).is(200);
    assert!(unsampled.json()["traceparent"].as_str().is_some_and(|it| it.contains(TRACE) && it.ends_with("-00")));
    let malformed = under("00-no-such-parent", "GET", &route).is(200);
    let root = call_with(malformed.header("x-request-id"));
    assert_fields(&root, json!({ "parent": "", "faas.coldstart": false }));
    assert_eq!(malformed.json(), json!({ "traceparent": as_parent(&root), "tracestate": null }));
    assert!(collector.spans().iter().all(|span| span["meitner.request_id"] != unsampled.header("x-request-id")));

    let invoked = under(&sampled, "POST", &format!("/console/api/functions/{}/invoke?crash", function.name)).is(502);
    let request = collector.span(|span| span["name"] == "POST /console/api/functions/{name}/invoke");
    assert_fields(&request, json!({ "trace": TRACE, "parent": CALLER, "http.response.status_code": 502 }));
    let crashed = json!({ "parent": request["id"], "status": "STATUS_CODE_ERROR", "error.type": "crash" });
    assert_fields(&call_with(invoked.header("x-request-id")), crashed);

    let schedule = json!({ "name": "often", "functionName": function.name, "cron": "@every 1s" });
    tenant.api("POST", "/timetriggers", schedule).is(201);
    let tick = collector.span(|span| span["faas.trigger"] == "timer");
    assert_fields(&tick, json!({ "parent": "", "kind": "SPAN_KIND_CONSUMER" }));
    let id = tick["meitner.request_id"].as_str().unwrap();
    let printed = logged(&server, &format!("under {id} {}", as_parent(&tick)));
    assert_fields(&printed, json!({ "level": "INFO", "tenant": tenant.namespace(), "request_id": id }));
    printed["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn the_last_spans_are_sent_at_the_end_and_the_sampler_is_obeyed() {
    let collector = Collector::start(Ipv4Addr::LOCALHOST.into());
    let launch =
        Launch::demo().env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("http://{}/v1/traces", collector.address));
    let launch = launch.env("OTEL_TRACES_SAMPLER", "parentbased_traceidratio").env("OTEL_TRACES_SAMPLER_ARG", "0");
    let mut server = launch.env("OTEL_SERVICE_NAME", "mine").env("OTEL_BSP_SCHEDULE_DELAY", "600000").start();
    let tenant = server.platform.tenant();
    tenant.get("/functions").is(200);
    tenant.send("GET", "/console/api/packages", &[("traceparent", &format!("00-{TRACE}-{CALLER}-01"))], b"").is(200);
    server.signal(Signal::TERM);
    assert!(server.ended().success());
    let [span] = &collector.spans()[..] else { panic!("{:?}", collector.spans()) };
    assert_fields(span, json!({ "name": "GET /console/api/packages", "service.name": "mine" }));
}

#[test]
fn trouble_is_logged_with_its_request_and_bad_settings_are_refused() {
    let broken = mock::serve(Ipv4Addr::LOCALHOST.into(), |_| (500, "text/plain", Vec::new()));
    let launch = Launch::demo().env("MEITNER_LOG_FORMAT", "json").env("OTEL_BSP_SCHEDULE_DELAY", "50");
    let launch = launch.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{broken}"));
    let server = launch.clone().env("MEITNER_AUTH_PROVIDERS", format!("name=own,verify=http://{broken}")).start();

    // The header is `{"alg":"HS256"}`, and the claims are `{"sub":"a"}`.
    let refused = server.platform.signed_in("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln").get("/functions").is(503);
    let id = refused.header("x-request-id");
    assert_fields(&logged(&server, "cannot ask provider own"), json!({ "level": "WARN", "request_id": id }));
    assert_fields(&logged(&server, "cannot serve a request"), json!({ "status": 503, "request_id": id }));
    logged(&server, "spans are lost");
    let metrics = || server.platform.admin("/metrics").text();
    wait_until("the loss to be counted", || !metrics().contains("\nmeitner_span_export_failures_total 0"));
    drop(server);

    for (name, value, cause) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318", "must be a URL"),
        ("OTEL_TRACES_SAMPLER", "sometimes", "always_on"),
        ("OTEL_TRACES_SAMPLER_ARG", "2", "from 0 to 1"),
    ] {
        let said = launch.clone().env("OTEL_TRACES_SAMPLER", "traceidratio").env(name, value).refusal();
        assert_has(said.lines().last().unwrap().parse::<Value>().unwrap()["message"].as_str().unwrap(), cause);
    }
}
