//! Functions that get a new instance, with new files, for each call.
//!
//! Files, like the door's token, are a pool's. So such a pool has one instance and serves one call. The calls behind
//! that one move to a new pool, which unpacks the code anew.

use super::Cell;
use super::pools::Pool;
use crate::event::PoolId;
use crate::host::Host;

impl<H: Host> Cell<H> {
    /// The new pool is made even if no call waits, so that the next finds its code there, and its warm process.
    pub(super) fn replace_spent_pool(&mut self, id: PoolId) {
        // The pod of an image is replaced as a whole.
        let Some(spent) = self.pools.get_mut(&id).filter(|_| self.settings.sidecar.is_none()) else { return };
        let key = spent.key.clone().unwrap_or_else(|| serde_json::json!(spent.revision).to_string().into());
        let queue = std::mem::take(&mut spent.queue);
        self.outdate(id);
        self.host.disown_code(id);

        let Ok(next_id) = self.pool_for(&key) else { return };
        let [Some(spent), Some(next)] = self.pools.get_disjoint_mut([&id, &next_id]) else { return };
        next.variant = spent.variant.clone();
        next.family = next.family.or(spent.family);
        next.has_loaded = spent.has_loaded;
        next.has_imports = spent.has_imports;
        next.timeout = spent.timeout;
        for call in &queue {
            if let Some(call) = self.calls.get_mut(call) {
                call.pool = next_id;
            }
        }
        next.queue.extend(queue);
    }

    /// Nothing shows how much memory a call needs before it is over.
    pub(super) fn has_room_for_a_fresh_call(&self) -> bool {
        self.memory_used() < self.settings.memory_bytes / 2
    }

    /// How many more instances a pool may have.
    pub(super) fn instances_allowed(&self, pool: &Pool) -> usize {
        let most = pool.revision.max_instances as usize;
        if !pool.revision.once {
            return most.saturating_sub(pool.instances.len());
        }
        let of_function = self.pools.values().filter(|other| other.revision.uid == pool.revision.uid);
        let running: usize = of_function.map(|other| other.instances.len()).sum();
        let has_room = running == 0 || self.has_room_for_a_fresh_call();
        usize::from(pool.instances.is_empty() && running < most && has_room)
    }
}
