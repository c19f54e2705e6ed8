//! Objects read back as they were written, in the forms that Fission's users and its CLI write.

#![cfg(test)]

use std::time::Duration;

use meitner_resources::admission::Admissible;
use meitner_resources::*;
use serde_json::{Value, json};

fn object(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": "a", "namespace": "shop"}, "spec": spec})
}

fn round_trip<T: Object>() {
    let objects: Vec<Value> = serde_json::from_str(include_str!("every_field.json")).unwrap();
    let written = objects.into_iter().find(|object| object["kind"] == T::kind().name).unwrap();
    let read: T = serde_json::from_value(written.clone()).unwrap();
    assert_eq!(serde_json::to_value(read).unwrap(), written);
}

#[test]
fn every_field_of_every_kind_survives() {
    round_trip::<Environment>();
    round_trip::<Package>();
    round_trip::<Function>();
    round_trip::<HTTPTrigger>();
    round_trip::<TimeTrigger>();
    round_trip::<KubernetesWatchTrigger>();
    round_trip::<MessageQueueTrigger>();
    round_trip::<CanaryConfig>();
    round_trip::<FunctionVersion>();
    round_trip::<FunctionAlias>();
}

#[test]
fn built_in_and_stock_images_name_their_language() {
    for (image, language) in [
        ("meitner/python", Some(Language::Python)),
        ("localhost:5000/meitner/nodejs:0.1.0", Some(Language::Nodejs)),
        ("ghcr.io/fission/python-env", Some(Language::Python)),
        ("fission/node-env-22:1.32@sha256:00", Some(Language::Nodejs)),
        ("ghcr.io/fission/python-fastapi-env", Some(Language::Python)),
        ("example.com/mine/python-env", None),
        ("python", None),
    ] {
        assert_eq!(Language::of_image(image), language, "{image}");
    }
}

fn function(package_namespace: &str) -> Function {
    let spec = json!({"environment": {"name": "py", "namespace": ""}, "secrets": null, "configmaps": null,
        "package": {"packageref": {"name": "p", "namespace": package_namespace}, "functionName": ""}, "resources": {},
        "functionTimeout": 0, "concurrency": 0, "requestsPerPod": 0,
        "InvokeStrategy": {"StrategyType": "", "ExecutionStrategy": {"ExecutorType": ""}}});
    serde_json::from_value(object("Function", spec)).unwrap()
}

#[test]
fn zero_values_mean_the_defaults() {
    let spec = function("shop").spec;
    assert_eq!(spec.timeout(), Duration::from_secs(60));
    assert_eq!((spec.max_instances(), spec.calls_per_instance()), (500, 1));
    assert_eq!((spec.executor().name(), spec.entrypoint()), ("poolmgr", None));
}

#[test]
fn a_function_cannot_refer_to_another_namespace() {
    assert!(function("shop").check().is_ok());
    let refusal = function("bank").check().unwrap_err();
    assert_eq!(refusal.to_string(), "package must be in the object's own namespace");
}
