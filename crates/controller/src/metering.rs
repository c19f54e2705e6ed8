//! Counts the memory that tenants' cells hold, by their limits, which no tenant can make look smaller.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use meitner_cells::{CellEvent, CellState, Cells};
use meitner_records::{Account, Meter, Owner};
use meitner_wire::usage::Amounts;

const INTERVAL: Duration = Duration::from_secs(2);

/// A cell from when it is up until it has failed or gone.
struct Holding {
    account: Arc<Account>,
    mib: u64,
    counted_until: Instant,
}

impl Holding {
    fn count(&mut self) {
        let passed_ms = self.counted_until.elapsed().as_millis() as u64;
        self.counted_until += Duration::from_millis(passed_ms);
        self.account.add(Amounts { memory_mib_ms: self.mib * passed_ms, ..Amounts::default() });
    }
}

pub async fn meter_cells(cells: Arc<dyn Cells>, meter: Arc<Meter>) {
    let (mut holdings, mut events, mut ticks) = (HashMap::new(), cells.watch(), tokio::time::interval(INTERVAL));
    loop {
        tokio::select! {
            _ = ticks.tick() => holdings.values_mut().for_each(Holding::count),
            Some(event) = events.next() => match event {
                CellEvent::Changed(cell, CellState::Up(_)) => {
                    let account = meter.account(Owner::new(&cell.group.namespace, &cell.group.tenant_uid), None);
                    let mib = cells.memory_limit(&cell).unwrap_or(0) >> 20;
                    holdings.entry(cell).or_insert(Holding { account, mib, counted_until: Instant::now() });
                }
                CellEvent::Changed(cell, CellState::Failed(_) | CellState::Gone(_)) => {
                    holdings.remove(&cell).iter_mut().for_each(Holding::count);
                }
                _ => {}
            },
        }
    }
}
