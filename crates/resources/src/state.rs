//! Where a function keeps its keys, and within what limits.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::rules::{self, Invalid, MAX_LABEL, require};
use crate::{Function, FunctionSpec, Object, annotations, given};

const DEFAULT_VALUE_BYTES: u64 = 256 * 1024;
/// The most that `maxValueBytes` may be.
pub const MAX_VALUE_BYTES: u64 = 1 << 20;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateConfig {
    /// Functions that give the same name share their keys. Default: the function's name.
    pub keyspace: Option<String>,
    /// For writes that give none. Default: keys stay.
    #[serde(rename = "defaultTTL")]
    pub default_ttl: Option<String>,
    /// 0 means 262,144.
    pub max_value_bytes: Option<i64>,
    /// 0 leaves only the tenant's quota.
    pub max_keys: Option<i64>,
    /// Has no effect.
    pub backend: Option<String>,
    /// Has no effect: every instance sees the same keys.
    pub sticky: Option<Sticky>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sticky {
    pub source: Option<String>,
    pub name: Option<String>,
}

/// The limits of a [`StateConfig`], with their defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeyLimits {
    pub default_ttl: Option<Duration>,
    pub max_value_bytes: u64,
    pub max_keys: u64,
}

impl KeyLimits {
    pub const WIDEST: Self = Self { default_ttl: None, max_value_bytes: MAX_VALUE_BYTES, max_keys: u64::MAX };
}

impl Default for KeyLimits {
    fn default() -> Self {
        Self { max_value_bytes: DEFAULT_VALUE_BYTES, ..Self::WIDEST }
    }
}

pub fn check_keyspace(name: &str) -> Result<(), Invalid> {
    let is_inner = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte);
    let is_end = |character: char| character.is_ascii_alphanumeric();
    let holds =
        name.len() <= MAX_LABEL && name.bytes().all(is_inner) && name.starts_with(is_end) && name.ends_with(is_end);
    let rule = format!("must be 1 to {MAX_LABEL} lower-case letters, digits, '.' and '-', with neither sign at an end");
    require(holds, "keyspace", rule)
}

impl StateConfig {
    pub fn limits(&self) -> Result<KeyLimits, Invalid> {
        given(&self.keyspace).map(check_keyspace).transpose()?;
        let default = KeyLimits::default();
        let value_bytes = self.max_value_bytes.unwrap_or(0);
        let rule = format!("must be from 0 to {MAX_VALUE_BYTES}");
        require((0..=MAX_VALUE_BYTES as i64).contains(&value_bytes), "state.maxValueBytes", rule)?;
        let keys = self.max_keys.unwrap_or(0);
        require(keys >= 0, "state.maxKeys", "must not be negative")?;
        let ttl = given(&self.default_ttl).map(|text| rules::span("state.defaultTTL", text)).transpose()?;
        Ok(KeyLimits {
            default_ttl: ttl.filter(|ttl| !ttl.is_zero()),
            max_value_bytes: if value_bytes == 0 { default.max_value_bytes } else { value_bytes.unsigned_abs() },
            max_keys: if keys == 0 { default.max_keys } else { keys.unsigned_abs() },
        })
    }
}

impl FunctionSpec {
    /// `None` if it has the function's name.
    pub fn named_keyspace(&self) -> Option<&str> {
        given(&self.state.as_ref()?.keyspace)
    }

    /// A function whose limits break the rules does not run.
    pub fn key_limits(&self) -> KeyLimits {
        self.state.as_ref().and_then(|state| state.limits().ok()).unwrap_or_default()
    }
}

impl Function {
    pub fn keyspace(&self) -> &str {
        self.spec.named_keyspace().unwrap_or(self.name())
    }

    /// Whether it asks for its keyspace by name. Otherwise it gets nothing that a deleted function has left there.
    pub fn names_its_keyspace(&self) -> bool {
        self.spec.named_keyspace().is_some() || self.annotation(annotations::STATE_RETAIN) == Some("true")
    }
}
