//! Idle cells sleep while the host has memory to spare, and so keep their warm processes.
//!
//! To the rest of the platform a sleeping cell has gone: it gets no call, counts against no quota and is not billed. So
//! its processes are stopped, and one that contrives to go on has a hundredth of a CPU. The freezer of cgroup v1 would
//! keep the cell from ending when the server is killed.

use std::time::Duration;

use meitner_cells::{Address, CellId, CellState, Group};
use meitner_telemetry::METRICS;
use rustix::process::{Signal, kill_process};
use tokio::time::Instant;

use super::{RunningCell, Shared};
use crate::cgroups::Cgroup;

/// How long a cell that has no call gets to hand in its last log lines, and to shelve its code.
pub(super) const GRACE: Duration = Duration::from_secs(2);

impl Shared {
    /// Says whether it sleeps now.
    pub(super) fn put_to_sleep(&self, id: &CellId) -> bool {
        let may_sleep = self.settings.lets_cells_sleep && !id.group.is_job();
        let Some(cgroup) = self.cgroup_of(id).filter(|_| may_sleep) else { return false };
        if !self.activity.get().is_some_and(|activity| activity.withdraw(id)) {
            return false;
        }
        let cells = self.cells.borrow();
        let Some(cell) = cells.get(id) else { return false };
        let mut asleep_since = cell.asleep_since.lock();
        if cell.deadline.borrow().is_some() {
            return false;
        }
        signal_all(&cgroup, cell, Signal::STOP);
        *asleep_since = Some(Instant::now());
        let _ = cgroup.limit_cpu(0);
        METRICS.cells_asleep.inc();
        self.announce(id, CellState::Gone(None));
        true
    }

    pub(super) fn wake(&self, group: &Group) -> Option<String> {
        let cells = self.cells.borrow();
        let (id, _) = cells.iter().find(|&(id, cell)| id.group == *group && self.resume(id, cell))?;
        self.announce(id, CellState::Up(Address::Abstract(self.socket_name(id))));
        Some(id.name.clone())
    }

    /// Lets its processes go on, and says whether it was asleep.
    pub(super) fn resume(&self, id: &CellId, cell: &RunningCell) -> bool {
        let mut asleep_since = cell.asleep_since.lock();
        let Some(cgroup) = asleep_since.take().and_then(|_| self.cgroup_of(id)) else { return false };
        let _ = cgroup.limit_cpu(cell.size.max_millicores);
        signal_all(&cgroup, cell, Signal::CONT);
        METRICS.cells_asleep.dec();
        true
    }

    /// Stops the cell that has slept longest, and gives it.
    pub(super) fn evict_sleeper(&self) -> Option<CellId> {
        let cells = self.cells.borrow();
        let sleepers = cells.iter().filter_map(|(id, cell)| Some(((*cell.asleep_since.lock())?, id)));
        let id = sleepers.min_by_key(|&(since, _)| since)?.1.clone();
        drop(cells);
        METRICS.cell_evictions.of("asleep").inc();
        self.stop_and_keep_code(&id, GRACE);
        Some(id)
    }

    fn cgroup_of(&self, id: &CellId) -> Option<Cgroup> {
        self.isolation.cgroup.as_ref().map(|parent| parent.child(&id.name))
    }
}

/// The shim is spared, because it ends the cell if the server dies.
fn signal_all(cgroup: &Cgroup, cell: &RunningCell, signal: Signal) {
    for pid in cgroup.processes().into_iter().filter(|pid| cell.shim.get() != Some(pid)) {
        let _ = kill_process(pid, signal);
    }
}
