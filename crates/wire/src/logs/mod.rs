//! Lines for a tenant's log, as agents and the platform's roles hand them to the console.

mod splitter;
mod spool;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use splitter::Splitter;
pub use spool::Spool;

/// A longer line is split.
pub const MAX_LINE_BYTES: usize = 8 * 1024;
/// Where an agent posts an array of lines.
pub const LOGS_PATH: &str = "/internal/logs";
/// What an agent adds to its [batch's](BatchId) query from the second attempt on.
pub const RESENT: &str = "&resent";

/// A sender numbers its batches upwards, and repeats each until it is taken. The id travels as the URL's query.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchId {
    pub sender: String,
    pub number: u64,
}

impl BatchId {
    const MAX_SENDER_BYTES: usize = 64;

    /// `sender` must be random, and only letters and digits.
    pub fn first(sender: String) -> Self {
        Self { sender, number: 1 }
    }

    pub fn query(&self) -> String {
        format!("batch={}.{}", self.sender, self.number)
    }

    pub fn of_query(query: &str) -> Option<Self> {
        let (sender, number) = query.strip_prefix("batch=")?.split_once('.')?;
        let number = number.parse::<u32>().ok().filter(|_| sender.len() <= Self::MAX_SENDER_BYTES)?;
        Some(Self { sender: sender.into(), number: number.into() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub function_uid: String,
    pub time: Timestamp,
    pub stream: Stream,
    pub request_id: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
    Build,
    /// What the platform says of the function.
    Platform,
}

impl Line {
    pub fn now(function_uid: &str, stream: Stream, request_id: Option<&str>, message: impl Into<String>) -> Self {
        Self {
            function_uid: function_uid.into(),
            time: Timestamp::now(),
            stream,
            request_id: request_id.map(Into::into),
            message: message.into(),
        }
    }

    /// What it counts for against limits: its message, and a fixed amount for the rest.
    pub fn size(&self) -> usize {
        self.message.len() + 128
    }
}

/// Where a log pod asks for its function's next lines, with its service account's token. A cursor follows.
pub const OUTPUT_PATH: &str = "/internal/output/";

/// The answer there. It may have no lines, if none came for a while.
#[derive(Serialize, Deserialize)]
pub struct Output {
    pub lines: Vec<String>,
    pub cursor: u64,
}
