//! When a pool gets more instances.
//!
//! Queueing delay says that a pool is short of something. More instances help only if it is not short of CPU: past
//! one for each CPU, a pool grows only while its instances are asleep in their calls. Calls of under a millisecond are
//! another matter: their instances sleep because they wait for the agent, and two for each CPU are enough to fill that time.

use std::time::Duration;

use super::Cell;
use super::instances::{Instance, Stage};
use super::pools::Pool;
use crate::event::PoolId;
use crate::{memory, process};

/// A call that has waited this long makes its pool consider growing.
const DELAY: Duration = Duration::from_millis(3);
/// An instance that is asleep this long after its call began is waiting for something, and not for the agent.
const BLOCKED_AFTER: Duration = Duration::from_millis(1);
/// A queue that has stood still this long gets one more instance anyway: a few long calls must not shut out the rest.
const STALL: Duration = Duration::from_millis(250);
/// A call that has waited this long in a pool that cannot grow calls for another cell.
const SATURATION: Duration = Duration::from_millis(500);
/// New instances are started while the cell uses less than this share of its memory.
const ROOM_PERCENT: u64 = 75;
/// A function's first instance may go further, so that one function cannot shut out the rest.
const FIRST_INSTANCE_PERCENT: u64 = 88;
/// What a fork costs beyond its growth: page tables, and the pages that it copies.
const FORK_BYTES: u64 = 3 << 20;
/// Until a call has ended or run this long, nothing is known of the memory that calls need.
const UNPROVEN_FOR: Duration = Duration::from_secs(1);
/// Meanwhile each instance is expected to take this fraction of the cell.
const UNPROVEN_SHARE: u64 = 32;
/// How many of a pool's instances are measured. The first are the busiest.
const MEASURED: usize = 4;
/// An instance that computes this long without a word gets no further calls, however many slots it has.
const HOGGING: Duration = Duration::from_millis(100);
/// A pool's count of calls loses this fraction at each upkeep. That goes by upkeeps and not by the clock, so that calls do not
/// seem slow after the cell has waited for a CPU.
const FORGOTTEN_SHARE: usize = 8;
/// The count for each instance that takes a call every millisecond.
const BRISK: usize = FORGOTTEN_SHARE * super::upkeep::WHILE_QUEUED.as_millis() as usize;
/// A queue that a call has left within this time is moving.
const MOVING: Duration = Duration::from_millis(2);

impl Cell {
    /// A pool with waiting calls and nothing to serve them gets an instance at once.
    pub(super) fn ensure_an_instance(&mut self, id: PoolId) {
        let Some(pool) = self.pools.get(&id).filter(|pool| pool.code.is_some()) else { return };
        let mut instances = pool.instances.iter().filter_map(|id| self.instances.get(id));
        if instances.any(|instance| instance.is_serving() || instance.is_coming())
            || pool.instances.len() >= pool.revision.max_instances as usize
            || self.now < pool.starts_at
        {
            return;
        }
        // A spare's memory is spent already.
        let fits =
            self.spare_for(pool).is_some() || self.memory_used() < self.memory.limit / 100 * FIRST_INSTANCE_PERCENT;
        if fits || self.evict_idle() || self.instances.is_empty() {
            self.add_instance(id);
        }
    }

    pub(super) fn scale(&mut self, id: PoolId) {
        self.ensure_an_instance(id);
        let Some(pool) = self.pools.get(&id) else { return };
        let Some(waited) = pool.queue.front().and_then(|id| self.calls.get(id)).map(|call| self.now - call.since)
        else {
            return;
        };
        let instances: Vec<_> = pool.instances.iter().filter_map(|id| self.instances.get(id)).collect();
        let allowed = (pool.revision.max_instances as usize).saturating_sub(instances.len());
        let is_brisk = pool.lately_served > BRISK * instances.len();
        let is_coming = instances.iter().any(|instance| instance.is_coming());
        if waited < DELAY && !is_brisk || allowed == 0 || pool.code.is_none() || is_coming || self.now < pool.starts_at
        {
            return;
        }
        let blocked = instances.iter().filter(|instance| !is_brisk && self.is_blocked(instance)).count();
        let helpful = if blocked * 2 > instances.len() {
            blocked
        } else {
            let usual = if is_brisk { 2 * self.cpus } else { self.cpus };
            usize::from(instances.len() < usual || waited.min(self.now - pool.served_at) >= STALL)
        };
        let wanted = helpful.min(pool.queue.len()).min(allowed);
        let possible = if wanted == 0 { 0 } else { wanted.min(self.room(pool, &instances)) };
        if possible == 0 && !(wanted > 0 && self.evict_idle()) && waited >= SATURATION {
            self.saturated_at = Some(self.now);
        }
        (0..possible).for_each(|_| self.add_instance(id));
    }

