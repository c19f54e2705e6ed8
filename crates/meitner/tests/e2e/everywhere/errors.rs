use meitner_harness::{Answer, assert_has, platform, send};
use serde_json::{Value, json};

const HELLO: &str = "def main(event, context): return 'hello'";

#[track_caller]
fn assert_code(answer: Answer, status: u16, code: &str) {
    assert_eq!(answer.is(status).json()["code"], code);
}

#[test]
fn errors_with_one_status_are_told_apart_by_their_codes() {
    let tenant = platform().tenant();
    let new = json!({ "name": "hello", "language": "python", "code": HELLO });
    tenant.api("POST", "/functions", new.clone()).is(201);

    assert_code(tenant.get("/functions/absent"), 404, "not_found");
    assert_code(tenant.get("/absent"), 404, "unknown_path");
    assert_code(tenant.send("GET", "/fn/absent", &[], b""), 404, "no_route");
    assert_code(platform().public("GET", &format!("{}/absent", tenant.prefix())), 404, "no_route");

    assert_code(tenant.api("POST", "/functions", new), 409, "already_exists");
    let route = format!("{}/hello", tenant.prefix());
    let on_its_route = json!({ "name": "other", "language": "python", "code": HELLO, "route": route });
    assert_code(tenant.api("POST", "/functions", on_its_route), 409, "conflict");

    assert_code(tenant.api("PUT", "/functions/hello/code", json!({})), 400, "invalid_request");
    assert_code(tenant.api("PUT", "/functions/hello/code", json!({ "code": "def (" })), 400, "code_rejected");

    assert_code(tenant.api("PATCH", "/tokens", json!({})), 405, "method_not_allowed");
    assert_code(platform().signed_in("short").get("/functions"), 401, "unauthenticated");
}

#[test]
fn every_code_is_in_the_manual() {
    let url = format!("{}/console/api/openapi.json", platform().console);
    let description = send("GET", &url, &[], b"").is(200).json();
    let schema = &description["components"]["schemas"]["ErrorCode"];
    let codes: Vec<&str> = schema["enum"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    assert!(codes.contains(&"not_found"), "{schema}");
    for code in codes.into_iter().filter(|&code| code != "unknown") {
        assert_has(include_str!("../../../../../docs/api.md"), &format!("`{code}`"));
    }
}

#[test]
fn a_wrong_type_is_reported_at_its_field_and_at_no_place_that_its_writer_never_saw() {
    let tenant = platform().tenant();
    tenant.api("POST", "/functions", json!({ "name": "hello", "language": "python", "code": HELLO })).is(201);
    let timeout = "timeout must be a whole number, not a string";
    let function = json!({ "name": "new", "language": "python", "code": HELLO, "timeout": "30" });
    let environment = json!({ "metadata": { "name": "env" }, "spec": { "poolsize": "3" } });
    for (method, path, body, message) in [
        ("POST", "/functions", function, timeout),
        ("PUT", "/functions/hello", json!({ "code": HELLO, "timeout": "30" }), timeout),
        ("PUT", "/functions/hello/timeout", json!({ "timeout": "30" }), timeout),
        ("PATCH", "/functions/hello", json!({ "env": { "PORT": 80 } }), "env.PORT must be a string, not a number"),
        ("POST", "/timetriggers", json!({ "cron": 5 }), "cron must be a string, not a number"),
        ("POST", "/resources/environments", environment, "spec.poolsize must be a whole number, not a string"),
    ] {
        let body = serde_json::to_vec_pretty(&body).unwrap();
        let answer = tenant.send(method, &format!("/console/api{path}"), &[], &body).is(400);
        assert_eq!(answer.json()["error"], message, "{method} {path}");
    }

    let form = "--x\r\nContent-Disposition: form-data; name=\"timeout\"\r\n\r\nsoon\r\n\
        --x\r\nContent-Disposition: form-data; name=\"archive\"\r\n\r\nPK\r\n--x--\r\n";
    let answer = tenant.send("PUT", "/console/api/functions/hello/archive", &[], form.as_bytes()).is(400);
    assert_eq!(answer.json()["error"], timeout);
}
