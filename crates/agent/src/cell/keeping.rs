//! Instances that stay loaded with no call, for as long as the controller goes on asking for that.

use meitner_wire::Keep;
use tokio::time::Instant;

use super::Cell;
use super::instances::Instance;
use super::pools::Pool;
use crate::event::PoolId;
use crate::host::Host;

pub struct Lease {
    instances: usize,
    ends_at: Instant,
}

impl<H: Host> Cell<H> {
    /// For each call or trial, before it joins the queue.
    pub(super) fn note_keep(&mut self, id: PoolId, keep: Option<Keep>) {
        let Some(pool) = self.pools.get_mut(&id) else { return };
        let instances = keep.map(|keep| keep.instances as usize);
        // The pod of an image loads only once.
        pool.is_glimpsed = instances == Some(0) && pool.is_dormant() && self.settings.sidecar.is_none();
        if let Some(instances @ 1..) = instances {
            pool.lease = Some(Lease { instances, ends_at: self.now + Keep::LEASE });
        }
    }

    fn kept_count(&self, pool: &Pool) -> usize {
        let lease = pool.lease.as_ref().filter(|lease| self.now < lease.ends_at && pool.key.is_some());
        lease.map_or(0, |lease| lease.instances)
    }

    pub(super) fn serving_count(&self, pool: &Pool) -> usize {
        self.instances_of(pool).filter(|instance| instance.is_serving()).count()
    }

    pub(super) fn is_kept(&self, instance: &Instance<H::Process>) -> bool {
        let Some(pool) = self.pool_of(instance) else { return false };
        let mut kept = self.instances_of(pool).filter(|other| other.is_serving()).take(self.kept_count(pool));
        kept.any(|other| std::ptr::eq(other, instance))
    }

    /// One instance at a time, as far as memory goes. The first is the trial's to start, which reports a failure.
    pub(super) fn fill_kept_pools(&mut self) {
        let is_short = |pool: &Pool| {
            (1..self.kept_count(pool)).contains(&self.serving_count(pool))
                && pool.can_start(self.now)
                && self.instances_allowed(pool) > 0
                && !self.instances_of(pool).any(Instance::is_starting)
                && self.footprint_of(pool).room(self.memory_used(), self.settings.memory_bytes) > 0
        };
        let leased = self.pools.iter().filter(|(_, pool)| pool.lease.is_some());
        let short: Vec<_> = leased.filter(|(_, pool)| is_short(pool)).map(|(&id, _)| id).collect();
        for id in short {
            self.add_instance(id);
        }
    }
}
