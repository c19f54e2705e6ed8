//! Gives more CPUs to a pool whose instances run many calls at once.
//!
//! Such calls never queue, so only the time that an instance computes shows that it has too many. Calls keep to one
//! instance otherwise, which lets the others idle out.

use std::time::Duration;

use super::instances::InstanceStage;
use super::pools::Pool;
use super::{Cell, policy};
use crate::event::{InstanceId, PoolId};
use crate::host::{Host, Process};

const INTERVAL: Duration = Duration::from_millis(500);

impl<H: Host> Cell<H> {
    /// Of the free instances among which the pool spreads its calls, the one with the fewest.
    pub(super) fn free_instance(&self, pool: &Pool) -> Option<InstanceId> {
        let instances = pool.instances.iter().filter_map(|&id| Some((id, self.instances.get(&id)?)));
        let free = instances.filter(|(_, instance)| instance.is_free()).take(pool.spread);
        free.min_by_key(|(_, instance)| instance.calls.len()).map(|(id, _)| id)
    }

    pub(super) fn spread_pools(&mut self) {
        let elapsed = self.now - self.spread_at;
        if elapsed < INTERVAL {
            return;
        }
        self.spread_at = self.now;
        let ids: Vec<_> = self.pools.keys().copied().collect();
        for id in ids {
            let busy_cpus = self.time_computed(id).as_secs_f64() / elapsed.as_secs_f64();
            self.spread(id, busy_cpus);
        }
    }

    fn spread(&mut self, id: PoolId, busy_cpus: f64) {
        let Some(pool) = self.pools.get(&id) else { return };
        // An app with WebSockets keeps its clients in memory, and its other calls look for them there.
        let has_sockets = self.instances_of(pool).any(|instance| !instance.sockets.is_empty());
        let most = if has_sockets { 1 } else { self.settings.cpus.min(pool.revision.max_instances as usize) };
        let spread = policy::spread(pool.spread, busy_cpus, most);
        let needs_another = spread > pool.instances.len().max(1)
            && pool.can_start(self.now)
            && self.footprint_of(pool).room(self.memory_used(), self.settings.memory_bytes) > 0;
        if let Some(pool) = self.pools.get_mut(&id) {
            pool.spread = spread;
        }
        if needs_another {
            self.add_instance(id);
        }
    }

    /// Since the last look. It counts only while the pool has several calls, because one gains nothing from another CPU.
    fn time_computed(&mut self, id: PoolId) -> Duration {
        let Some(pool) = self.pools.get(&id) else { return Duration::ZERO };
        let has_several_calls = self.instances_of(pool).map(|instance| instance.calls.len()).sum::<usize>() > 1;
        let mut total = Duration::ZERO;
        for id in &pool.instances {
            let Some(instance) = self.instances.get_mut(id) else { continue };
            let is_measured = has_several_calls && matches!(instance.stage, InstanceStage::Serving { slots: 2.. });
            let now = instance.process.pid().filter(|_| is_measured).and_then(|pid| self.host.time_computed(pid));
            if let (Some(before), Some(now)) = (std::mem::replace(&mut instance.time_computed, now), now) {
                total += now.saturating_sub(before);
            }
        }
        total
    }
}
