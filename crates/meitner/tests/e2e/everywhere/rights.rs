//! What each role and each scope may do, and that it is refused all else.

use std::collections::BTreeSet;

use meitner_harness::{HELLO, Tenant, at_once, platform, send, wait_until};
use serde_json::{Value, json};

use super::sessions::session;

/// Each is a role, or a token with that one scope. `narrow` has `admin`, and reaches only the function `mine`.
const CALLERS: [&str; 8] = ["viewer", "developer", "owner", "read", "invoke", "deploy", "admin", "narrow"];
/// They take no token of a tenant's.
const OPEN: &str = "GET /auth, POST /auth, POST /authorizations, POST /sessions";

/// Who may use which routes. It is written from the manual, and not from the server's own table.
const ALLOWED: [(&str, &str); 13] = [
    ("viewer developer owner read invoke deploy admin narrow", "GET /me, GET /ns/status, GET /version"),
    ("viewer developer owner", "GET /sessions, DELETE /sessions/{id}"),
    ("viewer developer owner read invoke deploy admin narrow", "GET /invocations/{id}"),
    (
        "viewer developer owner read deploy admin narrow",
        "GET /functions, GET /functions/{name}, GET /functions/{name}/logs, GET /functions/{name}/versions, \
        GET /functions/{name}/versions/{version}/code, GET /functions/{name}/versions/{version}/diff, \
        GET /timetriggers, GET /timetriggers/{name}, GET /timetriggers/{name}/runs, GET /environments, \
        GET /packages, GET /packages/{name}/{part}, GET /httptriggers, GET /resources/{plural}, \
        GET /resources/{plural}/{name}, GET /keyspaces, GET /volumes, GET /volumes/{name}",
    ),
    (
        "viewer developer owner read deploy admin",
        "GET /archives, GET /archives/{id}, GET /cells, GET /usage, GET /secrets, GET /secrets/{name}, GET /members, \
        GET /domains, GET /domains/{name}, GET /invocations, GET /dead-letters, GET /topics/{name}",
    ),
    ("developer owner invoke admin", "POST /topics/{name}"),
    ("developer owner invoke admin narrow", "POST /functions/{name}/invoke, POST /functions/{name}/test"),
    (
        "developer owner deploy admin narrow",
        "POST /functions, PUT /functions/{name}, PATCH /functions/{name}, DELETE /functions/{name}, \
        PUT /functions/{name}/code, PUT /functions/{name}/archive, PUT /functions/{name}/timeout, \
        POST /functions/{name}/load, POST /functions/{name}/rollback, POST /functions/{name}/promote, \
        POST /ai/lint-archive, POST /dead-letters/redrive, POST /dead-letters/purge, POST /timetriggers, \
        PUT /timetriggers/{name}, DELETE /timetriggers/{name}, POST /resources/{plural}, PUT /resources/{plural}/{name}, \
        DELETE /resources/{plural}/{name}, POST /archives, GET /volumes/{name}/files",
    ),
    (
        "developer owner deploy admin",
        "DELETE /archives/{id}, POST /volumes, PATCH /volumes/{name}, DELETE /volumes/{name}, DELETE /keyspaces/{name}, \
        GET /keyspaces/{name}/keys, GET /keyspaces/{name}/value",
    ),
    ("developer owner deploy admin narrow", "POST /keyspaces/{name}/set, POST /keyspaces/{name}/delete"),
    ("developer owner admin narrow", "POST /tokens"),
    (
        "developer owner admin",
        "POST /secrets, PUT /secrets/{name}, PATCH /secrets/{name}, DELETE /secrets/{name}, GET /tokens, \
        DELETE /tokens/{id}",
    ),
    (
        "owner admin",
        "POST /members, PATCH /members/{id}, DELETE /members/{id}, POST /domains, POST /domains/{name}/verify, \
        DELETE /domains/{name}, GET /audit",
    ),
];

