//! Limits for calls that answer bit by bit, which a timeout would cut off.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::function::positive;
use crate::rules::{Invalid, require};
use crate::{DEFAULT_TIMEOUT_SECONDS, FunctionSpec, MAX_TIMEOUT_SECONDS, given};

pub const STREAMING_PROTOCOLS: [&str; 4] = ["auto", "sse", "chunked", "websocket"];

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Streaming {
    /// `auto`, `sse`, `chunked` or `websocket`. Each works whichever is named.
    pub protocol: Option<String>,
    /// How long a call may send nothing. 0 means 60.
    pub idle_timeout_seconds: Option<i64>,
    /// How long a call may take in all. 0 means a day, which is the most.
    pub max_duration_seconds: Option<i64>,
}

fn seconds(field: Option<i64>, default: u32) -> Duration {
    Duration::from_secs(positive(field, default).min(MAX_TIMEOUT_SECONDS).into())
}

impl Streaming {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let is_known = given(&self.protocol).is_none_or(|protocol| STREAMING_PROTOCOLS.contains(&protocol));
        require(is_known, "streaming.protocol", format!("must be one of {}", STREAMING_PROTOCOLS.join(", ")))?;
        for (field, value) in [
            ("streaming.idleTimeoutSeconds", self.idle_timeout_seconds),
            ("streaming.maxDurationSeconds", self.max_duration_seconds),
        ] {
            let is_within = (0..=MAX_TIMEOUT_SECONDS.into()).contains(&value.unwrap_or(0));
            require(is_within, field, format!("must be from 0 to {MAX_TIMEOUT_SECONDS}"))?;
        }
        Ok(())
    }
}

impl FunctionSpec {
    /// How long a call may take: its timeout, unless it streams.
    pub fn longest_call(&self) -> Duration {
        match &self.streaming {
            Some(streaming) => seconds(streaming.max_duration_seconds, MAX_TIMEOUT_SECONDS),
            None => self.timeout(),
        }
    }

    /// How long a call may send nothing, if it streams.
    pub fn longest_silence(&self) -> Option<Duration> {
        self.streaming.as_ref().map(|streaming| seconds(streaming.idle_timeout_seconds, DEFAULT_TIMEOUT_SECONDS))
    }
}
