//! Measures pools that have waiting calls, and gives them the instances that the [policy](super::policy) asks for.

use std::time::Duration;

use super::Cell;
use super::calls::Warmth;
use super::instances::{Instance, InstanceStage};
use super::policy::{self, Backlog, Footprint};
use super::pools::Pool;
use crate::event::PoolId;
use crate::host::{Host, Process};
use crate::memory::Measure;

/// An instance that is asleep this long after its call began is waiting for something, and not for the agent.
const BLOCKED_AFTER: Duration = Duration::from_millis(1);
/// A call that has waited this long in a pool that cannot grow calls for another cell.
const SATURATED_AFTER: Duration = Duration::from_millis(500);
/// A function's first instance starts while the cell uses less than this share of its memory. That is more than for
/// further ones, so that one function cannot shut out the rest.
const FIRST_INSTANCE_PERCENT: u64 = 88;
/// Until a call has ended or run this long, nothing is known of the memory that calls need.
const PROVEN_AFTER: Duration = Duration::from_secs(1);
/// How many of a pool's instances are measured. The first are the busiest.
const MEASURED_INSTANCES: usize = 4;
/// An instance that computes this long without sending a frame gets no further calls, however many slots it has.
const UNRESPONSIVE_AFTER: Duration = Duration::from_millis(100);
/// A queue that a call has left within this time is moving.
const MOVING_WITHIN: Duration = Duration::from_millis(2);

impl<H: Host> Cell<H> {
    /// A pool with waiting calls and nothing to serve them gets an instance at once.
    pub(super) fn ensure_an_instance(&mut self, id: PoolId) {
        self.renew_old_secrets(id);
        let Some(pool) = self.pools.get(&id) else { return };
        let has_one = self.instances_of(pool).any(|instance| instance.is_serving() || instance.is_starting());
        if has_one || !pool.can_start(self.now) || self.instances_allowed(pool) == 0 {
            return;
        }
        // A spare's memory is spent already.
        let fits = self.spare_for(pool).is_some()
            || self.memory_used() < self.settings.memory_bytes / 100 * FIRST_INSTANCE_PERCENT;
        if fits || self.evict_idle() || self.instances.is_empty() {
            self.add_instance(id);
        }
    }

    pub(super) fn scale_pools(&mut self) {
        let with_queue = self.pools.iter().filter(|(_, pool)| !pool.queue.is_empty());
        let ids: Vec<_> = with_queue.map(|(&id, _)| id).collect();
        for id in ids {
            self.ensure_an_instance(id);
            self.grow(id);
        }
        for pool in self.pools.values_mut() {
            pool.recently_served = policy::decay(pool.recently_served, self.now - pool.served_at);
        }
    }

    fn grow(&mut self, id: PoolId) {
        let Some(pool) = self.pools.get(&id) else { return };
        let Some(backlog) = self.backlog_of(pool) else { return };
        if pool.revision.once {
            // Each of its calls gets a pool of its own, as long as there is room.
            if backlog.waited >= SATURATED_AFTER && !self.has_room_for_a_fresh_call() {
                self.saturated_at = Some(self.now);
            }
            return;
        }
        if !backlog.may_grow() || !pool.can_start(self.now) || self.instances_of(pool).any(Instance::is_starting) {
            return;
        }
        let blocked = if backlog.has_quick_calls() { 0 } else { self.count_blocked(pool) };
        let wanted = backlog.instances_wanted(blocked, self.settings.cpus);
        if wanted > 0 {
            let room = self.footprint_of(pool).room(self.memory_used(), self.settings.memory_bytes);
            for _ in 0..wanted.min(room) {
                self.add_instance(id);
            }
            // The room that an eviction makes is used at the next upkeep.
            if room > 0 || self.evict_idle() {
                return;
            }
        }
        if backlog.waited >= SATURATED_AFTER {
            self.saturated_at = Some(self.now);
        }
    }

    fn backlog_of(&self, pool: &Pool) -> Option<Backlog> {
        let first = self.calls.get(pool.queue.front()?)?;
        Some(Backlog {
            calls: pool.queue.len(),
            waited: self.now - first.since,
            still_for: self.now - pool.served_at,
            recently_served: pool.recently_served,
            instances: pool.instances.len(),
            max_instances: pool.revision.max_instances as usize,
        })
    }

    fn count_blocked(&self, pool: &Pool) -> usize {
        let pids = self
            .instances_of(pool)
            .filter(|instance| self.now - instance.since >= BLOCKED_AFTER)
            .filter_map(|instance| instance.process.pid());
        pids.filter(|&pid| self.host.is_asleep(pid)).count()
    }

    pub(super) fn footprint_of(&self, pool: &Pool) -> Footprint {
        let growths = self.instances_of(pool).take(MEASURED_INSTANCES).filter_map(|instance| {
            let own = instance.process.pid()?;
            let peak = self.host.memory_of(own, Measure::Peak).saturating_sub(instance.inherited_bytes);
            // A server's memory is in the processes that its instance has started.
            let others = instance.pids().filter(|&pid| pid != own);
            Some(peak + others.map(|pid| self.host.memory_of(pid, Measure::Resident)).sum::<u64>())
        });
        let has_a_long_call = self.instances_of(pool).any(|instance| self.now - instance.since >= PROVEN_AFTER);
        Footprint {
            instances: pool.instances.len(),
            largest_growth_bytes: growths.max().unwrap_or(0),
            is_proven: pool.has_ended_a_call || has_a_long_call,
        }
    }

    /// Stops a warm process that is not in use, or else the instance that has been idle longest. Says whether there was one.
    fn evict_idle(&mut self) -> bool {
        if self.evict_warm_process() {
            return true;
        }
        let idle = self.instances.iter().filter(|(_, instance)| instance.is_idle());
        let Some((&longest, _)) = idle.min_by_key(|(_, instance)| (self.is_kept(instance), instance.since)) else {
            return false;
        };
        self.stop_instance(longest);
        true
    }

    /// Calls sent to an instance that is stuck in a loop would wait unseen behind it, so they queue here instead.
    pub(super) fn mark_unresponsive_instances(&mut self) {
        let mut recovered = Vec::new();
        for instance in self.instances.values_mut() {
            if !matches!(instance.stage, InstanceStage::Serving { slots: 2.. }) {
                continue;
            }
            let is_unresponsive = !instance.calls.is_empty()
                && self.now - instance.heard_at >= UNRESPONSIVE_AFTER
                && !instance.process.pid().is_some_and(|pid| self.host.is_asleep(pid));
            if instance.is_unresponsive && !is_unresponsive {
                recovered.extend(instance.pool);
            }
            instance.is_unresponsive = is_unresponsive;
        }
        for pool in recovered {
            self.dispatch(pool, Warmth::Warm);
        }
    }

    /// Behind a moving queue, an instance that interrupts the agent at each call only adds context switches, so it is
    /// scheduled as a batch process. Without such a queue it must start at once.
    pub(super) fn batch_busy_instances(&mut self) {
        for instance in self.instances.values_mut() {
            let Some(pool) = instance.pool.and_then(|id| self.pools.get(&id)) else { continue };
            let Some(pid) = instance.process.pid() else { continue };
            let is_moving = pool.has_ended_a_call && self.now - pool.served_at < MOVING_WITHIN;
            let is_batch = is_moving && (instance.is_batch || !pool.queue.is_empty());
            if instance.is_batch != is_batch {
                instance.is_batch = is_batch;
                self.host.schedule_as_batch(pid, is_batch);
            }
        }
    }
}
