//! Holds the cells to the host's [`Budget`](crate::Budget).

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use meitner_cells::{CellError, CellId, Reservation};
use meitner_telemetry::METRICS;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::Shared;
use super::sleep::GRACE;
use crate::budget::{self, CellUsage, HostResource};
use crate::cgroups::Cgroup;

/// How long a call waits for some cell to become idle.
const PERMIT_WAIT: Duration = Duration::from_secs(10);
/// Nothing announces that a cell has become idle, because that would cost every call something.
const IDLE_POLL: Duration = Duration::from_millis(20);
const USAGE_INTERVAL: Duration = Duration::from_millis(100);

impl Shared {
    pub(super) async fn reserve(&self, is_awaited: bool) -> Result<Reservation, CellError> {
        let full = || CellError::HostFull { bound_by: self.budget.bound_by.into(), cells: self.budget.cells };
        if !is_awaited {
            let permit = self.permits.clone().try_acquire_owned().ok();
            if permit.is_none() {
                // The controller asks again.
                self.evict_sleeper();
            }
            return permit.filter(|_| !self.is_tight.load(Ordering::Relaxed)).map(Reservation::from).ok_or_else(full);
        }
        if let Ok(permit) = self.permits.clone().try_acquire_owned() {
            return Ok(permit.into());
        }
        tokio::select! {
            biased;
            permit = timeout(PERMIT_WAIT, self.permits.clone().acquire_owned()) => {
                permit.ok().and_then(Result::ok).map(Reservation::from).ok_or_else(full)
            }
            never = self.evict_for_permits() => match never {},
        }
    }

    /// Evicts idle cells one at a time. The permit that a cell leaves goes to whoever has waited longest, who may be another.
    async fn evict_for_permits(&self) -> Infallible {
        loop {
            match self.evict_sleeper().or_else(|| self.idle_cells().into_iter().find(|cell| self.evict_idle(cell))) {
                Some(cell) => {
                    let _ = self.cells.subscribe().wait_for(|cells| !cells.contains_key(&cell)).await;
                }
                None => sleep(IDLE_POLL).await,
            }
        }
    }

    fn idle_cells(&self) -> Vec<CellId> {
        self.activity.get().map(|activity| activity.idle_cells()).unwrap_or_default()
    }

    /// Says whether the cell was still idle.
    fn evict_idle(&self, cell: &CellId) -> bool {
        let is_withdrawn = self.activity.get().is_some_and(|activity| activity.withdraw(cell));
        if is_withdrawn {
            METRICS.cell_evictions.of("idle").inc();
            self.stop_and_keep_code(cell, GRACE);
        }
        is_withdrawn
    }

    /// Kills a cell with its calls, which fail with this cause.
    pub(super) fn evict_busy(&self, cell: &CellId, cause: String) {
        if self.cells.borrow().get(cell).is_some_and(|running| running.eviction_cause.set(cause).is_ok()) {
            METRICS.cell_evictions.of("busy").inc();
            self.stop(cell, Duration::ZERO);
        }
    }

    /// Watches what the cells beneath `parent` use, while there are any.
    pub(super) async fn watch_usage(self: Arc<Self>, parent: Cgroup) {
        while self.cells.subscribe().wait_for(|cells| !cells.is_empty()).await.is_ok() {
            sleep(USAGE_INTERVAL).await;
            let this = self.clone();
            let parent = parent.clone();
            // It may wait on the kernel's locks, while calls go on.
            let _ = spawn_blocking(move || this.relieve(&parent)).await;
            if self.cells.borrow().is_empty() {
                self.is_tight.store(false, Ordering::Relaxed);
            }
        }
    }

    fn relieve(&self, parent: &Cgroup) {
        let used = parent.used();
        let is_tight = self.budget.is_tight(used);
        self.is_tight.store(is_tight, Ordering::Relaxed);
        if is_tight {
            while self.evict_sleeper().is_some() {}
        } else if !self.budget.has_room_to_spare(used) || budget::is_machine_short() {
            self.evict_sleeper();
        }
        if !is_tight {
            return;
        }
        for resource in HostResource::ALL {
            for CellUsage { cell, is_idle, .. } in self.budget.victims(resource, &self.usages(parent)) {
                if *is_idle {
                    self.evict_idle(cell);
                } else {
                    let cause =
                        format!("the server ran out of {}, and this tenant's cells held the most", resource.name());
                    self.evict_busy(cell, cause);
                }
            }
        }
    }

    fn usages(&self, parent: &Cgroup) -> Vec<CellUsage> {
        let idle: HashSet<_> = self.idle_cells().into_iter().collect();
        let soon = Instant::now() + GRACE;
        let mut staying = Vec::new();
        for (cell, running) in self.cells.borrow().iter() {
            if running.deadline.borrow().is_none_or(|deadline| deadline > soon) {
                staying.push(cell.clone());
            }
        }
        let usage =
            |cell: CellId| CellUsage { used: parent.child(&cell.name).used(), is_idle: idle.contains(&cell), cell };
        staying.into_iter().map(usage).collect()
    }
}
