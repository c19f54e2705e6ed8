//! How often each client address may present a wrong credential: a burst at first, and then one in each interval.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use meitner_api::ErrorCode;
use parking_lot::Mutex;

use crate::{HttpError, Peer};

pub const TOO_MANY_ATTEMPTS: &str = "too many wrong credentials come from this address";
/// Addresses are hashed to so many counters, so that no number of them takes more memory or pushes another out.
const COUNTERS: usize = 4096;
/// One customer of a network has all addresses that share their first 64 bits.
const IPV6_NETWORK: u128 = u128::MAX << 64;

pub struct Attempts {
    /// What one attempt costs.
    interval: Duration,
    /// So many may come at once.
    burst: u32,
    hasher: RandomState,
    /// When each counter's attempts so far would have ended, had they come one in each interval.
    paid_until: Mutex<Vec<Instant>>,
}

impl Attempts {
    pub fn new(per_second: u32, burst: u32) -> Self {
        Self {
            interval: Duration::from_secs(1) / per_second.max(1),
            burst,
            hasher: RandomState::new(),
            paid_until: Mutex::new(vec![Instant::now(); COUNTERS]),
        }
    }

    /// For tokens, which nobody can guess.
    pub fn at_tokens() -> Self {
        Self::new(10, 100)
    }

    /// Whether the address has used up its wrong attempts for now.
    pub fn is_over(&self, peer: Option<Peer>) -> bool {
        let paid_until = self.paid_until.lock()[self.counter(peer)];
        !self.wait(paid_until, Instant::now()).is_zero()
    }

    /// Counts a wrong credential, and says whether the address was still within its limit.
    pub fn admit_wrong(&self, peer: Option<Peer>) -> bool {
        self.book(peer, Instant::now(), Duration::ZERO).is_some()
    }

    /// Counts a refusal of a credential. Past the limit, the answer is 429 instead. Other errors pass unchanged.
    pub fn count(&self, peer: Option<Peer>, error: HttpError) -> HttpError {
        if error.code != ErrorCode::Unauthenticated || self.admit_wrong(peer) {
            return error;
        }
        Self::too_many(error)
    }

    pub fn too_many(detail: impl std::fmt::Display) -> HttpError {
        HttpError::new(ErrorCode::TooManyRequests, format_args!("{TOO_MANY_ATTEMPTS}: {detail}"))
    }

    /// Books an attempt, and gives the time until its turn. `None` if that would be longer than `longest_wait`.
    pub(crate) fn book(&self, peer: Option<Peer>, now: Instant, longest_wait: Duration) -> Option<Duration> {
        let paid_until = &mut self.paid_until.lock()[self.counter(peer)];
        let wait = self.wait(*paid_until, now);
        if wait > longest_wait {
            return None;
        }
        *paid_until = now.max(*paid_until) + self.interval;
        Some(wait)
    }

    /// Takes back a booking, because the credential was right.
    pub(crate) fn refund(&self, peer: Option<Peer>) {
        let paid_until = &mut self.paid_until.lock()[self.counter(peer)];
        *paid_until = paid_until.checked_sub(self.interval).unwrap_or(*paid_until);
    }

    fn wait(&self, paid_until: Instant, now: Instant) -> Duration {
        paid_until.saturating_duration_since(now).saturating_sub(self.interval * self.burst.saturating_sub(1))
    }

    fn counter(&self, peer: Option<Peer>) -> usize {
        let client = peer.map(|peer| match peer.address.ip().to_canonical() {
            IpAddr::V6(address) => IpAddr::V6(Ipv6Addr::from_bits(address.to_bits() & IPV6_NETWORK)),
            address => address,
        });
        (self.hasher.hash_one(client) % COUNTERS as u64) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peer(address: &str) -> Option<Peer> {
        Some(Peer { address: (address.parse::<IpAddr>().unwrap(), fastrand::u16(..)).into(), has_tls: false })
    }

    #[test]
    fn an_address_gets_a_burst_and_then_its_rate() {
        let attempts = Attempts::new(2, 10);
        let start = Instant::now();
        let booked = |address, second| {
            let now = start + Duration::from_secs(second);
            (0..100).filter_map(|_| attempts.book(peer(address), now, Duration::ZERO)).count()
        };
        assert_eq!([booked("192.0.2.1", 0), booked("::ffff:192.0.2.1", 0), booked("192.0.2.1", 1)], [10, 0, 2]);
        // One of them may share its counter.
        assert!(["192.0.2.2", "192.0.2.3", "192.0.2.4"].into_iter().any(|other| booked(other, 1) == 10));
        assert_eq!([booked("2001:db8::1", 60), booked("2001:db8::2", 60)], [10, 0]);
    }

    #[test]
    fn patient_attempts_get_turns_in_a_row_and_a_right_one_costs_nothing() {
        let attempts = Attempts::new(1, 1);
        let now = Instant::now();
        let second = Duration::from_secs(1);
        let book = || attempts.book(peer("192.0.2.1"), now, 2 * second);
        assert_eq!([book(), book(), book(), book()], [Some(Duration::ZERO), Some(second), Some(2 * second), None]);
        attempts.refund(peer("192.0.2.1"));
        assert_eq!(book(), Some(2 * second));
    }
}
