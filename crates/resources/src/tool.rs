//! How a function is offered to agents.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::object::Embedded;
use crate::rules::{self, Invalid, require};
use crate::{Function, Object, Pin, given};

const MAX_DESCRIPTION_BYTES: usize = 8 * 1024;
const MAX_SCHEMA_BYTES: usize = 32 * 1024;
const MAX_NAME_BYTES: usize = 64;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolConfig {
    /// What the tool does, for the model that chooses it.
    #[serde(default)]
    pub description: String,
    /// A JSON Schema of its arguments. Default: any object.
    #[schemars(with = "Option<Embedded>")]
    pub input_schema: Option<Map<String, Value>>,
    /// Default: the function's name.
    pub tool_name: Option<String>,
    /// An alias whose version is called.
    pub alias: Option<String>,
}

impl ToolConfig {
    pub fn check(&self) -> Result<(), Invalid> {
        let is_described = !self.description.trim().is_empty() && self.description.len() <= MAX_DESCRIPTION_BYTES;
        require(is_described, "tool.description", format!("must be 1 to {MAX_DESCRIPTION_BYTES} bytes of text"))?;
        if let Some(name) = given(&self.tool_name) {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let rule = format!("must be 1 to {MAX_NAME_BYTES} letters, digits, '_' and '-'");
            require(is_plain && name.len() <= MAX_NAME_BYTES, "the tool's name", rule)?;
        }
        if let Some(schema) = &self.input_schema {
            check_schema(schema)?;
        }
        given(&self.alias).map_or(Ok(()), |alias| rules::label("tool.alias", alias))
    }

    pub fn pin(&self) -> Option<Pin> {
        given(&self.alias).map(|alias| Pin::Alias(alias.into()))
    }
}

/// Clients refuse a whole list of tools for one schema that lacks this shape.
fn check_schema(schema: &Map<String, Value>) -> Result<(), Invalid> {
    const FIELD: &str = "the tool's input schema";
    require(schema.get("type").is_some_and(|kind| kind == "object"), FIELD, r#"must have "type": "object""#)?;
    let are_schemas = |all: &Value| all.as_object().is_some_and(|all| all.values().all(Value::is_object));
    require(schema.get("properties").is_none_or(are_schemas), FIELD, "must have an object for each of its properties")?;
    let are_names = |all: &Value| all.as_array().is_some_and(|all| all.iter().all(Value::is_string));
    require(schema.get("required").is_none_or(are_names), FIELD, "must have a list of names as `required`")?;
    let size = serde_json::to_vec(schema).map_or(usize::MAX, |json| json.len());
    require(size <= MAX_SCHEMA_BYTES, FIELD, format!("must be at most {} KiB as JSON", MAX_SCHEMA_BYTES / 1024))
}

impl Function {
    /// `None` unless it is a tool.
    pub fn tool_name(&self) -> Option<&str> {
        Some(given(&self.spec.tool.as_ref()?.tool_name).unwrap_or(self.name()))
    }
}

/// The tools among a tenant's functions, by name. Of two with one name the older counts, so none can be taken over.
pub fn offered_tools(mut functions: Vec<Arc<Function>>) -> Vec<Arc<Function>> {
    functions.retain(|function| function.spec.tool.as_ref().is_some_and(|tool| tool.check().is_ok()));
    functions.sort_by(|a, b| (a.tool_name(), a.created_at(), a.name()).cmp(&(b.tool_name(), b.created_at(), b.name())));
    functions.dedup_by(|later, earlier| later.tool_name() == earlier.tool_name());
    functions
}
