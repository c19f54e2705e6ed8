//! Waiting for what the platform reports of an object.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::cluster::Namespace;
use super::{PATIENCE, Tenant};

/// Null if the object has none of this type for its present generation.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let is_current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| is_current && condition["type"] == kind).unwrap_or(&Value::Null)
}

/// An object, a list of them, or a description with a `raw` one, without what changes when a status is written.
pub fn unreported(object: &Value) -> Value {
    if let Some(objects) = object.as_array() {
        return objects.iter().map(unreported).collect();
    }
    let mut object = object.clone();
    let raw = if object["raw"].is_object() { &mut object["raw"] } else { &mut object };
    if raw.get("metadata").is_some() {
        raw["status"].take();
        raw["metadata"]["resourceVersion"].take();
        raw["metadata"]["managedFields"].take();
    }
    object
}

/// `wanted` is a type, a truth and a reason, such as `Ready=False/LoadFailed`.
#[track_caller]
fn await_condition(read: impl Fn() -> Value, wanted: &str, in_message: &str) -> Value {
    let (kind, state) = wanted.split_once('=').unwrap();
    let (truth, reason) = state.split_once('/').unwrap();
    let started = Instant::now();
    loop {
        let object = read();
        let found = condition(&object, kind);
        let message = found["message"].as_str().unwrap_or_default();
        if found["status"] == truth && found["reason"] == reason && message.contains(in_message) {
            return object;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {wanted} ({in_message}): {}", object["status"]);
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl Tenant {
    /// Waits for a condition of the object at `/resources/<path>`, and gives the object.
    #[track_caller]
    pub fn reports(&self, path: &str, wanted: &str, in_message: &str) -> Value {
        await_condition(|| self.get(&format!("/resources/{path}")).json(), wanted, in_message)
    }
}

impl Namespace<'_> {
    /// The same for an object as `kubectl` names it.
    #[track_caller]
    pub fn reports(&self, object: &str, wanted: &str, in_message: &str) -> Value {
        await_condition(|| self.get(object), wanted, in_message)
    }
}
