//! Waits for archives that are away, as when the console restarts.

use std::io::{self, ErrorKind};
use std::time::Duration;

use meitner_tasks::Backoff;
use tokio::time::Instant;

const LONGEST_OUTAGE: Duration = Duration::from_secs(120);

/// Tries again after an error that may pass, for a limited time.
pub async fn retry_during_outage<T, F>(attempt: impl Fn() -> F) -> io::Result<T>
where
    F: Future<Output = io::Result<T>>,
{
    let started = Instant::now();
    let mut backoff = Backoff::default();
    loop {
        match attempt().await {
            Err(error) if may_pass(&error) && started.elapsed() < LONGEST_OUTAGE => backoff.wait().await,
            outcome => return outcome,
        }
    }
}

fn may_pass(error: &io::Error) -> bool {
    !matches!(error.kind(), ErrorKind::QuotaExceeded | ErrorKind::NotFound)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it succeeds, and when it ends, if each attempt fails for this long.
    async fn after_failing_for(outage: Duration, kind: ErrorKind) -> (bool, Duration) {
        let started = Instant::now();
        let attempt = || async { if started.elapsed() < outage { Err(kind.into()) } else { Ok(()) } };
        (retry_during_outage(attempt).await.is_ok(), started.elapsed())
    }

    #[tokio::test(start_paused = true)]
    async fn a_short_outage_is_waited_out_and_a_long_one_is_not() {
        let (has_succeeded, _) = after_failing_for(LONGEST_OUTAGE / 2, ErrorKind::ConnectionRefused).await;
        assert!(has_succeeded);

        let (has_succeeded, waited) = after_failing_for(LONGEST_OUTAGE * 2, ErrorKind::ConnectionRefused).await;
        assert!(!has_succeeded);
        assert!(waited >= LONGEST_OUTAGE);
    }

    #[tokio::test(start_paused = true)]
    async fn a_missing_archive_and_a_full_quota_fail_at_once() {
        for kind in [ErrorKind::NotFound, ErrorKind::QuotaExceeded] {
            assert_eq!(after_failing_for(LONGEST_OUTAGE / 2, kind).await, (false, Duration::ZERO));
        }
    }
}
