//! Fission's storage metrics.

use std::fmt;
use std::sync::{Arc, OnceLock};

use meitner_archives::Entry;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::Console;

/// How many archives and bytes the last pruning kept, with the storage API's uploads since.
#[derive(Default)]
pub struct Totals(Mutex<[u64; 2]>);

impl Totals {
    pub fn recount(&self, entries: &[Entry]) {
        *self.0.lock() = [entries.len() as u64, entries.iter().map(|entry| entry.bytes).sum()];
    }

    pub fn add(&self, size: u64) {
        let [count, bytes] = &mut *self.0.lock();
        (*count, *bytes) = (*count + 1, *bytes + size);
    }
}

/// Silent in a process that has no console.
pub struct StorageMetrics(pub Arc<OnceLock<Arc<Console>>>);

impl fmt::Debug for StorageMetrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("StorageMetrics")
    }
}

impl Collector for StorageMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(totals) = self.0.get().map(|console| *console.platform.archives.totals.0.lock()) else {
            return Ok(());
        };
        let gauges = [("fission_archives", "Stored archives."), ("fission_archive_memory_bytes", "Their size.")];
        gauges.into_iter().zip(totals).try_for_each(|((name, help), total)| {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&total.cast_signed())
        })
    }
}
