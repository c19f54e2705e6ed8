//! Objects read back as they were written, in the forms that Fission's users and its CLI write.

#![cfg(test)]

use std::time::Duration;

use meitner_resources::*;
use serde_json::{Value, json};

fn object(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": "a", "namespace": "shop"}, "spec": spec})
}

fn round_trip<T: Object>(spec: Value, status: Option<Value>) {
    let mut written = object(T::kind().name, spec);
    if let Some(status) = status {
        written["status"] = status;
    }
    let read: T = serde_json::from_value(written.clone()).unwrap();
    assert_eq!(serde_json::to_value(read).unwrap(), written);
}

#[test]
fn every_field_of_every_kind_survives() {
    let (container, pod) = (json!({"name": "py"}), json!({"containers": [{"name": "py"}]}));
    let own = json!({"name": "py", "namespace": "shop"});
    let function = json!({"type": "function-weights", "name": "", "functionweights": {"a": 80, "b": 20}});
    let resources = json!({"limits": {"memory": "128Mi"}});
    round_trip::<Environment>(
        json!({"version": 3, "runtime": {"image": "i", "container": container, "podspec": pod},
            "builder": {"image": "b", "command": "build", "container": container, "podspec": pod}, "poolsize": 3,
            "resources": resources, "terminationGracePeriod": 360, "keeparchive": false, "imagepullsecret": "s",
            "allowedFunctionsPerContainer": "single", "allowAccessToExternalNetwork": true}),
        None,
    );
    round_trip::<Package>(
        json!({"environment": own, "source": {"type": "literal", "literal": "aGk="}, "buildcmd": "make",
            "deployment": {"type": "url", "url": "https://example.com/a", "checksum": {"type": "sha256", "sum": "00"}}}),
        Some(json!({"buildstatus": "failed", "buildlog": "no", "lastUpdateTimestamp": "2026-01-02T03:04:05Z"})),
    );
    round_trip::<Function>(
        json!({"environment": own, "secrets": [own], "configmaps": [own], "resources": resources, "podspec": pod,
            "package": {"packageref": {"name": "p", "namespace": "shop", "resourceversion": "7"}, "functionName": "f"},
            "functionTimeout": 5, "idletimeout": 0, "concurrency": 2, "requestsPerPod": 3, "onceOnly": true,
            "retainPods": 1, "InvokeStrategy": {"StrategyType": "execution", "ExecutionStrategy": {
                "ExecutorType": "newdeploy", "MinScale": 1, "MaxScale": 2, "TargetCPUPercent": 50,
                "SpecializationTimeout": 120, "hpaMetrics": [{"type": "Resource"}], "hpaBehavior": {"scaleUp": {}}}}}),
        None,
    );
    round_trip::<HTTPTrigger>(
        json!({"functionref": function, "relativeurl": "/a", "prefix": "", "keepPrefix": true, "methods": ["GET"],
            "method": "", "host": "h", "createingress": true,
            "ingressconfig": {"host": "*", "path": "/a", "tls": "t", "annotations": {"k": "v"}}}),
        None,
    );
    round_trip::<TimeTrigger>(
        json!({"cron": "@daily", "functionref": function, "method": "GET", "subpath": "/"}),
        None,
    );
    round_trip::<KubernetesWatchTrigger>(
        json!({"namespace": "shop", "type": "pod", "labelselector": {"k": "v"}, "functionref": function}),
        None,
    );
    round_trip::<MessageQueueTrigger>(
        json!({"functionref": function, "mqtkind": "keda", "messageQueueType": "kafka", "topic": "t", "respTopic": "r",
            "errorTopic": "e", "maxRetries": 1, "contentType": "text/plain", "pollingInterval": 30, "cooldownPeriod": 3,
            "minReplicaCount": 0, "maxReplicaCount": 9, "metadata": {"k": "v"}, "secret": "s", "podspec": pod}),
        None,
    );
    round_trip::<CanaryConfig>(
        json!({"trigger": "t", "newfunction": "n", "oldfunction": "o", "weightincrement": 20, "duration": "2m",
            "failurethreshold": 10, "failureType": "status-code"}),
        Some(json!({"status": "pending"})),
    );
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
    assert_eq!((spec.executor(), spec.entrypoint()), ("poolmgr", None));
}

#[test]
fn a_function_cannot_refer_to_another_namespace() {
    assert!(rules::function(&function("shop")).is_ok());
    let refusal = rules::function(&function("bank")).unwrap_err();
    assert_eq!(refusal.to_string(), "package must be in the function's own namespace");
}
