use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Line, Stream};

/// What one cell may log: this much at once, which is also the most that may wait, and then this much a second.
const BURST_BYTES: usize = 1 << 20;
const BYTES_PER_SECOND: usize = 256 << 10;
/// Kept back for the platform's lines, so that a flood does not hide the crash that ends it.
const RESERVE_BYTES: usize = 32 << 10;
const NOTICE_PAUSE: Duration = Duration::from_secs(1);
/// How many functions can be told of their dropped lines at once.
const MAX_NOTICES: usize = 256;

/// Lines that wait to be passed on. What comes too fast is dropped, and a line in its place says so.
pub struct Spool {
    cells: usize,
    lines: Vec<Line>,
    bytes: usize,
    /// When the allowance will be whole again.
    refilled_at: Instant,
    /// How many lines were dropped, by the function's UID.
    dropped: BTreeMap<String, u64>,
    next_notice: Instant,
}

impl Spool {
    /// With the allowance of so many cells.
    pub fn for_cells(cells: usize) -> Self {
        let now = Instant::now();
        Self { cells, lines: Vec::new(), bytes: 0, refilled_at: now, dropped: BTreeMap::new(), next_notice: now }
    }

    /// Says whether the line is kept.
    pub fn push(&mut self, line: Line) -> bool {
        let reserve = if line.stream == Stream::Platform { RESERVE_BYTES } else { 0 };
        let limit = self.cells * BURST_BYTES + reserve;
        let time_for = |bytes: usize| Duration::from_secs_f64(bytes as f64 / (self.cells * BYTES_PER_SECOND) as f64);
        let now = Instant::now();
        let refilled_at = self.refilled_at.max(now) + time_for(line.size());
        if refilled_at - now > time_for(limit) || self.bytes + line.size() > limit {
            self.drop_line(line);
            return false;
        }
        self.refilled_at = refilled_at;
        self.bytes += line.size();
        self.lines.push(line);
        true
    }

    pub fn drop_line(&mut self, line: Line) {
        if self.dropped.len() < MAX_NOTICES || self.dropped.contains_key(&line.function_uid) {
            *self.dropped.entry(line.function_uid).or_default() += 1;
        }
    }

    pub fn take(&mut self) -> Vec<Line> {
        if !self.dropped.is_empty() && Instant::now() >= self.next_notice {
            self.next_notice = Instant::now() + NOTICE_PAUSE;
            for (function, count) in std::mem::take(&mut self.dropped) {
                let notice = format!("lines dropped: {count}, because they came faster than the log takes them");
                self.lines.push(Line::now(&function, Stream::Platform, None, notice));
            }
        }
        self.bytes = 0;
        std::mem::take(&mut self.lines)
    }

    /// Of the lines that wait.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// It has no lines, and nothing to tell.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.dropped.is_empty()
    }

    /// It is empty and has its whole allowance, so a new one would do the same.
    pub fn is_as_new(&self) -> bool {
        self.is_empty() && self.refilled_at <= Instant::now()
    }
}
