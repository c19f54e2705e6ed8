//! A cluster stores an object without the fields that its CRD lacks, as Fission's older ones do.

use serde_json::Value;

use crate::ApiVersion;

/// Says which field was lost in storing an object.
pub fn dropped_field(sent: &Value, stored: &Value) -> Option<String> {
    let path = first_dropped(&sent["spec"], &stored["spec"]).filter(|_| sent["apiVersion"] == ApiVersion::TEXT)?;
    Some(format!(
        "it was stored without spec{path}, which this cluster's CRDs lack; the operator can apply `meitner crds`"
    ))
}

fn first_dropped(sent: &Value, stored: &Value) -> Option<String> {
    match sent {
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| first_dropped(item, &stored[index])),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| match &stored[name] {
            Value::Null => says_something(name, field).then(|| format!(".{name}")),
            kept => Some(format!(".{name}{}", first_dropped(field, kept)?)),
        }),
        _ => None,
    }
}

/// Whether a field differs from one that is left out.
pub fn says_something(name: &str, value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        // It is switched on by being there.
        Value::Object(fields) => !fields.is_empty() || name == "streaming",
        Value::Bool(_) | Value::Number(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_field_that_said_something_is_missed() {
        let stored = json!({ "spec": { "secrets": [{ "name": "a" }] } });
        let dropped = |spec: Value| dropped_field(&json!({ "apiVersion": ApiVersion::TEXT, "spec": spec }), &stored);
        assert_eq!(dropped(json!({ "secrets": [{ "name": "a", "mountPath": "" }], "env": [], "tool": null })), None);
        assert!(dropped(json!({ "secrets": [{ "mountPath": "b" }] })).unwrap().contains("spec.secrets.mountPath,"));
        assert!(dropped(json!({ "streaming": {} })).unwrap().contains("spec.streaming,"));
    }
}
