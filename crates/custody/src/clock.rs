//! The time by which data is deleted. A wall clock that jumps is believed only once it has stayed there.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// A difference up to this is no jump, and is believed at once.
const MAX_DRIFT: SignedDuration = SignedDuration::from_secs(60);
const JUMP_BELIEVED_AFTER: Duration = Duration::from_secs(3600);

pub struct Clock(Mutex<State>);

struct State {
    /// The last time that was believed.
    believed: Timestamp,
    believed_at: Instant,
    jump: Option<Jump>,
}

/// How far the wall clock is from the time that is believed, and since when.
#[derive(Clone, Copy)]
struct Jump {
    offset: SignedDuration,
    since: Instant,
}

impl Default for Clock {
    fn default() -> Self {
        Self::from(Timestamp::now())
    }
}

impl From<Timestamp> for Clock {
    fn from(believed: Timestamp) -> Self {
        Self(Mutex::new(State { believed, believed_at: Instant::now(), jump: None }))
    }
}

impl Clock {
    /// It is certainly no earlier than this.
    pub fn earliest(&self) -> Timestamp {
        let wall = Timestamp::now();
        wall.min(self.0.lock().estimate(wall, Instant::now()))
    }

    /// It is certainly no later than this.
    pub fn latest(&self) -> Timestamp {
        let wall = Timestamp::now();
        wall.max(self.0.lock().estimate(wall, Instant::now()))
    }
}

impl State {
    /// The time that is believed when the wall clock says `wall`.
    fn estimate(&mut self, wall: Timestamp, now: Instant) -> Timestamp {
        let expected = self.believed.checked_add(now - self.believed_at).unwrap_or(self.believed);
        let offset = wall.duration_since(expected);
        let jump = match self.jump {
            Some(earlier) if (offset - earlier.offset).abs() <= MAX_DRIFT => earlier,
            _ => Jump { offset, since: now },
        };
        if offset.abs() > MAX_DRIFT && now - jump.since < JUMP_BELIEVED_AFTER {
            self.jump = Some(jump);
            return expected;
        }
        *self = Self { believed: wall, believed_at: now, jump: None };
        wall
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_is_believed_only_after_it_has_lasted_an_hour() {
        let start = Instant::now();
        let day = 86_400;
        let mut state = State { believed: Timestamp::UNIX_EPOCH, believed_at: start, jump: None };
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
            let estimated = state.estimate(Timestamp::from_second(wall).unwrap(), start + Duration::from_secs(passed));
            assert_eq!(estimated.as_second(), believed, "after {passed} s");
        }
    }
}
