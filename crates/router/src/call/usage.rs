//! What a call adds to its function's usage and log. All of it is seen here, outside the cell.

use std::sync::Arc;
use std::time::Instant;

use meitner_records::Account;
use meitner_resources::Object;
use meitner_wire::Failure;
use meitner_wire::logs::{Line, Stream};
use meitner_wire::usage::Amounts;

use crate::{Router, Target};

/// Counts a call when it is dropped, so also one whose client has left.
pub struct CallUsage<'a> {
    pub account: &'a Arc<Account>,
    pub is_error: bool,
    pub is_cold: bool,
}

impl Drop for CallUsage<'_> {
    fn drop(&mut self) {
        let errors = self.is_error.into();
        let cold_starts = self.is_cold.into();
        self.account.add(Amounts { calls: 1, errors, cold_starts, ..Amounts::default() });
    }
}

/// Times a call from when it goes to its cell.
pub struct Stopwatch {
    account: Arc<Account>,
    started: Instant,
    stopped: Option<Instant>,
}

impl Stopwatch {
    pub fn start(target: &Target) -> Self {
        Self { account: target.account.clone(), started: Instant::now(), stopped: None }
    }

    pub fn stop(&mut self) {
        self.stopped = Some(Instant::now());
    }

    /// Adds its time to the account, along with the rest.
    pub fn settle(&self, rest: Amounts) {
        let run_us = (self.stopped.unwrap_or_else(Instant::now) - self.started).as_micros() as u64;
        self.account.add(Amounts { run_us, max_us: run_us, ..rest });
    }
}

impl Router {
    /// Writes to the function's log a failure that no agent has seen.
    pub(super) fn report(&self, target: &Target, request_id: &str, failure: &Failure) {
        self.log(target, Some(request_id), &failure.message);
    }

    /// Writes lines of the platform's own to a function's log.
    pub fn log(&self, target: &Target, request_id: Option<&str>, message: &str) {
        let line = |text| Line::now(target.function.uid(), Stream::Platform, request_id, text);
        self.records.journal.write(target.account.owner.clone(), message.lines().map(line));
    }
}
