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
use crate::budget::{Holder, Supply};
use crate::cgroups::Cgroup;

/// How long a call waits for some cell to become idle.
const PLACE_WAIT: Duration = Duration::from_secs(10);
const IDLE_POLL: Duration = Duration::from_millis(20);
const USE_POLL: Duration = Duration::from_millis(100);
/// For an idle cell to hand in its last log lines.
const GRACE: Duration = Duration::from_secs(2);

impl Shared {
    pub(super) async fn reserve(&self, is_awaited: bool) -> Result<Reservation, CellError> {
        let full = || CellError::HostFull { bound_by: self.budget.bound_by.into(), cells: self.budget.cells };
        if !is_awaited {
            let place = self.places.clone().try_acquire_owned().ok();
            return place.filter(|_| !self.is_tight.load(Ordering::Relaxed)).map(Reservation::from).ok_or_else(full);
        }
        if let Ok(place) = self.places.clone().try_acquire_owned() {
            return Ok(place.into());
        }
        tokio::select! {
            biased;
            place = timeout(PLACE_WAIT, self.places.clone().acquire_owned()) => {
                place.ok().and_then(Result::ok).map(Reservation::from).ok_or_else(full)
            }
            never = self.clear_places() => match never {},
        }
    }

    /// One at a time. The place that a cell leaves goes to whoever has waited longest, who may be another.
    async fn clear_places(&self) -> Infallible {
        loop {
            match self.idle_cells().into_iter().find(|cell| self.evict_idle(cell)) {
                Some(cell) => drop(self.cells.subscribe().wait_for(|cells| !cells.contains_key(&cell)).await),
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
            self.stop(cell, GRACE);
        }
        is_withdrawn
    }

    fn evict_busy(&self, cell: &CellId, supply: Supply) {
        let cause = format!("the server ran out of {}, and this tenant's cells held the most", supply.name());
        if self.cells.borrow().get(cell).is_some_and(|running| running.ousted.set(cause).is_ok()) {
            METRICS.cell_evictions.of("busy").inc();
            self.stop(cell, Duration::ZERO);
        }
    }

    /// Watches what the cells beneath `parent` use, while there are any.
    pub(super) async fn watch_use(self: Arc<Self>, parent: Cgroup) {
        while self.cells.subscribe().wait_for(|cells| !cells.is_empty()).await.is_ok() {
            sleep(USE_POLL).await;
            let (this, parent) = (self.clone(), parent.clone());
            // It may wait on the kernel's locks, while calls go on.
            let _ = spawn_blocking(move || this.relieve(&parent)).await;
            if self.cells.borrow().is_empty() {
                self.is_tight.store(false, Ordering::Relaxed);
            }
        }
    }

    fn relieve(&self, parent: &Cgroup) {
        let is_tight = self.budget.is_tight(parent.used());
        self.is_tight.store(is_tight, Ordering::Relaxed);
        if !is_tight {
            return;
        }
        for supply in Supply::ALL {
            for Holder { cell, is_idle, .. } in self.budget.victims(supply, &self.holders(parent)) {
                if *is_idle {
                    self.evict_idle(cell);
                } else {
                    self.evict_busy(cell, supply);
                }
            }
        }
    }

    fn holders(&self, parent: &Cgroup) -> Vec<Holder> {
        let idle: HashSet<_> = self.idle_cells().into_iter().collect();
        let soon = Instant::now() + GRACE;
        let mut staying = Vec::new();
        for (cell, running) in self.cells.borrow().iter() {
            if running.deadline.borrow().is_none_or(|deadline| deadline > soon) {
                staying.push(cell.clone());
            }
        }
        let holder =
            |cell: CellId| Holder { used: parent.child(&cell.name).used(), is_idle: idle.contains(&cell), cell };
        staying.into_iter().map(holder).collect()
    }
}
