//! The host that each public function has to itself.

use std::collections::BTreeSet;

use meitner_harness::{Answer, Deployed, platform, send, wait_until};
use serde_json::{Value, json};

use super::MIRROR;

const COOKIE: &str = "def main(event, context):
    return 'set', 200, {'Set-Cookie': 'session=1; Path=/; Domain=localhost', 'Clear-Site-Data': '\"cookies\"'}";

/// With its port.
fn host_of(function: &Deployed) -> String {
    let url = function.describe()["url"].as_str().unwrap().to_owned();
    url.strip_prefix("http://").unwrap().split('/').next().unwrap().into()
}

fn at(host: &str, method: &str, path: &str) -> Answer {
    send(method, &format!("{}{path}", platform().router), &[("Host", host)], b"")
}

/// Waits until the router has caught up with the console.
fn answering(function: &Deployed) -> String {
    let host = host_of(function);
    wait_until("the host", || at(&host, "GET", "/").status == 200);
    host
}

#[test]
fn a_public_function_has_every_path_of_its_host_for_as_long_as_it_is_public() {
    let tenant = platform().tenant();
    let function = tenant.deploy(json!({ "name": "shop", "code": MIRROR, "route": "/custom" }));
    assert_eq!(function.describe().get("url"), Some(&Value::Null));
    function.api("PATCH", "", json!({ "public": true })).is(200);
    let url = function.describe()["url"].take();
    let host = answering(&function);
    assert!(host.starts_with("shop-") && url == format!("http://{host}/"), "{url}");

    let other = platform().tenant().deploy(json!({ "public": true }));
    answering(&other);
    for path in ["/", "/a/b", "/custom", "/router-healthz", "/ns/default/a", &other.route] {
        assert_eq!(at(&host.to_uppercase(), "GET", path).is(200).json()["path"], path);
    }
    assert_eq!(at(&host, "DELETE", "/").is(405).header("allow"), "GET, POST");
    // Its cookies go to the console's port too.
    send("GET", &format!("{}/fn{}", platform().console, other.route), &[("Host", &host)], b"").fails(404, "host");

    function.api("PATCH", "", json!({ "public": false })).is(200);
    assert!(function.describe()["url"].is_null());
    wait_until("the host to close", || at(&host, "GET", "/").status == 404);
    at(&host, "GET", &other.route).fails(404, "route");
    function.api("DELETE", "", Value::Null).is(200);
    assert_eq!(tenant.deploy(json!({ "name": "shop", "public": true })).describe()["url"], url);
}

#[test]
fn an_app_gets_its_path_as_it_was_sent_and_a_handler_the_clean_form() {
    let tenant = platform().tenant();
    let code = "def app(environ, start_response):
    start_response('200 OK', [])
    return [environ['PATH_INFO'].encode()]";
    let app = tenant.deploy(json!({ "name": "app", "code": code, "entrypoint": "main:app", "public": true }));
    let path = "/fetch/http%3A%2F%2Fa.example//b";
    assert_eq!(at(&answering(&app), "POST", path).is(200).text(), "/fetch/http://a.example//b");
    assert_eq!(platform().public("GET", &format!("{}{path}", app.route)).is(200).text(), "/fetch/http://a.example//b");

    let handler = tenant.deploy(json!({ "name": "handler", "public": true }));
    assert_eq!(at(&answering(&handler), "GET", "/a//b").is(301).header("location"), "/a/b");
    let leaving = platform().public("GET", &format!("{}/../handler", app.route));
    assert_eq!(leaving.is(301).header("location"), handler.route);
}

#[test]
fn no_other_host_below_the_function_domain_leads_to_the_router() {
    let function = platform().tenant().deploy(json!({ "public": true }));
    let host = answering(&function);
    let (_, domain) = host.split_once('.').unwrap();
    for path in [function.route.as_str(), "/", "/_version", "/router-healthz"] {
        at(domain, "GET", path).is(200);
        for other in [format!("x.{domain}"), format!("X.{}", domain.to_uppercase()), format!("x.{host}")] {
            at(&other, "GET", path).fails(404, "route");
        }
    }
}

#[test]
fn no_names_give_two_functions_one_host() {
    let one = platform().tenant();
    let other = platform().tenant();
    let long = "a".repeat(56);
    let code = "def main(event, context): return context.namespace + '/' + context.function_name";
    let deploy = |tenant: &meitner_harness::Tenant, name: &str| {
        tenant.deploy(json!({ "name": name, "code": code, "public": true }))
    };
    let first = deploy(&one, "shop");
    let label = host_of(&first).split('.').next().unwrap().to_owned();
    let functions = [
        first,
        deploy(&other, "shop"),
        deploy(&other, &label),
        deploy(&one, &format!("{long}1")),
        deploy(&one, &format!("{long}2")),
    ];
    let hosts = functions.each_ref().map(answering);
    assert_eq!(BTreeSet::from_iter(&hosts).len(), functions.len());
    for (function, host) in functions.iter().zip(&hosts) {
        assert!(host.find('.').unwrap() <= 63, "{host}");
        assert_eq!(at(host, "GET", "/").text(), format!("{}/{}", function.tenant.namespace(), function.name));
    }
}

#[test]
fn a_route_that_its_function_sees_keeps_its_path_on_that_host() {
    let function = platform().tenant().deploy(json!({ "code": MIRROR }));
    let metadata = json!({ "name": "open", "annotations": { "meitner.io/public": "true" } });
    let reference = json!({ "type": "name", "name": function.name });
    let spec = json!({ "prefix": "/open", "keepPrefix": true, "methods": ["GET"], "functionref": reference });
    function.tenant.api("POST", "/resources/httptriggers", json!({ "metadata": metadata, "spec": spec })).is(201);
    let host = host_of(&function);
    assert_eq!(function.describe()["url"], format!("http://{host}/open"));
    wait_until("the host", || at(&host, "GET", "/open/a").status == 200);
    at(&host, "GET", "/admin").fails(404, "route");
}

#[test]
fn a_cookie_stays_on_its_host_and_at_a_path_url_on_its_tenants_prefix() {
    let function = platform().tenant().deploy(json!({ "code": COOKIE, "public": true }));
    let answer = at(&answering(&function), "GET", "/");
    assert_eq!(answer.header("set-cookie"), "session=1; Path=/");
    assert!(!answer.headers.contains_key("content-security-policy") && !answer.headers.contains_key("clear-site-data"));

    let answer = platform().public("GET", &function.route).is(200);
    assert_eq!(answer.header("set-cookie"), format!("session=1; Path={}", function.tenant.prefix()));
    assert_eq!(answer.header("content-security-policy"), function.get("").header("content-security-policy"));
}

#[test]
fn an_app_has_no_prefix_on_its_own_host() {
    let code = crate::everywhere::interfaces::GUARDED;
    let function = platform().tenant().deploy(json!({ "code": code, "public": true, "methods": null }));
    let host = host_of(&function);
    wait_until("the host", || at(&host, "GET", "/").status == 401);
    assert_eq!(at(&host, "PROPFIND", "/admin?key").is(200).text(), "PROPFIND ");
    assert_eq!(
        platform().public("GET", &format!("{}/admin?key", function.route)).text(),
        format!("GET {}", function.route)
    );
}
