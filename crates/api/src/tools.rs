//! Functions as tools for agents.

use meitner_resources::ToolConfig;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// Where the API's port speaks MCP.
pub const MCP_PATH: &str = "/mcp";

/// An empty object is none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolSetting {
    /// What the tool does, for the model that chooses it.
    #[serde(default)]
    pub description: String,
    /// A JSON Schema of its arguments. Default: any object.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub input_schema: Option<Map<String, Value>>,
    /// Default: the function's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// An alias whose version is called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
}

impl From<ToolSetting> for ToolConfig {
    fn from(ToolSetting { description, input_schema, name, alias }: ToolSetting) -> Self {
        Self { description, input_schema, tool_name: name, alias }
    }
}

impl From<ToolConfig> for ToolSetting {
    fn from(ToolConfig { description, input_schema, tool_name, alias }: ToolConfig) -> Self {
        Self { description, input_schema, name: tool_name, alias }
    }
}
