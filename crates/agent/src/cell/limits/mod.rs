//! Holds each function to its share of the cell's memory, scratch space and processes, so that none is stopped for
//! another's sake.

mod memory;
mod processes;
mod scratch;
mod volume;

use std::collections::HashSet;

use processes::LimitReached;
pub use processes::ProcessLimitCause;
use rustix::process::Pid;
use tokio::time::Instant;

use super::Cell;
use crate::host::Host;

/// After counting processes or files, the agent does other things for this many times as long.
const REST_FACTOR: u32 = 20;

/// What the checks remember from one upkeep to the next.
pub struct LimitState {
    scan_due: Instant,
    /// Processes of instances that are gone were still there at the last scan, or have not been looked for.
    pub has_orphans: bool,
    /// Some instance has processes besides its own, which may grow while no call runs.
    pub has_subprocesses: bool,
    files_due: Instant,
    files: scratch::FileState,
    /// When memory was last freed; the kernel's figures lag behind.
    freed_at: Option<Instant>,
    /// The cell's memory at the last check.
    used_bytes: u64,
    /// The processes that wait until the cell is no longer full, or no longer holds still.
    pub paused: HashSet<Pid>,
    /// Its volume is being copied.
    is_holding_still: bool,
    has_filled_volume: bool,
    /// The most processes and threads with which the cell has been seen to have room for more.
    proven_tasks: u64,
    /// When one instance last took the cell to its limit of processes.
    process_limit_reached: Option<LimitReached>,
}

impl LimitState {
    pub fn new(now: Instant) -> Self {
        Self {
            scan_due: now,
            has_orphans: false,
            has_subprocesses: false,
            files_due: now,
            files: Default::default(),
            freed_at: None,
            used_bytes: 0,
            paused: HashSet::new(),
            is_holding_still: false,
            has_filled_volume: false,
            proven_tasks: 0,
            process_limit_reached: None,
        }
    }
}

impl<H: Host> Cell<H> {
    pub(super) fn enforce_limits(&mut self) {
        self.tend_volume();
        self.pause_if_needed();
        if self.now >= self.limits.scan_due {
            self.scan_processes();
            self.enforce_process_limit();
        }
        self.enforce_scratch_limits();
        self.enforce_memory_limits();
        if self.limits.has_orphans {
            self.scan_processes();
        }
    }
}
