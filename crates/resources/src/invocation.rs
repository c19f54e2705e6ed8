//! How a function's asynchronous calls are tried, and where their results go.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::admission::one_function;
use crate::rules::{self, Invalid, require};
use crate::{FunctionReference, given};

/// The value of the header, and of a trigger's `invocationMode`.
pub const ASYNC: &str = "async";
/// The `messageQueueType` of a tenant's own topics.
pub const BUILT_IN_TOPICS: &str = "statestore";
pub(crate) const MAX_ATTEMPTS: i64 = 100;
const MAX_HOURS: u64 = 14 * 24;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvocationConfig {
    pub retry: Option<RetryPolicy>,
    /// How long after it was accepted a call may still be tried. Default `6h`.
    pub max_age: Option<String>,
    pub on_success: Option<Destination>,
    /// For a call that has become a dead letter.
    pub on_failure: Option<Destination>,
}

/// What is told how a call has ended. It has one of its two fields.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Destination {
    pub function: Option<FunctionReference>,
    pub topic: Option<TopicReference>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicReference {
    /// `statestore`, the default.
    pub message_queue_type: Option<String>,
    pub topic: String,
}

impl Destination {
    pub fn to_function(name: &str) -> Self {
        Self { function: Some(FunctionReference::by_name(name)), topic: None }
    }

    pub fn to_topic(name: &str) -> Self {
        let topic = TopicReference { message_queue_type: Some(BUILT_IN_TOPICS.into()), topic: name.into() };
        Self { function: None, topic: Some(topic) }
    }

    fn check(&self, field: &'static str) -> Result<(), Invalid> {
        match (&self.function, &self.topic) {
            (Some(function), None) => {
                require(function.pin().is_none(), field, "must name a function, and no alias or version")?;
                one_function(function)
            }
            (None, Some(TopicReference { message_queue_type, topic })) => {
                let is_built_in = given(message_queue_type).is_none_or(|name| name == BUILT_IN_TOPICS);
                require(is_built_in, field, format!("must have a topic of the type {BUILT_IN_TOPICS}"))?;
                rules::topic(field, topic)
            }
            _ => Err(Invalid::new(field, "must have either a function or a topic")),
        }
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetryPolicy {
    /// With the first. Default 3.
    pub max_attempts: Option<i64>,
    /// Has no effect.
    pub jitter: Option<bool>,
    /// The wait after the first failure, which each further one doubles. Default `1s`.
    pub backoff_base: Option<String>,
    /// The longest wait. Default `5m`.
    pub backoff_cap: Option<String>,
}

/// An [`InvocationConfig`] with its defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Persistence {
    pub max_attempts: u32,
    base: Duration,
    cap: Duration,
    pub max_age: Duration,
}

impl Default for Persistence {
    fn default() -> Self {
        Self {
            max_attempts: 3,
            base: Duration::from_secs(1),
            cap: Duration::from_secs(5 * 60),
            max_age: Duration::from_secs(6 * 3600),
        }
    }
}

impl Persistence {
    /// The wait after so many failures.
    pub fn backoff(&self, failures: u32) -> Duration {
        self.base.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(self.cap)
    }
}

impl InvocationConfig {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        self.persistence()?;
        self.on_success.as_ref().map(|destination| destination.check("invocation.onSuccess")).transpose()?;
        self.on_failure.as_ref().map_or(Ok(()), |destination| destination.check("invocation.onFailure"))
    }

    pub fn persistence(&self) -> Result<Persistence, Invalid> {
        let retry = self.retry.clone().unwrap_or_default();
        let default = Persistence::default();
        let attempts = retry.max_attempts.filter(|&attempts| attempts != 0).unwrap_or(default.max_attempts.into());
        let rule = format!("must be from 1 to {MAX_ATTEMPTS}");
        require((1..=MAX_ATTEMPTS).contains(&attempts), "invocation.retry.maxAttempts", rule)?;
        let base = duration("invocation.retry.backoffBase", &retry.backoff_base, default.base)?;
        Ok(Persistence {
            max_attempts: attempts as u32,
            cap: duration("invocation.retry.backoffCap", &retry.backoff_cap, default.cap.max(base))?,
            max_age: duration("invocation.maxAge", &self.max_age, default.max_age)?,
            base,
        })
    }
}

fn duration(field: &'static str, text: &Option<String>, default: Duration) -> Result<Duration, Invalid> {
    let Some(text) = given(text) else { return Ok(default) };
    match rules::duration(text) {
        Some(duration) if (1..=u128::from(MAX_HOURS) * 3_600_000).contains(&duration.as_millis()) => Ok(duration),
        _ => Err(Invalid::new(field, format!("must be from 1ms to {MAX_HOURS}h, such as 30s"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(config: serde_json::Value) -> Result<Persistence, Invalid> {
        serde_json::from_value::<InvocationConfig>(config).unwrap().persistence()
    }

    #[test]
    fn the_wait_doubles_up_to_its_cap() {
        let policy = read(json!({ "retry": { "backoffBase": "500ms", "backoffCap": "0h0m3s" } })).unwrap();
        assert_eq!(
            [1, 2, 3, 4, 99].map(|failures| policy.backoff(failures).as_millis()),
            [500, 1000, 2000, 3000, 3000]
        );
        assert_eq!(read(json!({ "retry": { "maxAttempts": 0 }, "maxAge": "" })).unwrap(), Persistence::default());
        for wrong in
            [json!({ "maxAge": "-1s" }), json!({ "maxAge": "soon" }), json!({ "retry": { "maxAttempts": 101 } })]
        {
            assert!(read(wrong).is_err());
        }
    }
}
