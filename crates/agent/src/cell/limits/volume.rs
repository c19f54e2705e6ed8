//! What the cell does for its [volume](crate::volume): it holds still while that is copied, and stops when it is full.

use meitner_wire::FailureKind;

use crate::cell::Cell;
use crate::host::Host;

impl<H: Host> Cell<H> {
    /// Says whether an instance may start now.
    pub(in crate::cell) fn enter_volume(&self) -> bool {
        self.host.volume().is_none_or(|volume| !self.limits.has_filled_volume && volume.try_enter())
    }

    pub(super) fn tend_volume(&mut self) {
        let Some(volume) = self.host.volume() else { return };
        let has_writers = self.limits.has_orphans || self.instances.values().any(|instance| instance.pool.is_some());
        if !has_writers {
            self.limits.is_holding_still = false;
            return volume.leave();
        }
        self.limits.is_holding_still = volume.is_pause_asked() || !volume.try_enter();
        if !self.limits.is_holding_still {
            return;
        }
        // A signal takes time, and until it has arrived a process can start another.
        let were_stopped = self.limits.paused.iter().all(|&pid| self.host.is_stopped(pid));
        let before = self.limits.paused.clone();
        self.scan_processes();
        self.pause_if_needed();
        let is_still = were_stopped && !before.is_empty() && self.limits.paused == before && !self.limits.has_orphans;
        if let Some(volume) = self.host.volume().filter(|_| is_still) {
            volume.leave();
        }
    }

    /// Calls that wait are not started here, because this cell's instances could go on writing.
    pub(in crate::cell) fn on_volume_full(&mut self) {
        let Some(volume) = self.host.volume() else { return };
        let failure =
            FailureKind::OutOfMemory.because(format!("the function ran out of space: {}", volume.describe_fullness()));
        self.limits.has_filled_volume = true;
        self.retire();
        let writers = self.instances.iter().filter(|(_, instance)| instance.pool.is_some());
        for id in writers.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.remove_instance(id, Some(failure.clone()));
        }
        for call in self.calls.keys().copied().collect::<Vec<_>>() {
            self.fail(call, &failure);
        }
    }
}
