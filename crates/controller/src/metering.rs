//! Counts the memory that tenants' cells hold, by their limits, which no tenant can make look smaller.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use meitner_cells::{CellEvent, CellId, CellState, Cells};
use meitner_records::{Account, Meter, Owner};
use meitner_wire::usage::Amounts;

const INTERVAL: Duration = Duration::from_secs(2);

/// A cell from when it is up until it has failed or gone.
struct MeteredCell {
    account: Arc<Account>,
    mib: u64,
    counted_until: Instant,
}

impl MeteredCell {
    fn count(&mut self) {
        let passed_ms = self.counted_until.elapsed().as_millis() as u64;
        self.counted_until += Duration::from_millis(passed_ms);
        self.account.add(Amounts { memory_mib_ms: self.mib * passed_ms, ..Amounts::default() });
    }
}

/// It may be run again: it begins with the cells that there are.
pub async fn meter_cells(cells: Arc<dyn Cells>, meter: Arc<Meter>) {
    let mut metered = HashMap::<CellId, MeteredCell>::new();
    let mut events = cells.watch();
    let mut ticks = tokio::time::interval(INTERVAL);
    loop {
        tokio::select! {
            _ = ticks.tick() => {
                for cell in metered.values_mut() {
                    cell.count();
                }
            }
            Some(event) = events.next() => match event {
                CellEvent::Changed(cell, CellState::Up(_)) => {
                    let account = meter.account(Owner::new(&cell.group.namespace, &cell.group.tenant_uid), None);
                    let mib = cells.memory_limit(&cell).unwrap_or(0) >> 20;
                    metered.entry(cell).or_insert(MeteredCell { account, mib, counted_until: Instant::now() });
                }
                CellEvent::Changed(cell, CellState::Failed(_) | CellState::Gone(_)) => {
                    if let Some(mut cell) = metered.remove(&cell) {
                        cell.count();
                    }
                }
                _ => {}
            },
        }
    }
}
