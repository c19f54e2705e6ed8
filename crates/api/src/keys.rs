//! Keys and values, as the tenant's people see them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Keyspace {
    pub name: String,
    /// These two include keys that have expired in the last minute or so.
    pub keys: u64,
    pub bytes: u64,
    /// Those that use it. With none, it is left from earlier ones.
    pub functions: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyPage {
    pub keys: Vec<ListedKey>,
    /// For the next page. Null at the end.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedKey {
    pub key: String,
    pub version: u64,
    /// Of its value.
    pub bytes: u64,
    pub expires_at: Option<String>,
}

/// It has `value` if that is text, and else `value_base64`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StoredKey {
    pub key: String,
    pub version: u64,
    pub expires_at: Option<String>,
    pub value: Option<String>,
    pub value_base64: Option<String>,
}

/// It has one of `value` and `value_base64`.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewValue {
    pub key: String,
    pub value: Option<String>,
    pub value_base64: Option<String>,
    /// How long from now until it expires, such as `90s` or `7d`. `0` is never. Default: the keyspace's, or never.
    pub ttl: Option<String>,
    /// The version that the key must have. 0 if it must be absent.
    pub if_version: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyToDelete {
    pub key: String,
    /// The version that the key must have.
    pub if_version: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WrittenKey {
    pub key: String,
    pub version: u64,
}
