//! Calls that functions make, directly or through the queue.

use http::HeaderName;
use serde::{Deserialize, Serialize};

/// The most calls in a row that may each have come from the one before.
pub const MAX_DEPTH: u32 = 16;
pub const DEPTH: HeaderName = HeaderName::from_static(meitner_wire::door::DEPTH);
pub(super) const CALLER: &str = "x-meitner-caller";

/// The extension of a request that says which call it has come from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lineage {
    /// 0 for a call from outside.
    pub depth: u32,
    /// The function that has made the call.
    pub caller: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{MAX_DEPTH} calls in a row have each come from the one before, which is taken for a loop")]
pub struct TooDeep;

impl Lineage {
    /// Of a call that `caller` makes during one of this depth.
    pub fn below(depth: u32, caller: &str) -> Result<Self, TooDeep> {
        if depth < MAX_DEPTH { Ok(Self { depth: depth + 1, caller: Some(caller.into()) }) } else { Err(TooDeep) }
    }
}
