//! What differs when the code runs in another container. An image loads one function and cannot be made to forget it,
//! so where a built-in runtime would get a new instance, the cell makes way for a new one.

use meitner_wire::{Failure, FailureKind, Frame, Kind};

use super::Cell;
use super::instances::Stage;
use crate::event::{InstanceId, PoolId};

impl Cell {
    /// Whether its first function is its only one.
    pub(super) fn is_dedicated(&self) -> bool {
        self.sidecar.as_ref().is_some_and(|sidecar| !sidecar.is_shared)
    }

    /// A function that takes one call in each instance has that call, and then no more cell.
    pub(super) fn spend(&mut self, pool: PoolId) -> Result<(), Failure> {
        match self.pools.get(&pool).filter(|pool| pool.revision.once && self.is_dedicated()) {
            Some(pool) if pool.called_at.is_some() => return Err(FailureKind::Unavailable.because("its cell is spent")),
            Some(_) => self.retire(),
            None => {}
        }
        Ok(())
    }

    pub(super) fn on_outdated(&mut self, pool: PoolId) {
        match &self.sidecar {
            // Its Deployment rolls.
            Some(sidecar) if sidecar.pinned.is_some() => {}
            _ if self.is_dedicated() => self.retire(),
            _ => self.outdate(pool),
        }
    }

    /// Stops the work of a call that has timed out, as far as that can be done.
    pub(super) fn stop_work(&mut self, id: InstanceId, call: u32) {
        let Some(instance) = self.instances.get_mut(&id).filter(|instance| instance.is_serving()) else { return };
        let Some(sidecar) = &self.sidecar else { return instance.stage = Stage::Draining };
        instance.process.outbox.send(Frame::new(Kind::Cancel, call));
        if sidecar.version.is_some() && !sidecar.is_shared {
            self.retire();
        }
    }
}
