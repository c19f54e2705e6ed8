//! Cells in the platform's metrics.

use std::collections::HashMap;
use std::time::Instant;

use meitner_cells::{CellId, CellState};
use meitner_telemetry::{Held, METRICS};

#[derive(Default)]
pub struct CellMetrics(HashMap<CellId, Counted>);

struct Counted {
    phase: Phase,
    since: Instant,
    _gauge: Held,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Up,
    Failed,
    Stopping,
}

impl Phase {
    /// `None` for a cell that has gone.
    fn of(state: &CellState) -> Option<Self> {
        match state {
            CellState::Starting | CellState::Delayed(_) => Some(Self::Starting),
            CellState::Up(_) => Some(Self::Up),
            CellState::Failed(_) => Some(Self::Failed),
            CellState::Stopping => Some(Self::Stopping),
            CellState::Gone(_) => None,
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Up => "up",
            Self::Failed => "failed",
            Self::Stopping => "stopping",
        }
    }
}

impl CellMetrics {
    pub fn observe(&mut self, cell: &CellId, state: &CellState) {
        let phase = Phase::of(state);
        let before = self.0.get(cell).map(|counted| (counted.phase, counted.since));
        match (before, phase) {
            (Some((before, _)), Some(phase)) if before == phase => return,
            (Some((Phase::Starting, since)), Some(Phase::Up)) => {
                METRICS.cell_start_seconds.observe(since.elapsed().as_secs_f64());
            }
            // Its failure has been counted.
            (Some((Phase::Failed, _)), _) => {}
            _ if state.failure().is_some() => {
                METRICS.cell_failures.inc();
            }
            _ => {}
        }
        self.0.remove(cell);
        if let Some(phase) = phase {
            let gauge = Held::new(&METRICS.cells.of(phase.label()));
            self.0.insert(cell.clone(), Counted { phase, since: Instant::now(), _gauge: gauge });
        }
    }
}
