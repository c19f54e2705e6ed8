use std::collections::BTreeSet;

use meitner_harness::{Answer, Tenant, platform, wait_until};
use serde_json::{Value, json};

const MIRROR: &str = "def main(event, context): return {'path': event['path'], **event['headers']}";

/// Creates a public trigger.
fn create(tenant: &Tenant, name: &str, spec: Value) -> Answer {
    let metadata = json!({ "name": name, "annotations": { "meitner.io/public": "true" } });
    tenant.api("POST", "/resources/httptriggers", json!({ "metadata": metadata, "spec": spec }))
}

fn weighted(weights: Value) -> Value {
    json!({ "type": "function-weights", "name": "", "functionweights": weights })
}

#[test]
fn a_template_gives_its_variables_to_one_of_the_functions_that_have_weight() {
    let tenant = platform().tenant();
    for name in ["a", "b", "c"] {
        tenant.deploy(json!({ "name": name, "code": MIRROR }));
    }
    let route = "/users/{userId}/{year:[0-9]{4}}";
    let functions = weighted(json!({ "a": 1, "b": 1, "c": 0 }));
    create(&tenant, "users", json!({ "relativeurl": route, "methods": ["GET"], "functionref": functions })).is(201);
    let path = format!("{}/users/ann%20b/2026", tenant.prefix());
    wait_until("the route", || platform().public("GET", &path).status == 200);
    let seen = tenant.send("GET", &format!("/fn{path}/below"), &[], b"").is(200).json();
    let expected = ["/below", "ann b", "2026"];
    assert_eq!(["path", "x-fission-params-userid", "x-fission-params-year"].map(|name| &seen[name]), expected);
    platform().public("GET", &format!("{path}7")).fails(404, "route");

    let called = (0..40).map(|_| platform().public("GET", &path).json()["x-fission-function-name"].to_string());
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(called)), [r#""a""#, r#""b""#]);

    assert_eq!(platform().public("GET", &format!("/x/..{path}?q=1")).is(301).header("location"), format!("{path}?q=1"));
    assert_eq!(platform().public("GET", "/_version").is(200).json()["Build"]["Version"], "v1.22.0");
}

#[test]
fn a_trigger_is_refused_with_the_field_that_is_wrong() {
    let tenant = platform().tenant();
    let ingress = json!({ "host": "*.example.com", "path": "/a/{b}", "tls": "a.b", "annotations": { "a.io/B_c": "" } });
    let good = json!({ "relativeurl": "/a/{b}", "functionref": weighted(json!({ "a": 1 })), "ingressconfig": ingress });
    for (field, value, cause) in [
        ("relativeurl", json!(""), "relativeurl must start with '/'"),
        ("prefix", json!("/{a:(}"), "prefix has an invalid regular expression for a"),
        ("host", json!("*.example.com"), "host"),
        ("functionref", weighted(json!({ "a": 0 })), "above 0"),
        ("functionref", weighted(json!({ "a": 1, "b": -1 })), "from 0"),
        ("functionref", weighted(json!({ "../a": 1 })), "functionweights"),
        ("ingressconfig", json!({ "host": "a.*.com" }), "ingressconfig.host"),
        ("ingressconfig", json!({ "path": "/(" }), "ingressconfig.path"),
        ("ingressconfig", json!({ "tls": "a/b" }), "ingressconfig.tls"),
        ("ingressconfig", json!({ "annotations": { "a b": "" } }), "ingressconfig.annotations"),
    ] {
        let mut spec = good.clone();
        spec[field] = value;
        create(&tenant, "one", spec).fails(400, cause);
    }
    create(&tenant, "one", good).is(201);
}
