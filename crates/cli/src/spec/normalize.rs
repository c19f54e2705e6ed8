//! Gives one form to the many ways of writing an object, so that equal objects compare equal.
//!
//! Fission reads specs as Go does: names match in any case, and what is missing, `null` or empty is all the same.

use meitner_resources::says_something;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// What is wrong, and with which field.
#[derive(Debug, thiserror::Error)]
#[error("{field}: {why}")]
pub struct FieldError {
    pub field: String,
    pub why: String,
}

/// The fields that the type does not have are added to `unknown`.
pub fn normalize<T: JsonSchema + DeserializeOwned>(value: Value, unknown: &mut Vec<String>) -> Result<T, FieldError> {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let texts = json!({ "type": "object", "additionalProperties": { "type": "string" } });
    let metadata = json!({ "name": { "type": "string" }, "namespace": { "type": "string" }, "labels": texts, "annotations": texts });
    schema["properties"]["metadata"] = json!({ "type": "object", "properties": metadata, "isOpen": true });
    schema["properties"]["apiVersion"] = json!({});
    schema["properties"]["kind"] = json!({});
    serde_path_to_error::deserialize(coerce(value, &schema, "", unknown)).map_err(|error| {
        let field = error.path().to_string();
        if field == "." && error.inner().to_string() == "missing field `metadata`" {
            return FieldError { field: "metadata.name".into(), why: "give the object a name".into() };
        }
        let is_unquoted = error.inner().to_string().ends_with("expected a string");
        let advice = if is_unquoted { "; put text in quotes" } else { "" };
        FieldError { field, why: format!("{:.300}{advice}", error.inner().to_string()) }
    })
}

/// Gives a value the type that the schema asks for, where that loses nothing.
fn coerce(value: Value, schema: &Value, path: &str, unknown: &mut Vec<String>) -> Value {
    match (value, schema["type"].as_str()) {
        (Value::Object(fields), _) if schema["properties"].is_object() => coerce_fields(fields, schema, path, unknown),
        (Value::Object(entries), _) => {
            let each = &schema["additionalProperties"];
            // In a map of text, `key:` is an empty one. In Kubernetes' own types, `{}` can have a meaning.
            let entries = entries.into_iter().filter(|(_, value)| !value.is_null() || each.is_object());
            Value::Object(entries.map(|(key, value)| (key, coerce(value, each, path, unknown))).collect())
        }
        (Value::Array(items), _) => {
            let items = items.into_iter().filter(|item| !item.is_null());
            items.map(|item| coerce(item, &schema["items"], path, unknown)).collect()
        }
        (Value::Null, Some("object")) => coerce(json!({}), schema, path, unknown),
        (Value::Null, Some("string")) => "".into(),
        (Value::Null, Some("integer")) => 0.into(),
        (Value::Bool(truth), Some("string")) => truth.to_string().into(),
        // Not one with a point, which may have lost zeros.
        (Value::Number(number), Some("string")) if !number.is_f64() => number.to_string().into(),
        (Value::String(text), Some("boolean")) => match text.to_ascii_lowercase().as_str() {
            "y" | "yes" | "on" => true.into(),
            "n" | "no" | "off" => false.into(),
            _ => text.into(),
        },
        // Not one with a zero in front, which may be meant as octal.
        (Value::String(text), Some("integer")) => match text.parse::<i64>() {
            Ok(number) if number.to_string() == text => number.into(),
            _ => text.into(),
        },
        (value, _) => value,
    }
}

fn coerce_fields(mut given: Map<String, Value>, schema: &Value, path: &str, unknown: &mut Vec<String>) -> Value {
    let mut fields = Map::new();
    for (name, own) in schema["properties"].as_object().into_iter().flatten() {
        // The exact spelling wins over one in another case.
        let key = given.keys().filter(|key| key.eq_ignore_ascii_case(name)).min_by_key(|key| *key != name).cloned();
        let value = key.and_then(|key| given.remove(&key)).filter(|value| says_something(name, value));
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        if value.is_none() && !is_required {
            continue;
        }
        let value = coerce(value.unwrap_or_default(), own, &format!("{path}{name}."), unknown);
        if is_required || says_something(name, &value) {
            fields.insert(name.clone(), value);
        }
    }
    if schema["isOpen"].is_null() {
        unknown.extend(
            given.iter().filter(|(name, value)| says_something(name, value)).map(|(key, _)| format!("{path}{key}")),
        );
    }
    fields.into()
}
