//! The counts of one function's calls. They are kept with its target, so they go when it does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use http::{Method, StatusCode};
use meitner_resources::rules::METHODS;
use meitner_wire::traffic::{Count, Traffic};
use parking_lot::Mutex;

use crate::Table;
use crate::exposition::Summary;

/// Of one function. A tenant chooses its routes and statuses, so what comes beyond this is counted under [`OTHER`].
const MAX_SERIES: usize = 256;
const OTHER: &str = "OTHER";

#[derive(Default)]
pub(crate) struct Counts(pub Mutex<Tally>);

#[derive(Default)]
pub(crate) struct Tally {
    /// By route, method and status.
    pub calls: HashMap<(Arc<str>, Method, StatusCode), u64>,
    pub times: HashMap<(Arc<str>, Method, StatusCode), Summary>,
    pub in_flight: HashMap<(Arc<str>, Method), u64>,
    pub cold_starts: u64,
    pub failed_starts: u64,
    /// A random id, by which a canary tells these counts from another router's, or from those before a restart.
    counter: Option<u64>,
}

impl Table {
    /// `None` if it does not serve the function.
    pub fn count(&self, traffic: &Traffic) -> Option<Count> {
        let target = self.target(&traffic.namespace, &traffic.function)?;
        let mut tally = target.counts.0.lock();
        let mut count = Count { counter: *tally.counter.get_or_insert_with(|| fastrand::u64(..)), calls: 0, errors: 0 };
        for ((route, method, status), calls) in &tally.calls {
            let has_method =
                traffic.methods.is_empty() || traffic.methods.iter().any(|wanted| wanted == method.as_str());
            if **route == *traffic.route && has_method {
                count.calls += calls;
                if status.as_u16() >= 400 {
                    count.errors += calls;
                }
            }
        }
        Some(count)
    }
}

/// A call in flight. It is counted when this is dropped.
pub(crate) struct InFlight<'a> {
    counts: &'a Counts,
    key: (Arc<str>, Method),
    began: Instant,
    /// `None` if the client leaves first.
    pub status: Option<StatusCode>,
    pub was_cold: bool,
    pub failed_to_load: bool,
}

fn other_method() -> Method {
    OTHER.parse().unwrap_or_default()
}

impl Counts {
    pub fn begin(&self, route: Arc<str>, method: &Method) -> InFlight<'_> {
        let is_known = METHODS.contains(&method.as_str());
        let mut key = (route, if is_known { method.clone() } else { other_method() });
        let in_flight = &mut self.0.lock().in_flight;
        if in_flight.len() >= MAX_SERIES && !in_flight.contains_key(&key) {
            key = (OTHER.into(), other_method());
        }
        *in_flight.entry(key.clone()).or_default() += 1;
        InFlight { counts: self, key, began: Instant::now(), status: None, was_cold: false, failed_to_load: false }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let status = self.status.or(StatusCode::from_u16(meitner_telemetry::CLIENT_LEFT).ok()).unwrap_or_default();
        let (route, method) = self.key.clone();
        let mut key = (route, method, status);
        let tally = &mut *self.counts.0.lock();
        if tally.calls.len() >= MAX_SERIES && !tally.calls.contains_key(&key) {
            let class = StatusCode::from_u16(status.as_u16() / 100 * 100).unwrap_or(status);
            key = (OTHER.into(), other_method(), class);
        }
        if let Some(count) = tally.in_flight.get_mut(&self.key) {
            *count -= 1;
        }
        tally.times.entry(key.clone()).or_default().add(self.began.elapsed().as_secs_f32());
        *tally.calls.entry(key).or_default() += 1;
        tally.cold_starts += u64::from(self.was_cold);
        tally.failed_starts += u64::from(self.failed_to_load);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_has_few_series_whatever_its_routes_and_methods() {
        let counts = Counts::default();
        for number in 0..1000 {
            counts.begin("".into(), &format!("M{number}").parse().unwrap());
        }
        assert_eq!(counts.0.lock().calls.len(), 1);
        for number in 0..1000 {
            counts.begin(format!("/{number}").into(), &Method::GET);
        }
        let tally = counts.0.lock();
        assert_eq!([tally.calls.len(), tally.in_flight.len()], [MAX_SERIES + 1; 2]);
        assert_eq!((tally.calls.values().sum::<u64>(), tally.in_flight.values().sum::<u64>()), (2000, 0));
    }
}
