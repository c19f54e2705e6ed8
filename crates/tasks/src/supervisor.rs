use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::Backoff;

const FIRST_RESTART: Duration = Duration::from_millis(100);
const LONGEST_RESTART: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the background task {name:?} panicked, and only a restart can replace it")]
pub struct TaskFailure {
    pub name: &'static str,
}

#[derive(Default)]
pub struct Supervisor {
    first_failure: SetOnce<TaskFailure>,
}

impl Supervisor {
    pub async fn fail_on_panic(&self, name: &'static str, task: impl Future<Output = ()>) {
        if panics(task).await {
            let failure = TaskFailure { name };
            tracing::error!("{failure}");
            // A later failure is most likely an effect of the first.
            let _ = self.first_failure.set(failure);
        }
    }

    pub async fn failure(&self) -> TaskFailure {
        *self.first_failure.wait().await
    }
}

pub async fn restart_on_panic<F: Future<Output = ()>>(name: &'static str, mut start: impl FnMut() -> F) {
    let mut backoff = Backoff::between(FIRST_RESTART, LONGEST_RESTART);
    loop {
        let started = Instant::now();
        if !panics(async { start().await }).await {
            return;
        }
        tracing::error!("the background task {name:?} panicked; it will be started again");
        if started.elapsed() > LONGEST_RESTART {
            backoff.reset();
        }
        backoff.wait().await;
    }
}

/// The panic's message and place have been printed by the time that this returns.
async fn panics(task: impl Future<Output = ()>) -> bool {
    AssertUnwindSafe(task).catch_unwind().await.is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_that_panics_is_started_again_after_longer_and_longer_pauses() {
        let began = Instant::now();
        let mut starts = Vec::new();
        restart_on_panic("test", || {
            starts.push(began.elapsed().as_millis());
            let is_mended = starts.len() == 4;
            async move { assert!(is_mended) }
        })
        .await;
        assert_eq!(starts, [0, 100, 300, 700]);
    }

    #[tokio::test]
    async fn the_first_essential_task_to_panic_is_the_failure() {
        let supervisor = Supervisor::default();
        supervisor.fail_on_panic("returns", async {}).await;
        assert_eq!(supervisor.failure().now_or_never(), None);

        supervisor.fail_on_panic("first", async { panic!("a bug") }).await;
        supervisor.fail_on_panic("second", async { panic!("a bug") }).await;
        assert_eq!(supervisor.failure().await, TaskFailure { name: "first" });
    }
}
