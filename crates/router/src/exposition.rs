//! The router's metrics under Fission's names, as OpenMetrics text. The library for the others has no summaries.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use std::sync::Arc;

use http::StatusCode;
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
        (self.count, self.sum) = (self.count + 1, self.sum + f64::from(seconds));
    }

    fn merge(&mut self, other: &Self) {
        self.latest.extend(&other.latest);
        (self.count, self.sum) = (self.count + other.count, self.sum + other.sum);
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

impl Metrics {
    /// The functions that fit the limit, each with how many of its counts of calls and of calls in flight do. More may
    /// come while they are written.
    fn reported(&self) -> Vec<(Arc<Target>, usize, usize)> {
        let mut targets = self.table.targets();
        targets.sort_by(|one, other| one.function.name().cmp(other.function.name()));
        let called = targets.into_iter().filter_map(|target| {
            let tally = target.counts.0.lock();
            let (calls, in_flight) = (tally.calls.len(), tally.in_flight.len());
            drop(tally);
            let series = calls * SERIES_PER_COUNT + in_flight + SERIES_OF_STARTS;
            (in_flight > 0).then(|| (target.function.namespace().to_owned(), series, (target, calls, in_flight)))
        });
        let (reported, left_out) = share_series(self.max_series, called);
        METRICS.series_left_out.of("functions").set(left_out as i64);
        reported
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let [mut calls, mut errors, mut cold_starts, mut failed_starts, mut requests, mut in_flight] =
            std::array::from_fn(|_| Family::<u64>::new());
        let [mut overhead, mut durations] = std::array::from_fn(|_| Family::<Summary>::new());
        for (target, counts, routes) in self.reported() {
            let (namespace, name) = (target.function.namespace(), target.function.name());
            let function = format!(r#"function_namespace="{namespace}",function_name="{name}""#);
            let tally = target.counts.0.lock();
            for (key @ (path, method, status), &count) in tally.calls.iter().take(counts) {
                let route = format!(r#"path="{}",method="{method}""#, escape(path));
                let request = format!(r#"{route},code="{}""#, status.as_str());
                let (call, times) = (format!("{function},{request}"), tally.times.get(key));
                if !path.is_empty() && *status != StatusCode::SWITCHING_PROTOCOLS {
                    *requests.entry(request).or_default() += count;
                    times.iter().for_each(|times| durations.entry(route.clone()).or_default().merge(times));
                }
                times.iter().for_each(|times| overhead.entry(call.clone()).or_default().merge(times));
                errors.extend((status.as_u16() >= 400).then(|| (call.clone(), count)));
                calls.insert(call, count);
            }
            for ((path, method), count) in tally.in_flight.iter().take(routes).filter(|((path, _), _)| !path.is_empty())
            {
                *in_flight.entry(format!(r#"path="{}",method="{method}""#, escape(path))).or_default() += count;
            }
            cold_starts.extend((tally.cold_starts > 0).then(|| (function.clone(), tally.cold_starts)));
            failed_starts.extend((tally.failed_starts > 0).then_some((function, tally.failed_starts)));
        }
        for (name, help, family) in [
            ("fission_function_calls", "Calls.", calls),
            ("fission_function_errors", "Calls answered 400 or above.", errors),
            ("fission_function_cold_starts", "Calls that waited for an instance to load.", cold_starts),
            ("fission_function_cold_start_errors", "Calls whose function did not load.", failed_starts),
            ("http_requests", "Calls by route.", requests),
        ] {
            describe(out, name, "counter", help)?;
            family.iter().try_for_each(|(labels, count)| writeln!(out, "{name}_total{{{labels}}} {count}"))?;
        }
        let name = "http_requests_in_flight";
        describe(out, name, "gauge", "Calls that wait for the head of their response.")?;
        in_flight.iter().try_for_each(|(labels, count)| writeln!(out, "{name}{{{labels}}} {count}"))?;
        summaries(out, "fission_function_overhead_seconds", overhead)?;
        summaries(out, "http_requests_duration_seconds", durations)
    }
}

fn describe(out: &mut Formatter<'_>, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

fn summaries(out: &mut Formatter<'_>, name: &str, family: Family<Summary>) -> fmt::Result {
    describe(out, name, "summary", "The time until the head of the response.")?;
    for (labels, Summary { count, sum, mut latest }) in family {
        latest.sort_by(f32::total_cmp);
        for percent in [50, 90, 99] {
            let (quantile, value) = (percent as f32 / 100.0, latest.get(latest.len() * percent / 100));
            writeln!(out, r#"{name}{{{labels},quantile="{quantile}"}} {}"#, value.unwrap_or(&f32::NAN))?;
        }
        writeln!(out, "{name}_sum{{{labels}}} {sum}\n{name}_count{{{labels}}} {count}")?;
    }
    Ok(())
}

/// A route is a tenant's text.
fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}
