//! How much of the console one tenant may take.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use http::request::Parts;
use meitner_api::ErrorCode;
use parking_lot::Mutex;

use crate::identity::WrongTokens;
use crate::seats::Seats;
use crate::{ApiError, Result};

/// So many seconds' worth may come at once.
const BURST: Duration = Duration::from_secs(5);
const API_REQUESTS: usize = 128;
/// Each may hold a whole package.
const AGENT_REQUESTS: usize = 4;

pub struct Limits {
    per_second: NonZeroU32,
    /// By namespace: when its requests so far would have ended, had they come at that rate.
    paid_until: Mutex<HashMap<String, Instant>>,
    api: Seats<API_REQUESTS>,
    pub(crate) agents: Seats<AGENT_REQUESTS>,
    pub(crate) wrong_tokens: WrongTokens,
}

impl Limits {
    pub fn new(per_second: NonZeroU32) -> Self {
        Self {
            per_second,
            paid_until: Mutex::default(),
            api: Seats::default(),
            agents: Seats::default(),
            wrong_tokens: WrongTokens::default(),
        }
    }

    pub(crate) fn admit(&self, namespace: &str, request: &Parts) -> Result<()> {
        self.count(namespace, Instant::now())?;
        let is_full = || {
            ApiError::new(ErrorCode::TooManyRequests, format!("the tenant has {API_REQUESTS} API requests in flight"))
        };
        self.api.take(namespace, request).then_some(()).ok_or_else(is_full)
    }

    pub(crate) fn count(&self, namespace: &str, now: Instant) -> Result<()> {
        let mut all = self.paid_until.lock();
        if all.len() == all.capacity() {
            all.retain(|_, until| *until > now);
        }
        let until = all.entry(namespace.into()).or_insert(now);
        if *until - now >= BURST {
            let limit = format!("the tenant is over its limit of {} API requests a second", self.per_second);
            return Err(ApiError::new(ErrorCode::TooManyRequests, limit));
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
        let (rate, start) = (Limits::new(NonZeroU32::new(10).unwrap()), Instant::now());
        let admitted = |namespace, second| {
            (0..100).filter(|_| rate.count(namespace, start + Duration::from_secs(second)).is_ok()).count()
        };
        assert_eq!([admitted("a", 0), admitted("b", 0), admitted("a", 1), admitted("a", 3600)], [50, 50, 10, 50]);
    }
}
