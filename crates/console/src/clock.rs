//! The time by which data is deleted. A wall clock that jumps is believed only once it has stayed there.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// A smaller difference is drift, and is believed at once.
const JUMP: SignedDuration = SignedDuration::from_secs(60);
const PROBATION: Duration = Duration::from_secs(3600);

pub struct Clock(Mutex<State>);

struct State {
    /// The last time that was believed, and when that was.
    believed: (Timestamp, Instant),
    /// How far the wall clock is from there, and since when.
    jump: Option<(SignedDuration, Instant)>,
}

impl Default for Clock {
    fn default() -> Self {
        Self::from(Timestamp::now())
    }
}

impl From<Timestamp> for Clock {
    fn from(believed: Timestamp) -> Self {
        Self(Mutex::new(State { believed: (believed, Instant::now()), jump: None }))
    }
}

impl Clock {
    /// It is certainly no earlier than this.
    pub fn earliest(&self) -> Timestamp {
        let wall = Timestamp::now();
        wall.min(self.0.lock().reckon(wall, Instant::now()))
    }

    /// It is certainly no later than this.
    pub fn latest(&self) -> Timestamp {
        let wall = Timestamp::now();
        wall.max(self.0.lock().reckon(wall, Instant::now()))
    }
}

impl State {
    /// The time that is believed.
    fn reckon(&mut self, wall: Timestamp, now: Instant) -> Timestamp {
        let (believed, then) = self.believed;
        let reckoned = believed.checked_add(now - then).unwrap_or(believed);
        let offset = wall.duration_since(reckoned);
        let same_jump = self.jump.filter(|(earlier, _)| (offset - *earlier).abs() <= JUMP);
        let (_, since) = *self.jump.insert(same_jump.unwrap_or((offset, now)));
        if offset.abs() > JUMP && now - since < PROBATION {
            return reckoned;
        }
        *self = Self { believed: (wall, now), jump: None };
        wall
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_is_believed_only_after_it_has_lasted_an_hour() {
        let (start, day) = (Instant::now(), 86_400);
        let mut state = State { believed: (Timestamp::UNIX_EPOCH, start), jump: None };
        for (passed, wall, believed) in [
            (10, 12, 12),
            (20, day + 22, 22),
            (30, 32, 32),
            (40, day + 42, 42),
            (3000, 2 * day + 3002, 3002),
            (4000, 2 * day + 4002, 4002),
            (6600, 2 * day + 6602, 2 * day + 6602),
            (6610, 6612, 2 * day + 6612),
        ] {
            let reckoned = state.reckon(Timestamp::from_second(wall).unwrap(), start + Duration::from_secs(passed));
            assert_eq!(reckoned.as_second(), believed, "after {passed} s");
        }
    }
}
