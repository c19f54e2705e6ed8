use std::time::Duration;

use meitner_tasks::TaskFailure;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Tells a server when to stop: at SIGTERM or SIGINT, or when an essential task has panicked.
pub struct Shutdown {
    terminate: Signal,
    interrupt: Signal,
}

impl Shutdown {
    /// From here on the signals do not end the process by themselves.
    pub fn catch_signals() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    /// Waits for a reason to stop. A server drains in either case, and then ends with what this gave.
    pub async fn requested(&mut self) -> Result<(), TaskFailure> {
        tokio::select! {
            biased;
            failure = meitner_tasks::failure() => Err(failure),
            () = self.next_signal() => Ok(()),
        }
    }

    /// Waits for running requests. A signal ends the wait. Gives the time that is left for other things.
    pub async fn drain(&mut self, drained: impl Future, timeout: Duration) -> Duration {
        let started = tokio::time::Instant::now();
        tracing::info!("stopping when running calls have finished; signal again to stop now");
        tokio::select! {
            _ = drained => return timeout.saturating_sub(started.elapsed()),
            () = self.next_signal() => {}
            () = tokio::time::sleep(timeout) => tracing::warn!("calls were still running after {timeout:?}"),
        }
        Duration::ZERO
    }

    async fn next_signal(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_panic_of_an_essential_task_asks_for_a_stop_and_does_not_cut_the_drain_short() {
        let mut shutdown = Shutdown::catch_signals().unwrap();
        meitner_tasks::spawn_essential("doomed", async { panic!("on purpose") });
        assert_eq!(shutdown.requested().await, Err(TaskFailure { name: "doomed" }));

        let mut has_finished = false;
        let running_call = async {
            tokio::time::sleep(Duration::from_secs(5)).await;
            has_finished = true;
        };
        shutdown.drain(running_call, Duration::from_secs(60)).await;
        assert!(has_finished);
    }
}
