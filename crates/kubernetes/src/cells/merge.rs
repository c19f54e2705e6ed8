//! Lays one part of a pod over another, as JSON.

use serde_json::Value;

/// What tells the items of each list apart. Other lists are added to, but for those that are one value.
const KEYS: [(&str, &str); 7] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("env", "name"),
    ("volumes", "name"),
    ("imagePullSecrets", "name"),
    ("volumeMounts", "mountPath"),
    ("ports", "containerPort"),
];
const WHOLE: [&str; 4] = ["command", "args", "add", "drop"];

/// What `top` sets wins. An empty text sets nothing, because Fission's CLI writes those.
pub fn lay_over(base: &mut Value, top: Value) {
    let Value::Object(fields) = top else { return };
    for (field, value) in fields.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
        match (&mut base[&field], value) {
            (slot, value @ Value::Object(_)) => {
                if !slot.is_object() {
                    *slot = Value::Object(Default::default());
                }
                lay_over(slot, value);
            }
            (slot, Value::Array(items)) if !WHOLE.contains(&field.as_str()) => {
                let key = KEYS.iter().find(|(list, _)| *list == field).map(|(_, key)| *key);
                let mut all = slot.as_array().cloned().unwrap_or_default();
                for item in items.into_iter().filter(|item| key.is_none_or(|key| item[key] != "")) {
                    match key.and_then(|key| all.iter_mut().find(|old| old[key] == item[key])) {
                        Some(old) => *old = item,
                        None => all.push(item),
                    }
                }
                *slot = all.into();
            }
            (slot, value) => *slot = value,
        }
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
        super::lay_over(&mut base, top);
        let env = json!([{ "name": "A", "valueFrom": {} }, { "name": "B" }]);
        assert_eq!(base, json!({ "image": "a", "args": ["y"], "env": env, "imagePullSecrets": [] }));
    }
}
