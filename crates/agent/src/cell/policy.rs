//! How many instances a pool should get, as plain functions of what was measured.
//!
//! Queueing delay says that a pool is short of something. More instances help only if it is not short of CPU: past
//! one for each CPU, a pool grows only while its instances are asleep in their calls. *Quick* calls, of under a
//! millisecond, are another matter: their instances sleep because they wait for the agent, and two for each CPU are
//! enough to fill that time.

use std::time::Duration;

use super::upkeep::WHILE_QUEUED;

/// A call that has waited this long makes its pool consider growing.
const GROW_AFTER: Duration = Duration::from_millis(3);
/// A queue that has stood still this long gets one more instance anyway: a few long calls must not shut out the rest.
const STALLED_AFTER: Duration = Duration::from_millis(250);
/// A pool's count of calls is divided by this at each upkeep, and loses that much. It goes by upkeeps and not by the
/// clock, so that calls do not seem slow after the cell has waited for a CPU.
const DECAY_DIVISOR: usize = 8;
/// What the count comes to for each instance that takes a call every millisecond.
const QUICK_COUNT: usize = DECAY_DIVISOR * WHILE_QUEUED.as_millis() as usize;
/// New instances are started while the cell uses less than this share of its memory.
const ROOM_PERCENT: u64 = 75;
/// What a fork costs beyond its growth: page tables, and the pages that it copies.
const FORK_BYTES: u64 = 3 << 20;
/// While nothing is known of the memory that calls need, the cell is expected to hold this many instances.
const UNPROVEN_INSTANCES: u64 = 32;
/// Calls are spread over one more instance when those that share them each use this much of a CPU.
const BUSY_SHARE: f64 = 0.6;
/// And over one fewer when the rest would each use less than this.
const EASY_SHARE: f64 = 0.4;

/// A pool that has waiting calls.
pub struct Backlog {
    pub calls: usize,
    /// How long the first of them has waited.
    pub waited: Duration,
    /// How long ago a call last left the queue.
    pub still_for: Duration,
    pub recently_served: usize,
    pub instances: usize,
    pub max_instances: usize,
}

impl Backlog {
    pub fn has_quick_calls(&self) -> bool {
        self.recently_served > QUICK_COUNT * self.instances
    }

    /// Whether it is worth measuring the pool's instances.
    pub fn may_grow(&self) -> bool {
        self.instances < self.max_instances && (self.waited >= GROW_AFTER || self.has_quick_calls())
    }

    /// How many more instances would help, when `blocked` of those that it has are waiting for something in their calls.
    pub fn instances_wanted(&self, blocked: usize, cpus: usize) -> usize {
        let usual = if self.has_quick_calls() { 2 * cpus } else { cpus };
        let is_stalled = self.waited.min(self.still_for) >= STALLED_AFTER;
        let helpful = if blocked * 2 > self.instances {
            blocked
        } else if self.instances < usual || is_stalled {
            1
        } else {
            0
        };
        helpful.min(self.calls).min(self.max_instances.saturating_sub(self.instances))
    }
}

/// What is left of a pool's count of served calls after one more upkeep.
pub fn decay(recently_served: usize, still_for: Duration) -> usize {
    if still_for >= STALLED_AFTER { 0 } else { recently_served - recently_served.div_ceil(DECAY_DIVISOR) }
}

/// Among how many instances a pool is to share its calls, when `current` of them keep so many CPUs busy.
pub fn spread(current: usize, busy_cpus: f64, most: usize) -> usize {
    let wanted = if busy_cpus >= BUSY_SHARE * current as f64 {
        current + 1
    } else if busy_cpus < EASY_SHARE * (current - 1) as f64 {
        current - 1
    } else {
        current
    };
    wanted.min(most).max(1)
}

/// What is known of the memory that a pool's instances take.
pub struct Footprint {
    pub instances: usize,
    /// The most that one of them has grown since it was forked.
    pub largest_growth_bytes: u64,
    /// A call has run for long enough to show what it needs.
    pub is_proven: bool,
}

impl Footprint {
    /// How many more instances fit, if all of the pool's grow as large as its largest has been.
    pub fn room(&self, used_bytes: u64, limit_bytes: u64) -> usize {
        let mut each = self.largest_growth_bytes + FORK_BYTES;
        if !self.is_proven {
            each = each.max(limit_bytes / UNPROVEN_INSTANCES);
        }
        let budget = limit_bytes / 100 * ROOM_PERCENT;
        let taken = used_bytes.max(each * self.instances as u64);
        (budget.saturating_sub(taken) / each) as usize
    }
}