    pub(super) fn age_call_counts(&mut self) {
        for pool in self.pools.values_mut() {
            let kept = pool.lately_served - pool.lately_served.div_ceil(FORGOTTEN_SHARE);
            pool.lately_served = if self.now - pool.served_at < STALL { kept } else { 0 };
        }
    }

    fn is_blocked(&self, instance: &Instance) -> bool {
        self.now - instance.since >= BLOCKED_AFTER && instance.process.pid.is_some_and(process::is_asleep)
    }

    pub(super) fn memory_used(&self) -> u64 {
        self.memory.used(&self.launcher.census, self.instances.values().flat_map(Instance::pids))
    }

    /// How many more instances fit, if all of the pool's grow as large as its largest has been.
    fn room(&self, pool: &Pool, instances: &[&Instance]) -> usize {
        let growth = |it: &&Instance| Some(memory::peak(it.process.pid?).saturating_sub(it.inherited_bytes));
        let mut each = instances.iter().take(MEASURED).filter_map(growth).max().unwrap_or(0) + FORK_BYTES;
        if !pool.has_ended_a_call && instances.iter().all(|instance| self.now - instance.since < UNPROVEN_FOR) {
            each = each.max(self.memory.limit / UNPROVEN_SHARE);
        }
        let budget = self.memory.limit / 100 * ROOM_PERCENT;
        let taken = self.memory_used().max(each * instances.len() as u64);
        (budget.saturating_sub(taken) / each) as usize
    }

    /// Calls sent to an instance that is stuck in a loop would wait unseen behind it, so they queue here instead.
    pub(super) fn note_hogs(&mut self) {
        let mut freed = Vec::new();
        for instance in self.instances.values_mut().filter(|it| matches!(it.stage, Stage::Serving { slots: 2.. })) {
            let is_hogging = !instance.calls.is_empty()
                && self.now - instance.heard_at >= HOGGING
                && !instance.process.pid.is_some_and(process::is_asleep);
            if std::mem::replace(&mut instance.is_hogging, is_hogging) && !is_hogging {
                freed.extend(instance.pool);
            }
        }
        freed.into_iter().for_each(|pool| self.dispatch(pool, false));
    }

    /// Behind a moving queue, an instance that interrupts the agent at each call only adds switches. Without one it must
    /// start at once.
    pub(super) fn batch_busy_instances(&mut self) {
        for instance in self.instances.values_mut() {
            let Some((pool, pid)) = instance.pool.and_then(|id| self.pools.get(&id)).zip(instance.process.pid) else {
                continue;
            };
            let is_moving = pool.has_ended_a_call && self.now - pool.served_at < MOVING;
            let is_batch = is_moving && (instance.is_batch || !pool.queue.is_empty());
            if std::mem::replace(&mut instance.is_batch, is_batch) != is_batch {
                process::schedule_as_batch(pid, is_batch);
            }
        }
    }

    /// Stops the instance that has been idle longest, and says whether there was one.
    fn evict_idle(&mut self) -> bool {
        let idle = self.instances.iter().filter(|(_, instance)| instance.is_idle());
        let longest = idle.min_by_key(|(_, instance)| instance.since).map(|(&id, _)| id);
        longest.map(|id| self.remove_instance(id, None)).is_some()
    }
}
