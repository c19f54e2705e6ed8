//! Where the process spends its CPU time, sampled by a timer's signal for as long as someone asks.

use std::time::Duration;

use pprof::ProfilerGuardBuilder;

use crate::format::ProfileWriter;

/// Not a round number, which would keep step with the process's own timers.
const SAMPLES_PER_SECOND: i32 = 99;

#[derive(Debug, thiserror::Error)]
pub enum CpuError {
    #[error("another CPU profile is being taken")]
    Busy,
    #[error("cannot take a CPU profile: {0}")]
    Failed(String),
}

impl From<pprof::Error> for CpuError {
    fn from(error: pprof::Error) -> Self {
        if matches!(error, pprof::Error::Running) { Self::Busy } else { Self::Failed(error.to_string()) }
    }
}

/// Dropping the future stops the sampling.
pub async fn cpu_profile(time: Duration) -> Result<Vec<u8>, CpuError> {
    let guard = on_a_thread(|| Ok(ProfilerGuardBuilder::default().frequency(SAMPLES_PER_SECOND).build()?)).await?;
    tokio::time::sleep(time).await;
    on_a_thread(move || {
        let report = guard.report().build()?;
        drop(guard);
        let mut profile = ProfileWriter::new([("samples", "count"), ("cpu", "nanoseconds")], time);
        for (stack, count) in report.data {
            let count = count as i64;
            let functions = stack.frames.iter().flatten().map(pprof::Symbol::name);
            profile.add(functions, [count, count * 1_000_000_000 / i64::from(SAMPLES_PER_SECOND)]);
        }
        Ok(profile.finish())
    })
    .await
}

/// Both ends read the program's file.
async fn on_a_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, CpuError> + Send + 'static,
) -> Result<T, CpuError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| CpuError::Failed(error.to_string()))?
}
