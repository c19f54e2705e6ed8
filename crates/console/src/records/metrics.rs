use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use crate::Console;

/// Silent in a process that has no console.
pub struct RecordMetrics(pub Arc<OnceLock<Arc<Console>>>);

impl fmt::Debug for RecordMetrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("RecordMetrics")
    }
}

impl Collector for RecordMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(Console { platform, .. }) = self.0.get().map(Arc::as_ref) else { return Ok(()) };
        let (books, dropped) = (&platform.books, platform.router.records.journal.dropped_lines());
        for (name, help, count) in [
            ("meitner_log_lines", "Log lines that were stored.", books.stored_lines.load(Relaxed)),
            ("meitner_log_lines_dropped", "Log lines that reached the console too fast.", dropped),
            ("meitner_ledger_failures", "Failed attempts to store logs or usage.", books.failures.load(Relaxed)),
        ] {
            let mut counter = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            counter.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
        }
        let help = "Rows of usage that wait since the webhook failed.";
        let mut backlog = encoder.encode_descriptor("meitner_usage_webhook_backlog", help, None, MetricType::Gauge)?;
        backlog.encode_gauge(&books.backlog.load(Relaxed).cast_signed())
    }
}
