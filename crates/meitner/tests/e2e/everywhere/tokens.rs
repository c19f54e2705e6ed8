use serde_json::{Value, json};

use crate::harness::{HELLO, at_once, platform};

#[test]
fn an_api_token_is_its_tenants_until_it_is_revoked() {
    let (tenant, other) = (platform().tenant(), platform().tenant());
    let function = tenant.python(HELLO);
    let mut created = tenant.api("POST", "/tokens", json!({ "name": "deploys", "ttl": "30d" })).is(201).json();
    let token = created.as_object_mut().unwrap().remove("token").unwrap();
    let (holder, path) =
        (platform().signed_in(token.as_str().unwrap()), format!("/tokens/{}", created["id"].as_str().unwrap()));
    assert!(created["expires_at"].as_str() > created["created_at"].as_str());
    assert_eq!(holder.get("/tokens").is(200).json(), json!([created]));
    holder.send("GET", &format!("/fn{}", function.route), &[], b"").is(200);
    platform().signed_in(&holder.token[..40]).get("/functions").fails(401, "API token");

    assert_eq!(other.get("/tokens").is(200).json(), json!([]));
    other.api("DELETE", &path, Value::Null).fails(404, "token");
    tenant.api("DELETE", &path, Value::Null).is(200);
    holder.get("/functions").fails(401, "revoked");
    tenant.api("POST", "/tokens", json!({ "ttl": "soon" })).fails(400, "ttl");
    tenant.api("POST", "/tokens", json!({ "name": "a\nb" })).fails(400, "name");
}

#[test]
fn each_quota_holds_when_requests_race() {
    let function = platform().tenant().python(HELLO);
    for (path, what, limit) in [
        ("/tokens", "tokens", 50),
        ("/secrets", "secrets", 50),
        ("/timetriggers", "time triggers", 20),
        ("/resources/canaryconfigs", "canaryconfigs", 50),
    ] {
        let create = |index: usize| {
            let name = format!("n{index}");
            let spec = json!({ "trigger": "t", "newfunction": "a", "oldfunction": "b" });
            let body = json!({
                "name": name, "data": { "a": "b" }, "functionName": function.name, "cron": "0 0 30 2 *",
                "metadata": { "name": name }, "spec": spec,
            });
            function.tenant.api("POST", path, body)
        };
        let created = at_once(limit + 5, |index| create(index).status).into_iter().filter(|&status| status == 201);
        assert_eq!(created.count(), limit, "{path}");
        create(99).fails(403, &format!("{what} is used up ({limit} of {limit})"));
    }
}
