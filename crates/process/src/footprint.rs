use std::{fmt, fs};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use rustix::process::{Resource, getrlimit};

/// The process's CPU time, memory, descriptors and tasks, as metrics.
#[derive(Debug)]
pub struct Footprint;

impl Collector for Footprint {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let open_files = fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
        let max_files = getrlimit(Resource::Nofile).current.unwrap_or(0) as usize;
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        for (name, help, value) in [
            ("process_resident_memory_bytes", "Resident memory.", resident_bytes().unwrap_or(0)),
            ("process_open_fds", "Open descriptors.", open_files),
            ("process_max_fds", "The limit of those.", max_files),
            ("meitner_tasks", "Tasks that have not ended.", tasks),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&(value as i64))?;
        }
        let mut cpu = encoder.encode_descriptor("process_cpu_seconds", "CPU time.", None, MetricType::Counter)?;
        cpu.encode_counter::<NoLabelSet, _, f64>(&cpu_seconds().unwrap_or_default(), None)
    }
}

fn resident_bytes() -> Option<usize> {
    let statm = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: usize = statm.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The program's name is in brackets, and may hold spaces.
    let (_, after_name) = stat.rsplit_once(") ")?;
    let mut fields = after_name.split(' ').skip(11);
    let user_ticks: f64 = fields.next()?.parse().ok()?;
    let system_ticks: f64 = fields.next()?.parse().ok()?;
    Some((user_ticks + system_ticks) / rustix::param::clock_ticks_per_second() as f64)
}
