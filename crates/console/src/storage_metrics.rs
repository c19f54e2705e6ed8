//! Fission's storage metrics.

use std::fmt;
use std::sync::{Arc, OnceLock};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::Console;

/// Silent in a process that has no console.
pub struct StorageMetrics(pub Arc<OnceLock<Arc<Console>>>);

impl fmt::Debug for StorageMetrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("StorageMetrics")
    }
}

impl Collector for StorageMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(console) = self.0.get() else { return Ok(()) };
        let totals = console.archives.totals();
        let mut gauge = |name: &str, help: &str, value: u64| {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value.cast_signed())
        };
        gauge("fission_archives", "Stored archives.", totals.archives)?;
        gauge("fission_archive_memory_bytes", "Their size.", totals.bytes)
    }
}
