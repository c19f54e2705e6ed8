//! How much of the console one tenant may take.

mod concurrency;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

pub use concurrency::{ConcurrencyLimit, PermitSlot, hold_permit};
use http::request::Parts;
use meitner_api::ErrorCode;
use parking_lot::Mutex;

use crate::{ApiError, Result};

/// So many seconds' worth may come at once.
const BURST: Duration = Duration::from_secs(5);
const REQUESTS_IN_FLIGHT: usize = 128;

pub struct ApiLimits {
    per_second: NonZeroU32,
    /// By namespace: when its requests so far would have ended, had they come at that rate.
    paid_until: Mutex<HashMap<String, Instant>>,
    in_flight: ConcurrencyLimit<REQUESTS_IN_FLIGHT>,
}

impl ApiLimits {
    pub fn new(per_second: NonZeroU32) -> Self {
        Self { per_second, paid_until: Mutex::default(), in_flight: ConcurrencyLimit::default() }
    }

    /// Counts a request against the tenant's rate, and against those that it has in flight.
    pub fn admit(&self, namespace: &str, request: &Parts) -> Result<()> {
        self.count(namespace, Instant::now())?;
        if !self.in_flight.try_acquire(namespace, request) {
            let message = format!("the tenant has {REQUESTS_IN_FLIGHT} API requests in flight");
            return Err(ApiError::new(ErrorCode::TooManyRequests, message));
        }
        Ok(())
    }

    /// Counts a request against the tenant's rate.
    pub fn count(&self, namespace: &str, now: Instant) -> Result<()> {
        let mut all = self.paid_until.lock();
        if all.len() == all.capacity() {
            all.retain(|_, until| *until > now);
        }
        let until = all.entry(namespace.into()).or_insert(now);
        if *until - now >= BURST {
            let message = format!("the tenant is over its limit of {} API requests a second", self.per_second);
            return Err(ApiError::new(ErrorCode::TooManyRequests, message));
        }
        *until = now.max(*until) + Duration::from_secs(1) / self.per_second.get();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_gets_a_burst_and_then_its_rate_and_saves_up_no_more() {
        let limits = ApiLimits::new(NonZeroU32::new(10).unwrap());
        let start = Instant::now();
        let admitted = |namespace, second| {
            (0..100).filter(|_| limits.count(namespace, start + Duration::from_secs(second)).is_ok()).count()
        };
        assert_eq!([admitted("a", 0), admitted("b", 0), admitted("a", 1), admitted("a", 3600)], [50, 50, 10, 50]);
    }
}
