//! What instances print goes to the cell's own output, a line at a time, under the function's name.

use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;

/// A longer line is split.
const MAX_LINE_BYTES: u64 = 8 * 1024;
const LINES_PER_SECOND: u32 = 500;
const BYTES_PER_SECOND: usize = 256 * 1024;
const TAIL_BYTES: usize = 8 * 1024;

/// The function that an instance has loaded, once it has.
pub type Label = Arc<OnceLock<String>>;

#[derive(Clone)]
pub struct Output(Arc<Mutex<Budget>>);

struct Budget {
    since: Instant,
    lines: u32,
    bytes: usize,
}

impl Budget {
    fn new() -> Self {
        Self { since: Instant::now(), lines: 0, bytes: 0 }
    }

    fn is_spent(&self) -> bool {
        self.lines > LINES_PER_SECOND || self.bytes > BYTES_PER_SECOND
    }
}

impl Output {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Budget::new())))
    }

    pub fn say(&self, function: &str, line: &str) {
        let Ok(mut budget) = self.0.lock() else { return };
        if budget.since.elapsed() >= Duration::from_secs(1) {
            *budget = Budget::new();
        }
        if budget.is_spent() {
            return;
        }
        budget.lines += 1;
        budget.bytes += line.len();
        let line = if budget.is_spent() { "too much output; dropping the rest of this second's" } else { line };
        let _ = writeln!(std::io::stdout(), "[{function}] {line}");
    }

    /// Copies a pipe until it closes, and gives the end of what came through.
    pub async fn copy(self, pipe: pipe::Receiver, label: Label) -> String {
        let (mut pipe, mut tail) = (BufReader::with_capacity(2048, pipe), Vec::new());
        loop {
            tail.drain(..if tail.len() > 2 * TAIL_BYTES { tail.len() - TAIL_BYTES } else { 0 });
            let start = tail.len();
            if !matches!((&mut pipe).take(MAX_LINE_BYTES).read_until(b'\n', &mut tail).await, Ok(1..)) {
                return String::from_utf8_lossy(&tail).into_owned();
            }
            let line = String::from_utf8_lossy(tail[start..].trim_ascii_end());
            self.say(label.get().map_or("runtime", String::as_str), &line);
            // Most lines come from the buffer, and a flood of them must not hold up calls.
            tokio::task::coop::consume_budget().await;
        }
    }
}
