use std::collections::BTreeMap;

use meitner_resources::{CorsConfig, FeatureChange, InvocationConfig, StateConfig};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::tools::ToolSetting;

/// A field that is left out stays as it is.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Settings {
    /// Default `<prefix>/<name>`.
    pub route: Option<String>,
    /// Default `["GET"]` for a handler, and all for an app.
    pub methods: Option<Vec<String>>,
    /// Anyone may call it, with no token.
    pub public: Option<bool>,
    /// All its environment variables.
    pub env: Option<BTreeMap<String, String>>,
    /// All the secrets that it can read.
    pub secrets: Option<Vec<String>>,
    /// All the variables that it takes from secrets: each is `SECRET`, `SECRET/KEY` or `SECRET/KEY:VARIABLE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env_from_secrets: Option<Vec<String>>,
    /// Which other origins' pages may call it, as in the HTTPTrigger's `spec.corsConfig`. An empty object is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub cors: Option<Box<CorsConfig>>,
    /// How long from now until it is deleted, such as `30m`, `12h` or `7d`. `null` is for ever.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Option::is_none")]
    pub ttl: Option<String>,
    /// An alias that the route follows instead of the latest code. An empty one is none.
    pub alias: Option<String>,
    /// Or a version.
    pub version: Option<String>,
    /// `async` has the route queue every call. An empty one does not.
    pub invocation_mode: Option<String>,
    /// How queued calls are tried, as in the Function's `spec.invocation`.
    #[schema(value_type = Option<Object>)]
    pub invocation: Option<Box<InvocationConfig>>,
    /// Its keyspace and the limits there, as in the Function's `spec.state`. An empty object is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub state: Option<Box<StateConfig>>,
    /// Makes it a tool for agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolSetting>,
    /// The name of its volume. An empty one is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<String>,
    /// A command that runs once before new code goes live. An empty one goes back to what the Procfile says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// `none` or `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// Each call gets a new instance, with new files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fresh: Option<bool>,
    /// What follows the name of each function that it calls, and of each topic that it publishes to, such as `-staging`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suffix: Option<String>,
}

/// Has `features` give those of a body's fields that make up a [`FeatureChange`].
macro_rules! with_features {
    ($body:ty) => {
        impl $body {
            pub fn features(&self) -> FeatureChange {
                FeatureChange {
                    state: self.state.clone(),
                    tool: self.tool.clone().map(|tool| Box::new(tool.into())),
                    invocation: self.invocation.clone(),
                    volume: self.volume.clone(),
                    network: self.network.clone(),
                    fresh: self.fresh,
                    release: self.release.clone(),
                    procfile_release: None,
                    suffix: self.suffix.clone(),
                }
            }
        }
    };
}
with_features!(Settings);
with_features!(super::DeployRequest);

/// Tells `null` from a field that is left out.
fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    Ok(Some(text.unwrap_or_default()))
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Patched {
    pub updated: bool,
    #[serde(flatten)]
    pub settings: CurrentSettings,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CurrentSettings {
    pub route: Option<String>,
    pub methods: Vec<String>,
    pub public: bool,
    pub env: BTreeMap<String, String>,
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_from_secrets: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub cors: Option<Box<CorsConfig>>,
    pub expires_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invocation_mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub invocation: Option<Box<InvocationConfig>>,
    /// `state` in a request. A description has another field of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub state_config: Option<Box<StateConfig>>,
    #[serde(default)]
    pub keyspace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolSetting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<String>,
    /// The one that was chosen, or else the Procfile's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// Only if it is `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub suffix: String,
}
