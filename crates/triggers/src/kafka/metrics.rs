//! Fission's `fission_mqt_*` metrics. A trigger's series go when the trigger does.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Weak};

use meitner_resources::{MessageQueueTrigger, Object};
use meitner_telemetry::{METRICS, share_series};
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

/// Of all triggers together.
const MAX_SERIES: usize = 10_000;

/// By namespace and name.
type ByTrigger = BTreeMap<(String, String), Weak<Gauges>>;

#[derive(Clone, Debug, Default)]
pub struct Metrics(Arc<Mutex<ByTrigger>>);

#[derive(Debug, Default)]
pub(super) struct Gauges {
    topic: String,
    is_subscribed: AtomicBool,
    processed: AtomicU64,
    running: AtomicI64,
    /// By partition.
    pub lags: Mutex<BTreeMap<i32, i64>>,
}

/// Counts a record as being handled until it is dropped.
pub(super) struct Running<'a>(&'a Gauges);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}

impl Gauges {
    pub fn subscribe(&self) {
        self.is_subscribed.store(true, Relaxed);
    }

    /// Says whether it had been subscribed.
    pub fn unsubscribe(&self) -> bool {
        self.is_subscribed.swap(false, Relaxed)
    }

    fn status(&self) -> i64 {
        self.is_subscribed.load(Relaxed).into()
    }

    pub fn run(&self) -> Running<'_> {
        self.running.fetch_add(1, Relaxed);
        Running(self)
    }

    pub fn count_processed(&self) {
        self.processed.fetch_add(1, Relaxed);
    }
}

impl Metrics {
    pub(super) fn add(&self, trigger: &MessageQueueTrigger) -> Arc<Gauges> {
        let gauges = Arc::new(Gauges { topic: trigger.spec.topic.clone(), ..Gauges::default() });
        let mut all = self.0.lock();
        all.retain(|_, gauges| gauges.strong_count() > 0);
        all.insert((trigger.namespace().into(), trigger.name().into()), Arc::downgrade(&gauges));
        gauges
    }
}

/// What is exported of one trigger.
struct Series<'a> {
    labels: [(&'static str, &'a str); 2],
    gauges: Arc<Gauges>,
    lags: BTreeMap<i32, i64>,
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let triggers = self.0.lock();
        let mut subscribed = 0;
        let mut running = 0;
        let mut all = Vec::new();
        for ((namespace, name), gauges) in triggers.iter() {
            let Some(gauges) = gauges.upgrade() else { continue };
            subscribed += gauges.status();
            running += gauges.running.load(Relaxed);
            let labels = [("trigger_name", name.as_str()), ("trigger_namespace", namespace.as_str())];
            let lags = gauges.lags.lock().clone();
            let series_count = 2 + lags.len();
            all.push((namespace.as_str().into(), series_count, Series { labels, gauges, lags }));
        }
        for (name, help, total) in [
            ("fission_mqt_subscriptions", "Triggers that are subscribed.", subscribed),
            ("fission_mqt_inprocess", "Records being handled.", running),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&total)?;
        }

        let (exported, left_out) = share_series(MAX_SERIES, all);
        METRICS.series_left_out.of("queues").set(left_out as i64);
        encode_each(&exported, encoder)
    }
}

fn encode_each(triggers: &[Series], mut encoder: DescriptorEncoder) -> fmt::Result {
    let mut family = encoder.encode_descriptor("fission_mqt_status", "1 while subscribed.", None, MetricType::Gauge)?;
    for Series { labels, gauges, .. } in triggers {
        family.encode_family(labels)?.encode_gauge(&gauges.status())?;
    }

    let name = "fission_mqt_messages_processed";
    let mut family = encoder.encode_descriptor(name, "Records handled.", None, MetricType::Counter)?;
    for Series { labels, gauges, .. } in triggers {
        let count = gauges.processed.load(Relaxed);
        family.encode_family(labels)?.encode_counter::<[(&str, &str); 0], _, u64>(&count, None)?;
    }

    let name = "fission_mqt_message_lag";
    let mut family = encoder.encode_descriptor(name, "Records not handled yet.", None, MetricType::Gauge)?;
    for Series { labels: [name, namespace], gauges, lags } in triggers {
        for (partition, lag) in lags {
            let labels = [*name, *namespace, ("topic", &gauges.topic), ("partition", &partition.to_string())];
            family.encode_family(&labels)?.encode_gauge(lag)?;
        }
    }
    Ok(())
}
