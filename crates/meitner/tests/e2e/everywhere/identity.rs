use meitner_harness::{at_once, platform, send, wait_for};
use serde_json::json;

fn auth(body: &str) -> meitner_harness::Answer {
    send("POST", &format!("{}/console/api/auth", platform().console), &[], body.as_bytes())
}

#[test]
fn a_demo_token_names_its_namespace() {
    let tenant = platform().signed_in("first.last@example.com");
    let expected = json!({ "ok": true, "env": "test", "namespace": tenant.namespace(), "email": tenant.token });
    assert_eq!(auth(r#"{"token": "first.last@example.com"}"#).is(200).json(), expected);
    assert_eq!(auth(r#"{"token": "first.last@example.com", "env": "prod"}"#).is(200).json()["env"], "prod");
}

#[test]
fn signing_in_refuses_with_the_cause() {
    auth("token=abcdef").fails(400, "JSON");
    auth(r#"{"token": ""}"#).fails(400, "token");
    auth(r#"{"token": "abcdef", "env": "staging"}"#).fails(400, "env");
    auth(r#"{"token": "short"}"#).fails(401, "6 characters");
    auth(r#"{"token": "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0."}"#).fails(401, "JWT");
    auth(&json!({ "token": "x".repeat(100_000) }).to_string()).fails(413, "32 KiB");
}

#[test]
fn the_token_comes_in_either_header() {
    let tenant = platform().tenant();
    let url = format!("{}/console/api/ns/status", platform().console);
    send("GET", &url, &[], b"").fails(401, "X-Auth-Token");
    let bearer = format!("Bearer {}", tenant.token);
    assert_eq!(send("GET", &url, &[("Authorization", &bearer)], b"").is(200).json()["namespace"], tenant.namespace());
}

#[test]
fn many_first_requests_make_one_tenant_that_becomes_ready() {
    let tenant = platform().tenant();
    for answer in at_once(10, |_| tenant.get("/functions")) {
        assert_eq!(answer.is(200).json(), json!([]));
    }
    let status =
        wait_for("the tenant", || Some(tenant.get("/ns/status").is(200).json()).filter(|it| it["ready"] == true));
    assert_eq!(status["phase"], "active");
    assert_eq!(
        status["stages"],
        json!(["created", "rbac", "control-plane"].map(|name| json!({ "name": name, "done": true })))
    );
    for part in ["provisioning", "executor", "builder", "router", "triggers"] {
        assert_eq!(status["parts"][part]["state"], "active", "{status}");
    }

    let record = platform().admin(&format!("/debug/tenants/{}", tenant.namespace())).is(200).json();
    assert_eq!((&record["phase"], &record["source"]), (&json!("active"), &json!("watcher")));
    assert_eq!(record["labels"]["managed-by"], "fission-console");
    assert!(platform().admin("/debug/tenants").is(200).json()["phases"]["active"].as_u64() >= Some(1));
    platform().admin("/debug/tenants/nobody").fails(404, "tenant");
}
