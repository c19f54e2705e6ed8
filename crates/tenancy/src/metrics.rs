use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use crate::{PartName, Phase, Registry};

type CounterByLabel = Family<[(&'static str, &'static str); 1], Counter>;

/// No series names a tenant, so their number does not grow with tenants.
pub(crate) struct Metrics {
    events: CounterByLabel,
    attempts: CounterByLabel,
    errors: CounterByLabel,
    pub time_to_active: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            events: Family::default(),
            attempts: Family::default(),
            errors: Family::default(),
            time_to_active: Histogram::new(exponential_buckets(0.005, 2.0, 15)),
        }
    }
}

impl Metrics {
    pub fn count_event(&self, event: &'static str) {
        self.events.get_or_create(&[("event", event)]).inc();
    }

    pub fn count_attempt(&self, part: PartName, succeeded: bool) {
        let labels = [("part", part.as_str())];
        self.attempts.get_or_create(&labels).inc();
        self.errors.get_or_create(&labels).inc_by((!succeeded).into());
    }
}

impl Registry {
    pub fn export_metrics(self: &Arc<Self>, to: &mut prometheus_client::registry::Registry) {
        let Metrics { events, attempts, errors, time_to_active } = &self.metrics;
        to.register("meitner_tenant_events", "Tenants added and removed", events.clone());
        to.register("meitner_tenant_reconcile_attempts", "Attempts to run a part for a tenant", attempts.clone());
        to.register("meitner_tenant_reconcile_errors", "Attempts that failed", errors.clone());
        to.register("meitner_tenant_time_to_active_seconds", "Time from discovered to active", time_to_active.clone());
        to.register_collector(Box::new(Phases(self.clone())));
    }
}

struct Phases(Arc<Registry>);

impl fmt::Debug for Phases {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Phases")
    }
}

impl Collector for Phases {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let counts = self.0.summary().phases;
        let mut gauge = encoder.encode_descriptor("meitner_tenants", "Tenants by phase.", None, MetricType::Gauge)?;
        for phase in Phase::ALL {
            let count = counts.get(&phase).map_or(0, |&count| count as i64);
            gauge.encode_family(&[("phase", phase.as_str())])?.encode_gauge(&count)?;
        }
        Ok(())
    }
}
