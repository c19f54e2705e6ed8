//! When a pool gets more instances.
//!
//! Queueing delay says that a pool is short of something. More instances help only if it is not short of CPU: past
//! one for each CPU, a pool grows only while its instances are asleep in their calls.

use std::time::Duration;

use super::Cell;
use super::instances::Instance;
use crate::event::PoolId;
use crate::process;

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

impl Cell {
    /// A pool with waiting calls and nothing to serve them gets an instance at once.
    pub(super) fn ensure_an_instance(&mut self, id: PoolId) {
        let Some(pool) = self.pools.get(&id).filter(|pool| pool.code.is_some()) else { return };
        let mut instances = pool.instances.iter().filter_map(|id| self.instances.get(id));
        if instances.any(|instance| instance.is_serving() || instance.is_coming())
            || pool.instances.len() >= pool.revision.max_instances as usize
        {
            return;
        }
        // A spare's memory is spent already.
        if self.spare(&pool.variant).is_some() || self.room() > 0 || self.evict_idle() || self.instances.is_empty() {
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
        if waited < DELAY || allowed == 0 || pool.code.is_none() || instances.iter().any(|it| it.is_coming()) {
            return;
        }
        let blocked = instances.iter().filter(|instance| self.is_blocked(instance)).count();
        let helpful = if blocked * 2 > instances.len() {
            blocked
        } else {
            usize::from(instances.len() < self.cpus || waited.min(self.now - pool.served_at) >= STALL)
        };
        let wanted = helpful.min(pool.queue.len()).min(allowed);
        let possible = if wanted == 0 { 0 } else { wanted.min(self.room()) };
        if possible == 0 && !(wanted > 0 && self.evict_idle()) && waited >= SATURATION {
            self.saturated_at = Some(self.now);
        }
        (0..possible).for_each(|_| self.add_instance(id));
    }

    fn is_blocked(&self, instance: &Instance) -> bool {
        self.now - instance.since >= BLOCKED_AFTER && instance.process.pid.is_some_and(process::is_asleep)
    }

    pub(super) fn memory_used(&self) -> u64 {
        self.memory.used(self.instances.values().filter_map(|instance| instance.process.pid))
    }

    /// How many more instances fit, if they are as large as the average.
    fn room(&self) -> usize {
        let used = self.memory_used().max(1);
        let free = (self.memory.limit / 100 * ROOM_PERCENT).saturating_sub(used);
        (free * self.instances.len().max(1) as u64 / used) as usize
    }

    /// Stops the instance that has been idle longest, and says whether there was one.
    fn evict_idle(&mut self) -> bool {
        let idle = self.instances.iter().filter(|(_, instance)| instance.is_idle());
        let longest = idle.min_by_key(|(_, instance)| instance.since).map(|(&id, _)| id);
        longest.map(|id| self.remove_instance(id, None)).is_some()
    }
}
