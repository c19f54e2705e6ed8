mod cors;
mod origins;

use meitner_harness::{assert_has, platform, send, wait_until};
use serde_json::json;

const MIRROR: &str = "def main(event, context): return {k: event[k] for k in ('method', 'path', 'query', 'headers')}";

#[test]
fn paths_below_a_route_reach_the_function_with_their_query() {
    let function = platform().tenant().python(MIRROR);
    let seen = function.get("/a%20b/c?x=1&y=%C3%A9").is(200).json();
    assert_eq!((&seen["path"], &seen["query"]), (&json!("/a b/c"), &json!({ "x": "1", "y": "é" })));
    assert_eq!(function.get("").is(200).json()["path"], "/");
    function.get("x").fails(404, "route");
    function.tenant.send("GET", &format!("/fn/{}", function.route), &[], b"").is(200);
}

#[test]
fn a_method_that_is_not_listed_gets_405_but_invoke_posts_anyway() {
    let function = platform().tenant().deploy(json!({ "code": MIRROR, "methods": ["put", "GET"] }));
    assert_eq!(function.post("text/plain", b"").fails(405, "GET, PUT").header("allow"), "GET, PUT");
    assert_has(function.invoke().is(200).json()["response_raw"].as_str().unwrap(), "POST");
}

#[test]
fn a_custom_route_answers_with_and_without_the_prefix_and_the_longest_wins() {
    let tenant = platform().tenant();
    let prefix = tenant.prefix();
    tenant.deploy(json!({ "route": "/api", "code": MIRROR }));
    tenant.deploy(json!({ "route": "/api/hello", "methods": ["GET"] }));
    tenant.send("POST", "/fn/api/hello", &[], b"").fails(405, "GET");
    for base in ["/fn".to_owned(), format!("/fn{prefix}")] {
        assert_eq!(tenant.send("GET", &format!("{base}/api/other"), &[], b"").is(200).json()["path"], "/other");
        assert_eq!(tenant.send("GET", &format!("{base}/api/hello/x"), &[], b"").is(200).text(), "hello world");
    }
    tenant.create(json!({ "route": "/api" })).fails(409, "/api");
    tenant.create(json!({ "route": format!("{prefix}/api") })).fails(409, "/api");
}

#[test]
fn only_a_public_route_answers_without_a_token_and_it_keeps_its_authorization() {
    let tenant = platform().tenant();
    let private = tenant.python(MIRROR);
    let public = tenant.deploy(json!({ "code": MIRROR, "public": true, "route": "/open" }));
    let console = &platform().console;
    let path = format!("{}{}", tenant.prefix(), public.route);
    wait_until("the route", || platform().public("GET", &path).status == 200);
    for url in [format!("{console}/fn{path}"), format!("{}{path}", platform().router)] {
        let seen =
            send("GET", &url, &[("Authorization", "Bearer mine"), ("X-Auth-Token", "secret")], b"").is(200).json();
        assert_eq!(
            (&seen["headers"]["authorization"], &seen["headers"]["x-auth-token"]),
            (&json!("Bearer mine"), &json!(null))
        );
    }
    send("GET", &format!("{console}/fn/open"), &[], b"").fails(401, "token");
    send("GET", &format!("{console}/fn{}", private.route), &[], b"").fails(401, "token");
    let namespace = tenant.namespace();
    for hidden in [
        &private.route,
        "/open",
        &format!("/ns/{namespace}/open"),
        &format!("/fission-function/{namespace}/{}", private.name),
    ] {
        platform().public("GET", hidden).fails(404, "route");
    }
    platform().public("DELETE", &private.route).fails(404, "route");
    platform().public("GET", "/router-healthz").is(200);
}

#[test]
fn the_platform_sets_its_own_headers_and_keeps_the_token() {
    let function = platform().tenant().python(MIRROR);
    let bearer = format!("Bearer {}", function.tenant.token);
    let forged = [
        "X-Fission-Function-Name",
        "X-Fission-Params-Id",
        "X_Fission_Params_Id",
        "X-Forwarded-For",
        "X-Forwarded-Proto",
        "Forwarded",
    ];
    let mut headers = Vec::from(forged.map(|name| (name, "forged")));
    headers.extend([("Authorization", bearer.as_str()), ("X-Mine", "kept")]);
    let answer = send("GET", &format!("{}/fn{}?q", platform().console, function.route), &headers, b"").is(200);
    assert!(!answer.text().contains("forged") && !answer.text().contains(&function.tenant.token), "{}", answer.text());
    let seen = &answer.json()["headers"];
    assert_eq!(seen["x-mine"], "kept");
    assert_eq!(seen["x-fission-function-name"], function.name);
    assert_eq!(seen["x-fission-function-namespace"], function.tenant.namespace());
    assert_eq!(seen["x-fission-full-url"], format!("/fn{}?q", function.route));
    assert!(seen["x-forwarded-for"].is_string());
    assert!(!function.invoke().text().contains(&function.tenant.token));
}

#[test]
fn a_response_cannot_act_on_the_origin_of_the_console() {
    let code = "def main(event, context):
        return 'made', 201, {'Set-Cookie': 'a=b; path=/; Domain=example.com; HttpOnly', 'Clear-Site-Data': '\"*\"', 'X-Mine': 'kept'}";
    let function = platform().tenant().python(code);
    let answer = function.get("").is(201);
    assert_eq!(answer.header("set-cookie"), format!("a=b; HttpOnly; Path=/fn{}", function.tenant.prefix()));
    assert!(answer.header("content-security-policy").starts_with("sandbox "));
    assert!(
        !answer.header("content-security-policy").contains("same-origin")
            && !answer.headers.contains_key("clear-site-data")
    );
    assert_eq!(answer.header("x-mine"), "kept");
}

#[test]
fn head_works_where_get_does() {
    let code = "def main(event, context): return ('page', 200) if event['method'] == 'GET' else ('', 405)";
    let function = platform().tenant().deploy(json!({ "code": code, "methods": ["GET"] }));
    let answer = function.tenant.send("HEAD", &format!("/fn{}", function.route), &[], b"").is(200);
    assert_eq!((answer.header("content-length"), answer.text().as_str()), ("4", ""));
}
