//! What differs when the code runs in another container. An image loads one function and cannot be made to forget it,
//! so where a built-in runtime would get a new instance, the cell makes way for a new one.

use meitner_wire::{Failure, FailureKind, Frame, Kind};

use super::Cell;
use super::calls::CallId;
use super::instances::InstanceStage;
use crate::event::{InstanceId, PoolId};
use crate::host::{Host, Process};

impl<H: Host> Cell<H> {
    /// Whether its first function is its only one.
    pub(super) fn is_dedicated(&self) -> bool {
        self.settings.sidecar.as_ref().is_some_and(|sidecar| !sidecar.is_shared)
    }

    /// If its function takes one call in each instance, a dedicated cell takes one call, and retires.
    pub(super) fn admit_to_single_use_cell(&mut self, pool: PoolId) -> Result<(), Failure> {
        let Some(pool) = self.pools.get(&pool) else { return Ok(()) };
        if pool.revision.once && self.is_dedicated() {
            if pool.called_at.is_some() {
                return Err(FailureKind::Unavailable.because("its cell is spent"));
            }
            self.retire();
        }
        Ok(())
    }

    pub(super) fn on_outdated(&mut self, pool: PoolId) {
        match &self.settings.sidecar {
            // Its Deployment replaces the pod.
            Some(sidecar) if sidecar.pinned.is_some() => {}
            _ if self.is_dedicated() => self.retire(),
            _ => self.outdate(pool),
        }
    }

    /// Stops the work of a call that has timed out, as far as that can be done.
    pub(super) fn stop_work(&mut self, id: InstanceId, call: CallId) {
        let Some(instance) = self.instances.get_mut(&id).filter(|instance| instance.is_serving()) else { return };
        let Some(sidecar) = &self.settings.sidecar else {
            instance.stage = InstanceStage::Draining;
            return;
        };
        instance.process.send(Frame::new(Kind::Cancel, call));
        if sidecar.version.is_some() && !sidecar.is_shared {
            self.retire();
        }
    }
}
