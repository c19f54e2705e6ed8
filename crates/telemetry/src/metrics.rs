//! The platform's own metrics. No label holds a tenant's text, so the number of series is fixed here.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use prometheus_client::encoding::EncodeMetric;
use prometheus_client::metrics::TypedMetric;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

/// Several times what the API's routes and statuses come to.
const MAX_API_SERIES: usize = 1500;
const REQUEST_SECONDS: [f64; 16] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];
const BUILD_SECONDS: [f64; 9] = [1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0];

pub struct Metrics {
    info: Family<[(&'static str, &'static str); 2], Gauge>,
    pub calls: Labelled<Counter>,
    pub call_failures: Labelled<Counter>,
    pub calls_in_flight: Gauge,
    pub call_seconds: Histogram,
    pub cold_start_seconds: Histogram,
    pub leader: Gauge,
    pub cells: Labelled<Gauge>,
    pub cells_asleep: Gauge,
    pub cell_failures: Counter,
    pub cell_evictions: Labelled<Counter>,
    pub cell_start_seconds: Histogram,
    pub builds: Labelled<Counter>,
    pub builds_waiting: Gauge,
    pub builds_running: Gauge,
    pub build_seconds: Histogram,
    pub ticks: Labelled<Counter>,
    pub tick_delay_seconds: Histogram,
    pub invocations: Labelled<Counter>,
    api_requests: Family<[(&'static str, String); 3], Counter>,
    api_series: AtomicUsize,
    api_seconds: Family<[(&'static str, &'static str); 1], Histogram>,
    pub series_left_out: Labelled<Gauge>,
    pub span_export_failures: Counter,
    pub log_lines: Counter,
    pub log_lines_dropped: Counter,
    pub ledger_failures: Counter,
    pub usage_webhook_backlog: Gauge,
    pub tenants_set_aside: Gauge,
}

impl Metrics {
    fn new() -> Self {
        let failures =
            ["load", "crash", "out_of_memory", "timeout", "overloaded", "unavailable", "bad_request", "too_large"];
        Self {
            info: Family::default(),
            calls: Labelled::new("code", &["1xx", "2xx", "3xx", "4xx", "5xx"]),
            call_failures: Labelled::new("kind", &failures),
            calls_in_flight: Gauge::default(),
            call_seconds: Histogram::new(REQUEST_SECONDS),
            cold_start_seconds: Histogram::new(REQUEST_SECONDS),
            leader: Gauge::default(),
            cells: Labelled::new("state", &["starting", "up", "failed", "stopping"]),
            cells_asleep: Gauge::default(),
            cell_failures: Counter::default(),
            cell_evictions: Labelled::new("state", &["asleep", "idle", "busy"]),
            cell_start_seconds: Histogram::new(REQUEST_SECONDS),
            builds: Labelled::new("outcome", &["succeeded", "failed"]),
            builds_waiting: Gauge::default(),
            builds_running: Gauge::default(),
            build_seconds: Histogram::new(BUILD_SECONDS),
            ticks: Labelled::new("outcome", &["succeeded", "failed", "missed"]),
            tick_delay_seconds: Histogram::new(REQUEST_SECONDS),
            invocations: Labelled::new("outcome", &["accepted", "succeeded", "retried", "failed"]),
            api_requests: Family::default(),
            api_series: AtomicUsize::new(0),
            api_seconds: Family::new_with_constructor(|| Histogram::new(REQUEST_SECONDS)),
            series_left_out: Labelled::new("of", &["functions", "queues"]),
            span_export_failures: Counter::default(),
            log_lines: Counter::default(),
            log_lines_dropped: Counter::default(),
            ledger_failures: Counter::default(),
            usage_webhook_backlog: Gauge::default(),
            tenants_set_aside: Gauge::default(),
        }
    }

    pub fn export(&self, registry: &mut Registry) {
        let to = registry.sub_registry_with_prefix("meitner");
        to.register("process", "Always 1, with the role and the version", self.info.clone());
        self.calls.export(to, "calls", "Calls, by the class of their status");
        self.call_failures.export(to, "call_failures", "Calls that their function did not answer");
        to.register("calls_in_flight", "Calls that wait for their response", self.calls_in_flight.clone());
        to.register("call_duration_seconds", "The time until the head of the response", self.call_seconds.clone());
        to.register("cold_start_duration_seconds", "The same, of cold calls alone", self.cold_start_seconds.clone());
        to.register("leader", "1 in the process that leads", self.leader.clone());
        self.cells.export(to, "cells", "Cells, as the leader sees them");
        to.register("cells_asleep", "Idle cells that a standalone server keeps", self.cells_asleep.clone());
        to.register("cell_failures", "Cells that did not start, or died", self.cell_failures.clone());
        self.cell_evictions.export(to, "cell_evictions", "Cells that were stopped to make room");
        to.register("cell_start_duration_seconds", "The time until a cell is up", self.cell_start_seconds.clone());
        self.builds.export(to, "builds", "Builds that have ended");
        to.register("builds_waiting", "Tenants whose next build waits for its turn", self.builds_waiting.clone());
        to.register("builds_running", "Builds that are running", self.builds_running.clone());
        to.register("build_duration_seconds", "The time that a build ran", self.build_seconds.clone());
        self.ticks.export(to, "schedule_ticks", "Ticks of schedules");
        to.register("schedule_delay_seconds", "How late a tick was fired", self.tick_delay_seconds.clone());
        self.invocations.export(to, "invocations", "Asynchronous calls, and how their attempts ended");
        to.register("api_requests", "Requests to the console's APIs", self.api_requests.clone());
        to.register("api_request_duration_seconds", "The time until their response", self.api_seconds.clone());
        self.series_left_out.export(to, "series_left_out", "Series of tenants' objects that are over the limit");
        to.register("span_export_failures", "Batches of spans that were lost", self.span_export_failures.clone());
        to.register("log_lines", "Lines of tenants' logs that were stored", self.log_lines.clone());
        to.register(
            "log_lines_dropped",
            "Lines that left their cells and found no room",
            self.log_lines_dropped.clone(),
        );
        to.register(
            "tenants_set_aside",
            "Tenants with data that no object accounts for",
            self.tenants_set_aside.clone(),
        );
        to.register("ledger_failures", "Failed attempts to store logs or usage", self.ledger_failures.clone());
        to.register(
            "usage_webhook_backlog",
            "Rows that wait since the webhook failed",
            self.usage_webhook_backlog.clone(),
        );
    }

    pub fn name_role(&self, role: &'static str) {
        self.info.get_or_create(&[("role", role), ("version", env!("CARGO_PKG_VERSION"))]).set(1);
    }

    /// `route` is a template, and `method` is from [`method_name`](crate::method_name).
    pub fn count_api_request(&self, route: &str, method: &'static str, status: u16, time: Duration) {
        let labels = [("route", route.into()), ("method", method.into()), ("code", status.to_string())];
        let is_known = self.api_requests.get(&labels).is_some();
        if is_known || self.api_series.fetch_add(1, Ordering::Relaxed) < MAX_API_SERIES {
            self.api_requests.get_or_create(&labels).inc();
        }
        self.api_seconds.get_or_create(&[("method", method)]).observe(time.as_secs_f64());
    }
}

/// A metric with one label. Its series are there from the start, or `rate` would miss the first event of each.
pub struct Labelled<M> {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], M>,
}

impl<M: Clone + Default + EncodeMetric + TypedMetric + std::fmt::Debug + Send + Sync + 'static> Labelled<M> {
    fn new(label: &'static str, values: &[&'static str]) -> Self {
        let labelled = Self { label, family: Family::default() };
        for value in values {
            labelled.of(value);
        }
        labelled
    }

    pub fn of(&self, value: &'static str) -> M {
        self.family.get_or_create_owned(&[(self.label, value)])
    }

    fn export(&self, to: &mut Registry, name: &str, help: &str) {
        to.register(name, help, self.family.clone());
    }
}

/// Keeps a gauge one higher for as long as it lives.
pub struct Held(Gauge);

impl Held {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.dec();
    }
}
