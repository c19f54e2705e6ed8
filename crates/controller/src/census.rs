//! Cells in the platform's metrics.

use std::collections::HashMap;
use std::time::Instant;

use meitner_cells::{CellId, CellState};
use meitner_telemetry::{Held, METRICS};

#[derive(Default)]
pub struct Census(HashMap<CellId, Counted>);

struct Counted {
    state: &'static str,
    since: Instant,
    _held: Held,
}

impl Census {
    pub fn observe(&mut self, cell: &CellId, state: &CellState) {
        let (state, has_failed) = match state {
            CellState::Starting | CellState::Delayed(_) => (Some("starting"), false),
            CellState::Up(_) => (Some("up"), false),
            CellState::Failed(_) => (Some("failed"), true),
            CellState::Stopping => (Some("stopping"), false),
            CellState::Gone(cause) => (None, cause.is_some()),
        };
        let before = self.0.get(cell).map(|it| (it.state, it.since));
        match (before, state) {
            (Some((before, _)), Some(state)) if before == state => return,
            (Some(("starting", since)), Some("up")) => {
                METRICS.cell_start_seconds.observe(since.elapsed().as_secs_f64())
            }
            (Some(("failed", _)), _) => {}
            _ => drop(METRICS.cell_failures.inc_by(has_failed.into())),
        }
        self.0.remove(cell);
        if let Some(state) = state {
            let held = Held::new(&METRICS.cells.of(state));
            self.0.insert(cell.clone(), Counted { state, since: Instant::now(), _held: held });
        }
    }
}
