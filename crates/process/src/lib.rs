//! A server as a process: its threads, its share of open files, its footprint, where its log and spans go, and when it
//! stops. Other crates only record, through `tracing` and `meitner_telemetry`, and so do not wait for exporters to build.
//!
//! It knows nothing of tenants, HTTP or the mode that the platform runs in.

mod descriptors;
mod footprint;
pub mod logs;
mod shutdown;
pub mod traces;

pub use descriptors::{Descriptors, allow_many_files};
pub use footprint::Footprint;
use rustix::thread::sched_getaffinity;
pub use shutdown::Shutdown;
use tokio::runtime::{Builder, Runtime};

/// Its threads take half of the machine's CPUs. Functions need the rest, and threads that compete with them spend their
/// time waking each other.
pub fn runtime() -> std::io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none()
        && let Ok(machine_cpus) = sched_getaffinity(None)
        && let Ok(cpu_quota) = std::thread::available_parallelism()
    {
        let half = (machine_cpus.count() as usize).div_ceil(2);
        builder.worker_threads(half.clamp(1, cpu_quota.get()));
    }
    builder.enable_all().build()
}
