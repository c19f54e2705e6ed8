//! What routers and the controller count, and hand to the console.

use std::ops::AddAssign;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Amounts {
    pub calls: u64,
    pub errors: u64,
    pub cold_starts: u64,
    pub run_us: u64,
    /// The longest call.
    pub max_us: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub memory_mib_ms: u64,
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.cold_starts += other.cold_starts;
        self.run_us += other.run_us;
        self.max_us = self.max_us.max(other.max_us);
        self.bytes_in += other.bytes_in;
        self.bytes_out += other.bytes_out;
        self.memory_mib_ms += other.memory_mib_ms;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Record {
    pub start: Timestamp,
    pub namespace: String,
    /// The namespace's UID.
    pub tenant: String,
    /// `None` for the memory of the tenant's cells.
    pub function: Option<String>,
    /// Tells it from other functions that have had its name. Sums have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function_uid: Option<String>,
    pub amounts: Amounts,
}

/// A sender numbers its batches upwards, and repeats each until it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub sender: String,
    pub number: u64,
    pub records: Vec<Record>,
}
