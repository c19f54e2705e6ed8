use std::fmt::Display;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The pauses between attempts at one thing. Each is twice the last, up to a limit, and they never run out.
#[derive(Debug)]
pub struct Backoff {
    policy: ExponentialBuilder,
    pauses: ExponentialBackoff,
}

impl Default for Backoff {
    /// From 50 ms to 1 s. Each pause is lengthened at random, to at most twice that, so that the tasks which one outage
    /// has stopped do not all come back at once.
    fn default() -> Self {
        Self::between(FIRST_PAUSE, LONGEST_PAUSE).with_jitter()
    }
}

impl Backoff {
    /// For work that needs a pace of its own. No pause is longer than `longest`.
    pub fn between(first: Duration, longest: Duration) -> Self {
        Self::of(doubling(first, longest))
    }

    /// Lengthens each pause at random, to at most twice what it would be.
    pub fn with_jitter(self) -> Self {
        Self::of(self.policy.with_jitter())
    }

    fn of(policy: ExponentialBuilder) -> Self {
        Self { policy, pauses: policy.build() }
    }

    pub fn next_pause(&mut self) -> Duration {
        // backon computes in `f32`, whose error would otherwise show as an extra millisecond of the timer.
        let pause = self.pauses.next().unwrap_or(LONGEST_PAUSE);
        Duration::from_millis((pause.as_secs_f64() * 1000.0).round() as u64)
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }

    /// After a success: the next pause is the first again.
    pub fn reset(&mut self) {
        self.pauses = self.policy.build();
    }
}

fn doubling(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times()
}

/// Tries until it succeeds, with the default [`Backoff`]. Each failure is logged as "cannot `action`: cause".
pub async fn retry<T, E, F>(action: impl Display, mut attempt: impl FnMut() -> F) -> T
where
    E: Display,
    F: Future<Output = Result<T, E>>,
{
    let mut backoff = Backoff::default();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!("cannot {action}: {error}"),
        }
        backoff.wait().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_limit_and_start_again_after_a_reset() {
        let mut backoff = Backoff::between(Duration::from_millis(100), Duration::from_millis(500));
        let pauses: [_; 5] = std::array::from_fn(|_| backoff.next_pause().as_millis());
        assert_eq!(pauses, [100, 200, 400, 500, 500]);

        backoff.reset();
        assert_eq!(backoff.next_pause(), Duration::from_millis(100));
    }

    #[test]
    fn the_default_never_pauses_for_more_than_two_seconds() {
        let mut backoff = Backoff::default();
        assert!((0..1000).all(|_| backoff.next_pause() <= Duration::from_secs(2)));
    }

    #[tokio::test(start_paused = true)]
    async fn retry_returns_the_first_success() {
        let mut outcomes = [Err("away"), Err("away"), Ok(1), Ok(2)].into_iter();
        assert_eq!(retry("test", || std::future::ready(outcomes.next().unwrap())).await, 1);
    }
}
