//! Merges one part of a pod into another.
//!
//! A tenant or the operator may set any of hundreds of fields, so their overrides are merged as JSON, here and nowhere
//! else. k8s-openapi's `DeepMerge` has other rules: an empty text replaces a set one, items with the same key are
//! blended, and lists such as `tolerations` and `envFrom` are replaced.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// What tells the items of each list apart. Other lists are added to, but for those in [`WHOLE`].
const KEYS: [(&str, &str); 7] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("env", "name"),
    ("volumes", "name"),
    ("imagePullSecrets", "name"),
    ("volumeMounts", "mountPath"),
    ("ports", "containerPort"),
];
/// The lists that are one value.
const WHOLE: [&str; 4] = ["command", "args", "add", "drop"];

#[derive(Debug, thiserror::Error)]
#[error("its pod is malformed: {0}")]
pub struct MergeError(#[from] serde_json::Error);

/// What `overrides` sets wins. An empty text sets nothing, because Fission's CLI writes those.
pub fn merge<T: Serialize + DeserializeOwned>(base: &mut T, overrides: &T) -> Result<(), MergeError> {
    let mut merged = serde_json::to_value(&*base)?;
    merge_json(&mut merged, serde_json::to_value(overrides)?);
    *base = serde_json::from_value(merged)?;
    Ok(())
}

/// See [`merge`].
pub fn merge_json(base: &mut Value, overrides: Value) {
    let Value::Object(fields) = overrides else { return };
    for (field, value) in fields {
        if value.is_null() || value == "" {
            continue;
        }
        let slot = &mut base[&field];
        match value {
            Value::Object(_) => {
                if !slot.is_object() {
                    *slot = Value::Object(Map::new());
                }
                merge_json(slot, value);
            }
            Value::Array(items) if !WHOLE.contains(&field.as_str()) => {
                let present = slot.as_array().cloned().unwrap_or_default();
                *slot = merge_lists(&field, present, items).into();
            }
            _ => *slot = value,
        }
    }
}

fn merge_lists(field: &str, mut list: Vec<Value>, overrides: Vec<Value>) -> Vec<Value> {
    let Some(&(_, key)) = KEYS.iter().find(|(name, _)| *name == field) else {
        list.extend(overrides);
        return list;
    };
    for item in overrides.into_iter().filter(|item| item[key] != "") {
        replace_or_push(&mut list, item, |item| &item[key]);
    }
    list
}

/// Puts an item in the place of the one with its key, or else at the end.
pub fn replace_or_push<T, K: PartialEq>(list: &mut Vec<T>, item: T, key: impl Fn(&T) -> &K) {
    match list.iter_mut().find(|present| key(present) == key(&item)) {
        Some(present) => *present = item,
        None => list.push(item),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn lists_are_joined_by_their_keys_and_empty_texts_set_nothing() {
        let mut base = json!({ "image": "a", "args": ["x"], "env": [{ "name": "A", "value": "1" }, { "name": "B" }] });
        let top = json!({
            "image": "", "args": ["y"], "env": [{ "name": "A", "valueFrom": {} }], "imagePullSecrets": [{ "name": "" }],
        });
        super::merge_json(&mut base, top);
        let env = json!([{ "name": "A", "valueFrom": {} }, { "name": "B" }]);
        assert_eq!(base, json!({ "image": "a", "args": ["y"], "env": env, "imagePullSecrets": [] }));
    }
}