fn caller(tenant: &Tenant, kind: &str) -> Tenant {
    match kind {
        "viewer" | "developer" | "owner" => tenant.add_member(kind).0,
        "narrow" => tenant.token_with(json!({ "scopes": ["admin"], "functions": ["mine"] })),
        scope => tenant.token_with(json!({ "scopes": [scope] })),
    }
}

/// The status of a request that names nothing which exists, and whose body is of no use.
fn status(caller: &Tenant, route: &str, name: &str) -> u16 {
    let (method, path) = route.split_once(' ').unwrap();
    let path = path.replace("{name}", name).replace("{plural}", "timetriggers").replace("{part}", "source");
    caller.send(method, &format!("/console/api{}", path.replace(['{', '}'], "")), &[], b"?").status
}

#[test]
fn each_role_and_scope_is_refused_every_route_but_its_own() {
    let description = send("GET", &format!("{}/console/api/openapi.json", platform().console), &[], b"").json();
    let mut served = BTreeSet::new();
    for (path, operations) in description["paths"].as_object().unwrap() {
        served.extend(operations.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let listed = ALLOWED.iter().map(|(_, routes)| *routes).chain([OPEN]).flat_map(|routes| routes.split(", "));
    assert_eq!(served, listed.map(String::from).collect());

    let tenant = platform().tenant();
    let stranger = platform().tenant().acting_in(&tenant.namespace());
    let mut faults = Vec::new();
    for kind in CALLERS {
        let caller = caller(&tenant, kind);
        for (allowed, routes) in ALLOWED {
            let is_allowed = allowed.split(' ').any(|it| it == kind);
            for route in routes.split(", ") {
                let status = status(&caller, route, "mine");
                if (status == 403) == is_allowed || matches!(status, 401 | 429 | 500..) {
                    faults.push(format!("{kind}: {route}: {status}"));
                }
            }
        }
    }
    assert_eq!(faults, [""; 0]);

    let narrow = caller(&tenant, "narrow");
    for route in served.iter().filter(|route| !OPEN.split(", ").any(|open| open == *route)) {
        let is_personal = route.contains("/sessions") || route == "GET /me";
        assert!(is_personal || status(&stranger, route, "mine") == 403, "{route}");
        assert!(!route.contains("/functions/") || status(&narrow, route, "other") == 403, "{route}");
    }
}

#[test]
fn a_private_function_answers_only_those_who_may_invoke_it() {
    let tenant = platform().tenant();
    let [mine, other] = ["mine", "other"].map(|name| tenant.deploy(json!({ "name": name })));
    let statuses = at_once(CALLERS.len(), |index| {
        let caller = caller(&tenant, CALLERS[index]);
        let call = |route: &str, headers| caller.send("GET", &format!("/fn{route}"), headers, b"").status;
        let later = [("X-Fission-Invoke-Mode", "async")];
        format!("{} {} {}", call(&mine.route, &[]), call(&other.route, &[]), call(&other.route, &later))
    });
    let [no, yes] = ["403 403 403", "200 200 202"];
    assert_eq!(statuses, [no, yes, yes, no, yes, no, yes, "200 403 403"], "{CALLERS:?}");
}

#[test]
fn a_token_makes_none_that_is_wider() {
    let tenant = platform().tenant();
    let (developer, _) = tenant.add_member("developer");
    developer.api("POST", "/tokens", json!({ "scopes": ["admin"] })).fails(403, "never wider");
    let scopes_of = |holder: &Tenant| holder.get("/ns/status").is(200).json()["scopes"].take();
    assert_eq!(scopes_of(&developer.with_api_token()), json!(["read", "invoke", "deploy"]));

    let narrow = caller(&tenant, "narrow");
    narrow.api("POST", "/tokens", json!({ "functions": ["mine", "other"] })).fails(403, "only these functions: mine");
    assert_eq!(narrow.with_api_token().get("/ns/status").json()["functions"], json!(["mine"]));
    for (fields, cause) in [
        (json!({ "scopes": ["write"] }), "scopes"),
        (json!({ "scopes": [] }), "empty"),
        (json!({ "functions": [] }), "functions"),
        (json!({ "functions": ["a,b"] }), "functions"),
    ] {
        tenant.api("POST", "/tokens", fields).fails(400, cause);
    }
}

#[test]
fn a_token_for_some_functions_sees_and_changes_nothing_of_the_others() {
    let tenant = platform().tenant();
    let other = tenant.deploy(json!({ "name": "other", "route": "/shop" }));
    let schedule = |name, function| json!({ "name": name, "functionName": function, "cron": "0 0 30 2 *" });
    tenant.api("POST", "/timetriggers", schedule("theirs", "other")).is(201);
    let queued =
        tenant.send("GET", &format!("/fn{}", other.route), &[("X-Fission-Invoke-Mode", "async")], b"").queued();
    let narrow = tenant.token_with(json!({ "scopes": ["deploy"], "functions": ["mine"] }));

    narrow.create(json!({ "name": "third" })).fails(403, "only these functions");
    narrow.create(json!({ "name": "mine", "route": "/shop/checkout" })).fails(403, "below");
    narrow.deploy(json!({ "name": "mine" }));
    narrow.api("POST", "/timetriggers", schedule("own", "mine")).is(201);
    narrow.api("POST", "/timetriggers", schedule("sly", "other")).fails(403, "only these functions");
    for list in ["functions", "packages", "httptriggers", "timetriggers", "resources/functionversions"] {
        let text = narrow.get(&format!("/{list}")).is(200).text();
        assert!(!text.contains("other"), "{list}: {text}");
    }
    narrow.get("/dead-letters?function=mine").is(200);
    narrow.api("POST", "/dead-letters/purge", json!({ "function": "other" })).is(403);
    for (method, path) in [
        ("GET", "/packages/other-pkg/deployment"),
        ("GET", "/resources/packages/other-pkg"),
        ("GET", "/resources/functions/other"),
        ("GET", "/timetriggers/theirs"),
        ("GET", "/invocations?function=other"),
        ("GET", &format!("/invocations/{queued}")),
        ("DELETE", "/timetriggers/theirs"),
        ("DELETE", "/resources/timetriggers/theirs"),
        ("DELETE", "/resources/functions/other"),
    ] {
        let status = narrow.api(method, path, Value::Null).status;
        assert!(matches!(status, 403 | 404), "{method} {path}: {status}");
    }
    // A whole Function could name the other's Package, and so run and show its code.
    let mut own = narrow.get("/resources/functions/mine").is(200).json();
    own["spec"]["package"]["packageref"]["name"] = json!("other-pkg");
    narrow.api("PUT", "/resources/functions/mine", own).fails(403, "only these functions");
    tenant.get("/timetriggers/theirs").is(200);
}

#[test]
fn deploying_is_no_way_to_a_secret_that_the_function_was_not_given() {
    let tenant = platform().tenant();
    for name in ["given", "kept"] {
        tenant.api("POST", "/secrets", json!({ "name": name, "data": { "KEY": "hunter2" } })).is(201);
    }
    let function = tenant.deploy(json!({ "name": "mine", "secrets": ["given", "kept"] }));
    wait_until("its first version", || function.get("").status == 200 && function.versions() == [1]);
    function.api("PATCH", "", json!({ "secrets": ["given"] })).is(200);
    function.update(&format!("{HELLO} "));
    let ci = tenant.token_with(json!({ "scopes": ["deploy"] }));

    let deploy = |mut fields: Value| {
        fields["code"] = json!(HELLO);
        ci.api("PUT", "/functions/mine", fields)
    };
    let mut stored = ci.get("/resources/functions/mine").is(200).json();
    let mut failed = stored.clone();
    let next = json!({ "package": "mine-pkg", "entrypoint": "main.main", "env_from_secrets": ["kept"], "error": "no" });
    failed["metadata"]["annotations"]["meitner.io/next"] = json!(next.to_string());
    stored["spec"]["secrets"][0]["name"] = json!("kept");
    let alias = json!({ "metadata": { "name": "old" }, "spec": { "functionName": "mine", "version": "mine-v1" } });
    let schedule = json!({ "name": "old", "functionName": "mine", "cron": "0 0 30 2 *", "version": "mine-v1" });
    for refused in [
        ci.create(json!({ "secrets": ["kept"] })),
        ci.create(json!({ "env_from_secrets": ["kept/KEY"] })),
        ci.api("PATCH", "/functions/mine", json!({ "secrets": ["given", "kept"] })),
        ci.api("PATCH", "/functions/mine", json!({ "env_from_secrets": ["kept"] })),
        ci.api("PATCH", "/functions/mine", json!({ "version": "mine-v1" })),
        deploy(json!({ "secrets": ["kept"] })),
        deploy(json!({ "env_from_secrets": ["kept"], "preview": true })),
        ci.api("PUT", "/resources/functions/mine", stored),
        ci.api("PUT", "/resources/functions/mine", failed),
        ci.api("POST", "/functions/mine/rollback", json!({ "version": 1 })),
        ci.api("POST", "/functions/mine/promote", json!({ "version": 1 })),
        ci.api("POST", "/resources/functionaliases", alias),
        ci.api("POST", "/timetriggers", schedule),
    ] {
        refused.fails(403, r#"the secret "kept""#);
    }
    ci.create(json!({ "secrets": ["given"] })).fails(403, r#"the secret "given""#);
    deploy(json!({ "secrets": ["given"], "env_from_secrets": ["given"] })).is(200);
}

#[test]
fn an_environment_that_has_a_secret_takes_no_new_function_or_build_from_a_deploy_token() {
    let tenant = platform().tenant();
    tenant.api("POST", "/secrets", json!({ "name": "registry", "data": { "KEY": "hunter2" } })).is(201);
    let function = tenant.deploy(json!({ "name": "mine" }));
    let mut environment = tenant.get("/resources/environments/python-env").json();
    environment["spec"]["imagepullsecret"] = json!("registry");
    tenant.api("PUT", "/resources/environments/python-env", environment.clone()).is(200);
    let ci = tenant.token_with(json!({ "scopes": ["deploy"] }));

    ci.api("PUT", "/functions/mine", json!({ "code": format!("{HELLO} ") })).is(200);
    ci.create(json!({})).fails(403, "python-env");
    ci.api("PUT", "/functions/new", json!({ "language": "python", "code": HELLO })).fails(403, "python-env");
    // The function's code has never seen it.
    ci.api("PATCH", "/functions/mine", json!({ "secrets": ["registry"] })).fails(403, "registry");
    environment["metadata"]["resourceVersion"] = Value::Null;
    environment["spec"]["poolsize"] = json!(2);
    ci.api("PUT", "/resources/environments/python-env", environment).fails(403, "registry");
    let mut package = tenant.get("/packages").json()[0].take();
    package["metadata"] = json!({ "name": "build" });
    function.api("DELETE", "", Value::Null).is(200);
    ci.api("POST", "/resources/packages", package).fails(403, "registry");
}

#[test]
fn a_public_function_gets_no_token_of_the_platforms() {
    let tenant = platform().tenant();
    let code = "def main(event, context): return event['headers'].get('authorization', 'none')";
    let function = tenant.deploy(json!({ "code": code, "public": true }));
    let (api_token, session) = (tenant.with_api_token().token, session(platform(), "any").token);
    for url in
        [format!("{}/fn{}", platform().console, function.route), format!("{}{}", platform().router, function.route)]
    {
        let seen = |token: &str, beside| {
            send("GET", &url, &[("Authorization", &format!("Bearer {token}")), ("X-Auth-Token", beside)], b"").text()
        };
        wait_until("the function's own token", || seen("its own", "other") == "Bearer its own");
        assert_eq!([seen(&api_token, ""), seen(&session, ""), seen(&tenant.token, &tenant.token)], ["none"; 3]);
    }
}
