//! Which other origins' pages may call a route.

use meitner_harness::cli::Cli;
use meitner_harness::{Answer, HELLO, platform, send, wait_until};
use serde_json::json;

const SHOP: &str = "https://shop.example";

fn preflight(url: &str, origin: &str) -> Answer {
    let headers = [
        ("Origin", origin),
        ("Access-Control-Request-Method", "POST"),
        ("Access-Control-Request-Headers", "x-auth-token"),
    ];
    send("OPTIONS", url, &headers, b"")
}

#[test]
fn a_preflight_needs_no_token_and_opens_nothing() {
    let cors = json!({ "allowOrigins": [SHOP], "allowHeaders": ["X-Auth-Token"], "exposeHeaders": ["X-Request-Id"], "allowCredentials": true, "maxAge": "10m" });
    let function = platform().tenant().deploy(json!({ "cors": cors }));
    assert_eq!(function.describe()["cors"], cors);
    let url = format!("{}/fn{}", platform().console, function.route);

    let allowed = preflight(&url, SHOP).is(204);
    let names = ["allow-origin", "allow-methods", "allow-headers", "allow-credentials", "max-age"];
    assert_eq!(
        names.map(|name| allowed.header(&format!("access-control-{name}"))),
        [SHOP, "GET, POST", "X-Auth-Token", "true", "600"]
    );
    assert!(!preflight(&url, "https://shop.example.org").is(403).headers.contains_key("access-control-allow-origin"));
    assert_eq!(send("POST", &url, &[("Origin", SHOP)], b"").is(401).header("access-control-allow-origin"), SHOP);

    let call =
        |origin| function.tenant.send("POST", &format!("/fn{}", function.route), &[("Origin", origin)], b"").is(200);
    assert_eq!(call(SHOP).header("access-control-expose-headers"), "X-Request-Id");
    let of_a_stranger = call("https://other.example");
    assert_eq!(of_a_stranger.header("vary"), "Origin");
    assert!(!of_a_stranger.headers.contains_key("access-control-allow-origin"));

    function.api("PATCH", "", json!({ "cors": {} })).is(200);
    preflight(&url, SHOP).is(401);
    let refused = |cors, cause| function.api("PATCH", "", json!({ "cors": cors })).fails(400, cause);
    refused(json!({ "allowOrigins": ["*"], "allowCredentials": true }), "allowCredentials");
    refused(json!({ "allowOrigins": ["https://*.example"] }), "allowOrigins");
    refused(json!({ "allowOrigin": ["*"] }), "allowOrigin");
}

#[test]
fn a_deploy_opens_a_public_function_to_any_origin() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    cli.write("hello.py", HELLO);
    cli.ok("deploy hello.py --public --cors '*'");
    let url = format!("{}{}/hello", platform().router, tenant.prefix());
    wait_until("the router to have it", || preflight(&url, SHOP).status == 204);
    assert_eq!(preflight(&url, SHOP).header("access-control-allow-headers"), "x-auth-token");
    assert_eq!(send("GET", &url, &[("Origin", SHOP)], b"").is(200).header("access-control-allow-origin"), "*");
}
