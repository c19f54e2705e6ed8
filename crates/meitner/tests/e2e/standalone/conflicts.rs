//! The operator's writes, held to the same rules as a tenant's.

use meitner_harness::{send, shared_server};
use serde_json::{Value, json};

#[test]
fn a_write_about_a_tenant_holds_only_while_it_is_as_it_was_read() {
    let server = shared_server();
    let tenant = server.platform.tenant();
    tenant.get("/functions").is(200);
    let bearer = format!("Bearer {}", server.launch.operator().run("operator-token").trim());
    let ask = |method, path: &str, tag: &str, body: Value| {
        let url = format!("{}/operator{path}", server.platform.admin);
        send(method, &url, &[("Authorization", &bearer), ("If-Match", tag)], body.to_string().as_bytes())
    };
    let path = format!("/tenants/{}", tenant.namespace());
    let read = || ask("GET", &path, "*", Value::Null).is(200);

    let stale = read();
    let changed = ask("PATCH", &format!("{path}/quotas"), stale.header("etag"), json!({ "functions": 3 })).is(200);
    for (method, below) in [("PATCH", "/quotas"), ("POST", "/suspend"), ("POST", "/resume"), ("DELETE", "")] {
        ask(method, &format!("{path}{below}"), stale.header("etag"), json!({ "functions": 9 }))
            .fails(412, "has changed");
    }
    ask("DELETE", &format!("{path}?dry_run=true"), "*", Value::Null).fails(400, "dry_run");
    ask("POST", "/tenants", "*", json!({ "subject": "ada", "relam": "staff" })).fails(400, "relam");
    assert_eq!(read().header("etag"), changed.header("etag"));
    assert_eq!(read().json()["quotas"]["functions"]["limit"], 3);

    let suspended = ask("POST", &format!("{path}/suspend"), changed.header("etag"), Value::Null).is(200);
    ask("DELETE", &path, changed.header("etag"), Value::Null).is(412);
    ask("DELETE", &path, suspended.header("etag"), Value::Null).is(200);
}
