//! Counts live with their function's target, so they go when it does.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use http::{Method, StatusCode};
use meitner_resources::Object;
use meitner_wire::traffic::{Count, Traffic};
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::{Router, Table};

#[derive(Default)]
pub(crate) struct Counts(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    /// By route, method and status.
    calls: HashMap<(Arc<str>, Method, StatusCode), u64>,
    cold_starts: u64,
    /// Tells these counts from all others.
    counter: Option<u64>,
}

impl Counts {
    pub fn add(&self, route: Arc<str>, method: Method, status: StatusCode, cold: bool) {
        let mut tally = self.0.lock();
        *tally.calls.entry((route, method, status)).or_default() += 1;
        tally.cold_starts += u64::from(cold);
    }
}

impl Table {
    /// `None` if it does not serve the function.
    pub fn count(&self, traffic: &Traffic) -> Option<Count> {
        let target = self.target(&traffic.namespace, &traffic.function)?;
        let mut tally = target.counts.0.lock();
        let mut count = Count { counter: *tally.counter.get_or_insert_with(|| fastrand::u64(..)), calls: 0, errors: 0 };
        for ((route, method, status), calls) in &tally.calls {
            let has_method = traffic.methods.is_empty() || traffic.methods.iter().any(|it| it == method.as_str());
            if **route == *traffic.route && has_method {
                count.calls += calls;
                count.errors += if status.as_u16() >= 400 { *calls } else { 0 };
            }
        }
        Some(count)
    }
}

impl Router {
    pub fn export_metrics(&self, to: &mut Registry) {
        to.register_collector(Box::new(Functions(self.table.clone())));
    }
}

struct Functions(Arc<Table>);

impl fmt::Debug for Functions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Functions")
    }
}

impl Collector for Functions {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let targets = self.0.targets();
        for (name, help, lowest_status) in
            [("fission_function_calls", "Calls.", 0), ("fission_function_errors", "Calls answered 400 or above.", 400)]
        {
            let mut counter = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            for target in &targets {
                let tally = target.counts.0.lock();
                for ((route, method, status), count) in
                    tally.calls.iter().filter(|(key, _)| key.2.as_u16() >= lowest_status)
                {
                    let labels = [
                        ("function_namespace", target.function.namespace()),
                        ("function_name", target.function.name()),
                        ("path", &escape(route)),
                        ("method", method.as_str()),
                        ("code", status.as_str()),
                    ];
                    counter.encode_family(&labels)?.encode_counter::<[(&str, &str); 0], _, u64>(count, None)?;
                }
            }
        }
        let help = "Calls that waited for an instance to load.";
        let mut counter = encoder.encode_descriptor("fission_function_cold_starts", help, None, MetricType::Counter)?;
        for target in &targets {
            let (function, count) = (&target.function, target.counts.0.lock().cold_starts);
            if count > 0 {
                let labels = [("function_namespace", function.namespace()), ("function_name", function.name())];
                counter.encode_family(&labels)?.encode_counter::<[(&str, &str); 0], _, u64>(&count, None)?;
            }
        }
        Ok(())
    }
}

/// The encoder writes label values as they are, and a route is a tenant's text.
fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}
