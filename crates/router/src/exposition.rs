//! The router's metrics under Fission's names, as OpenMetrics text. They are written here because the library that
//! writes the other metrics has no summaries.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use std::sync::Arc;

use http::{Method, StatusCode};
use meitner_resources::Object;
use meitner_telemetry::{METRICS, share_series};

use crate::{Table, Target};

/// Quantiles are of this many of the latest calls.
const SAMPLES: usize = 128;
/// At most, for a route, method and status: three counters, and two summaries of five.
const SERIES_PER_COUNT: usize = 13;
const SERIES_OF_STARTS: usize = 2;

#[derive(Default)]
pub(crate) struct Summary {
    count: u64,
    sum: f64,
    latest: Vec<f32>,
}

impl Summary {
    pub fn add(&mut self, seconds: f32) {
        match self.latest.get_mut(self.count as usize % SAMPLES) {
            Some(oldest) => *oldest = seconds,
            None => self.latest.push(seconds),
        }
        self.count += 1;
        self.sum += f64::from(seconds);
    }

    fn merge(&mut self, other: &Self) {
        self.latest.extend(&other.latest);
        self.count += other.count;
        self.sum += other.sum;
    }
}

/// By labels.
type Family<T> = BTreeMap<String, T>;

/// Displays as the metrics of that moment.
#[derive(Clone)]
pub struct Metrics {
    pub(crate) table: Arc<Table>,
    pub(crate) max_series: usize,
}

/// A function whose series fit the limit. It may get more while they are written, so their numbers are fixed here.
struct Reported {
    target: Arc<Target>,
    call_series: usize,
    in_flight_series: usize,
}

impl Metrics {
    fn reported(&self) -> Vec<Reported> {
        let mut targets = self.table.targets();
        targets.sort_by(|one, other| one.function.name().cmp(other.function.name()));
        let mut called = Vec::new();
        for target in targets {
            let tally = target.counts.0.lock();
            let call_series = tally.calls.len();
            let in_flight_series = tally.in_flight.len();
            drop(tally);
            if in_flight_series > 0 {
                let namespace = target.function.namespace().to_owned();
                let series = call_series * SERIES_PER_COUNT + in_flight_series + SERIES_OF_STARTS;
                called.push((namespace, series, Reported { target, call_series, in_flight_series }));
            }
        }
        let (reported, left_out) = share_series(self.max_series, called);
        METRICS.series_left_out.of("functions").set(left_out as i64);
        reported
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut families = Families::default();
        for function in self.reported() {
            families.add(&function);
        }
        families.write(out)
    }
}

#[derive(Default)]
struct Families {
    calls: Family<u64>,
    errors: Family<u64>,
    cold_starts: Family<u64>,
    failed_starts: Family<u64>,
    overhead: Family<Summary>,
    /// This and the rest are by route, and not by function. Calls that came by no route are left out.
    requests: Family<u64>,
    in_flight: Family<u64>,
    durations: Family<Summary>,
}

impl Families {
    fn add(&mut self, Reported { target, call_series, in_flight_series }: &Reported) {
        let namespace = target.function.namespace();
        let name = target.function.name();
        let function_labels = format!(r#"function_namespace="{namespace}",function_name="{name}""#);
        let tally = target.counts.0.lock();
        for (key @ (path, method, status), &count) in tally.calls.iter().take(*call_series) {
            let route_labels = route_labels(path, method);
            let request_labels = format!(r#"{route_labels},code="{}""#, status.as_str());
            let call_labels = format!("{function_labels},{request_labels}");
            let is_request = !path.is_empty() && *status != StatusCode::SWITCHING_PROTOCOLS;
            if is_request {
                *self.requests.entry(request_labels).or_default() += count;
            }
            if let Some(times) = tally.times.get(key) {
                self.overhead.entry(call_labels.clone()).or_default().merge(times);
                if is_request {
                    self.durations.entry(route_labels).or_default().merge(times);
                }
            }
            if status.as_u16() >= 400 {
                self.errors.insert(call_labels.clone(), count);
            }
            self.calls.insert(call_labels, count);
        }
        for ((path, method), count) in tally.in_flight.iter().take(*in_flight_series) {
            if !path.is_empty() {
                *self.in_flight.entry(route_labels(path, method)).or_default() += count;
            }
        }
        if tally.cold_starts > 0 {
            self.cold_starts.insert(function_labels.clone(), tally.cold_starts);
        }
        if tally.failed_starts > 0 {
            self.failed_starts.insert(function_labels, tally.failed_starts);
        }
    }

    fn write(self, out: &mut Formatter<'_>) -> fmt::Result {
        for (name, help, family) in [
            ("fission_function_calls", "Calls.", self.calls),
            ("fission_function_errors", "Calls answered 400 or above.", self.errors),
            ("fission_function_cold_starts", "Calls that waited for an instance to load.", self.cold_starts),
            ("fission_function_cold_start_errors", "Calls whose function did not load.", self.failed_starts),
            ("http_requests", "Calls by route.", self.requests),
        ] {
            describe(out, name, "counter", help)?;
            for (labels, count) in family {
                writeln!(out, "{name}_total{{{labels}}} {count}")?;
            }
        }
        let name = "http_requests_in_flight";
        describe(out, name, "gauge", "Calls that wait for the head of their response.")?;
        for (labels, count) in self.in_flight {
            writeln!(out, "{name}{{{labels}}} {count}")?;
        }
        summaries(out, "fission_function_overhead_seconds", self.overhead)?;
        summaries(out, "http_requests_duration_seconds", self.durations)
    }
}

fn route_labels(path: &str, method: &Method) -> String {
    format!(r#"path="{}",method="{method}""#, escape(path))
}

fn describe(out: &mut Formatter<'_>, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

fn summaries(out: &mut Formatter<'_>, name: &str, family: Family<Summary>) -> fmt::Result {
    describe(out, name, "summary", "The time until the head of the response.")?;
    for (labels, Summary { count, sum, mut latest }) in family {
        latest.sort_by(f32::total_cmp);
        for percent in [50, 90, 99] {
            let quantile = percent as f32 / 100.0;
            let value = latest.get(latest.len() * percent / 100).unwrap_or(&f32::NAN);
            writeln!(out, r#"{name}{{{labels},quantile="{quantile}"}} {value}"#)?;
        }
        writeln!(out, "{name}_sum{{{labels}}} {sum}\n{name}_count{{{labels}}} {count}")?;
    }
    Ok(())
}

/// A route is a tenant's text.
fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}
