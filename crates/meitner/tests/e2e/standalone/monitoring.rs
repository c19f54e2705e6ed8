//! The metrics, and the chart's dashboard and alerts, in a real Prometheus.

use std::collections::BTreeSet;

use meitner_harness::archive::zip;
use meitner_harness::cluster::CHART;
use meitner_harness::prometheus::Prometheus;
use meitner_harness::{Launch, assert_has, can_run, has_program, run, wait_until};
use serde_json::{Value, json};

const ALERT_CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/cases/alerts.yaml");
const STATUS: &str = "def main(event, context): return '', int(event['query'].get('status', 200))";

fn chart_file(name: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(format!("{CHART}/files/{name}")).unwrap()).unwrap()
}

fn each<'a>(objects: &'a Value, list: &'a str, field: &'a str) -> impl Iterator<Item = &'a str> {
    let items = objects.as_array().unwrap().iter().filter_map(move |object| object[list].as_array()).flatten();
    items.map(move |item| item[field].as_str().unwrap())
}

#[test]
fn prometheus_reads_the_metrics_and_has_data_for_the_dashboard_and_the_alerts() {
    if !can_run(has_program("prometheus"), "Prometheus") {
        return;
    }
    let server = Launch::demo().start();
    let prometheus = Prometheus::scraping(&server.platform.admin);
    let tenant = server.platform.tenant();
    let function = tenant.python(STATUS);
    function.get("").is(200);
    function.get("?status=418").is(418);
    tenant.python("import os\ndef main(event, context): os._exit(1)").get("").is(502);
    let failing = zip(&[("build.sh", "#!/bin/sh\nexit 1")]);
    tenant.deploy_archive(&[("buildcmd", "./build.sh")], &failing).becomes("failed");
    for name in ["absent", "missing"] {
        tenant.get(&format!("/functions/{name}")).is(404);
    }
    tenant.send("GET", "/no/such/path", &[], b"").is(404);
    let ticking =
        json!({ "name": "often", "functionName": function.name, "cron": "@every 1s", "subpath": "/?status=302" });
    tenant.api("POST", "/timetriggers", ticking).is(201);

    // By then there are two scrapes of everything, which a rate needs.
    wait_until("two scrapes with a tick", || {
        let target = prometheus.api("targets")["activeTargets"][0].clone();
        assert_ne!(target["health"], "down", "{target}");
        !prometheus.query(r#"rate(fission_function_calls_total{code="302"}[1m])"#).is_empty()
            && !prometheus.query(r#"meitner_schedule_ticks_total{outcome="succeeded"} > 0"#).is_empty()
    });
    for (query, value) in [
        (r#"meitner_calls_total{code="2xx"}"#, 1),
        (r#"meitner_calls_total{code="4xx"}"#, 1),
        (r#"meitner_call_failures_total{kind="crash"}"#, 1),
        ("sum(meitner_call_failures_total)", 1),
        ("meitner_call_duration_seconds_count >= bool 4", 1),
        ("meitner_cold_start_duration_seconds_count - on () sum(fission_function_cold_starts_total)", 0),
        (r#"meitner_cells{state="up"} >= bool 1"#, 1),
        ("meitner_cell_start_duration_seconds_count >= bool 2", 1),
        ("meitner_cell_failures_total", 0),
        (r#"meitner_builds_total{outcome="failed"}"#, 1),
        ("meitner_builds_running + meitner_builds_waiting", 0),
        (r#"meitner_api_requests_total{route="/console/api/functions/{name}",method="GET",code="404"}"#, 2),
        (r#"meitner_api_requests_total{route="OTHER"}"#, 1),
        ("process_cpu_seconds_total > bool 0", 1),
    ] {
        assert_eq!(prometheus.query(query), [f64::from(value)], "{query}");
    }
    let own = prometheus.query(r#"count({__name__=~"(meitner|process)_.*", __name__!~"meitner_api_.*"})"#);
    assert!(own[0] <= 200.0, "docs/monitoring.md promises fewer series than {own:?}");

    let dashboard = chart_file("dashboard.json");
    let alerts = chart_file("alerts.yaml");
    for query in each(&dashboard["panels"], "targets", "expr") {
        assert!(!prometheus.query(&query.replace("$__rate_interval", "1m")).is_empty(), "no data for {query}");
    }
    let names = prometheus.api("label/__name__/values");
    for query in each(&alerts["groups"], "rules", "expr").chain(each(&dashboard["panels"], "targets", "expr")) {
        let words = query.split(|character: char| !character.is_alphanumeric() && character != '_');
        for name in words.filter(|word| ["meitner_", "fission_", "process_"].iter().any(|it| word.starts_with(it))) {
            assert!(names.as_array().unwrap().contains(&json!(name)), "there is no metric {name}");
        }
    }
    wait_until("every alert to be quiet", || {
        let rules = prometheus.api("rules")["groups"][0]["rules"].take();
        rules.as_array().unwrap().iter().all(|rule| rule["health"] == "ok" && rule["state"] == "inactive")
    });
}

#[test]
fn each_alert_fires_on_its_trouble_and_on_no_other() {
    if !can_run(has_program("promtool"), "promtool") {
        return;
    }
    run("promtool", &["check", "rules", "--lint-fatal", &format!("{CHART}/files/alerts.yaml")]);
    run("promtool", &["test", "rules", ALERT_CASES]);
    let cases = std::fs::read_to_string(ALERT_CASES).unwrap();
    for alert in each(&chart_file("alerts.yaml")["groups"], "rules", "alert") {
        assert_has(&cases, &format!("alertname=\"{alert}\""));
    }
}

#[test]
fn a_tenant_with_many_series_loses_them_and_a_modest_one_keeps_its_own() {
    let server = Launch::demo().env("MEITNER_MAX_FUNCTION_SERIES", "100").start();
    let [greedy, modest] = [0; 2].map(|_| server.platform.tenant().python(STATUS));
    for status in 400..420 {
        greedy.get(&format!("?status={status}")).is(status);
    }
    modest.get("").is(200);
    let metrics = server.platform.admin("/metrics").is(200).text();
    let series: BTreeSet<_> =
        metrics.lines().filter(|it| it.starts_with("fission_f") || it.starts_with("http_")).collect();
    assert!(series.len() <= 100 && metrics.contains(&modest.name) && !metrics.contains(&greedy.name), "{metrics}");
    assert_has(&metrics, "meitner_calls_total{code=\"4xx\"} 20\n");
    assert_has(&metrics, "meitner_series_left_out{of=\"functions\"} 263\n");
}
