//! The server as a process: its limits, its threads, its footprint and its signals.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::sched_getaffinity;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The usual soft limit of 1,024 descriptors is a few hundred connections and cells.
pub fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Its threads take half of the machine's CPUs. Functions need the rest, and threads that compete with them spend their
/// time waking each other.
pub fn runtime() -> std::io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none()
        && let (Ok(machine), Ok(quota)) = (sched_getaffinity(None), std::thread::available_parallelism())
    {
        builder.worker_threads((machine.count() as usize).div_ceil(2).clamp(1, quota.get()));
    }
    builder.enable_all().build()
}

/// Creates a file that only its owner can read, whatever the folder and the umask allow.
pub fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// The process's CPU time, memory, descriptors and tasks, as metrics.
#[derive(Debug)]
pub struct Footprint;

impl Collector for Footprint {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let pages =
            std::fs::read_to_string("/proc/self/statm").ok().and_then(|statm| statm.split(' ').nth(1)?.parse().ok());
        let descriptors = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
        for (name, help, value) in [
            ("process_resident_memory_bytes", "Resident memory.", pages.unwrap_or(0) * rustix::param::page_size()),
            ("process_open_fds", "Open descriptors.", descriptors),
            ("process_max_fds", "The limit of those.", getrlimit(Resource::Nofile).current.unwrap_or(0) as usize),
            (
                "meitner_tasks",
                "Tasks that have not ended.",
                tokio::runtime::Handle::current().metrics().num_alive_tasks(),
            ),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&(value as i64))?;
        }
        let mut cpu = encoder.encode_descriptor("process_cpu_seconds", "CPU time.", None, MetricType::Counter)?;
        cpu.encode_counter::<NoLabelSet, _, f64>(&cpu_seconds().unwrap_or_default(), None)
    }
}

fn cpu_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let ticks = user_and_system.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()?;
    Some(ticks / rustix::param::clock_ticks_per_second() as f64)
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// Waits for running requests. Another signal ends the wait.
    pub async fn drain(&mut self, drained: impl Future, timeout: Duration) {
        tracing::info!("stopping when running calls have finished; signal again to stop now");
        tokio::select! {
            _ = drained => {}
            () = self.next() => {}
            () = tokio::time::sleep(timeout) => tracing::warn!("calls were still running after {timeout:?}"),
        }
    }
}
