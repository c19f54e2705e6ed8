use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// Default GET.
    pub method: Option<String>,
    /// What the function sees, with any query. Default `/`.
    pub path: Option<String>,
    /// An object, or an array of names and values.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub headers: Option<Headers>,
    pub body: Option<String>,
    pub body_base64: Option<String>,
    /// An alias to call instead of the latest code.
    pub alias: Option<String>,
    /// Or a version.
    pub version: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be an object of texts, or an array of [name, value]")]
pub enum Headers {
    Object(BTreeMap<String, String>),
    Pairs(Vec<(String, String)>),
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Invoked {
    /// The function's own, even 500.
    pub status: u16,
    pub latency_ms: u64,
    /// The body as text.
    pub response_raw: String,
    /// The body, if it is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_base64: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub request_id: String,
    /// The call waited for an instance to load.
    pub cold: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Loaded {
    pub loaded: bool,
    pub package: String,
}
