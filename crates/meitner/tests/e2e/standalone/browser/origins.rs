//! Cookies and storage on functions' own hosts. The steps are in `web/test/origins.js`.

use meitner_harness::Launch;
use serde_json::json;

use super::{run, steps};

/// It takes an event or a WebSocket.
const PAGE: &str = r#"
def main(call, _):
    if hasattr(call, "receive"):
        call.send(f"[{call.environ.get('HTTP_COOKIE', '')}]")
        call.receive()
        return
    headers = {"Content-Type": "text/html", "Cache-Control": "no-store"}
    if "set" in call["query"]:
        headers["Set-Cookie"] = call["query"]["set"]
    if call["path"] == "/clear":
        headers["Clear-Site-Data"] = '"*"'
    return f"<link rel=icon href=data:,>[{call['headers'].get('cookie', '')}]", 200, headers
"#;

fn neither_page_gets_the_others(launch: Launch, scheme: &str) {
    let Some(mut steps) = steps("origins.js") else { return };
    let server = launch.with_only_python().start();
    for (url, path_url) in [("MINE", "MY_PATH_URL"), ("THEIRS", "THEIR_PATH_URL")] {
        let function = server.platform.tenant().deploy(json!({ "code": PAGE, "public": true }));
        steps.env(url, function.describe()["url"].as_str().unwrap());
        steps.env(path_url, format!("{scheme}://{}{}", server.platform.router, function.route));
    }
    run(steps);
}

#[test]
fn under_localhost() {
    neither_page_gets_the_others(Launch::demo(), "http");
}

#[test]
#[ignore = "long"]
fn under_a_domain_with_tls() {
    let launch = Launch::demo().env("MEITNER_FUNCTION_DOMAIN", "fn.example.test");
    let certify = r#"cd "$0" && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -keyout own.key -out own.crt -addext 'subjectAltName=DNS:*.fn.example.test'"#;
    meitner_harness::run("sh", &["-ec", certify, launch.path("").to_str().unwrap()]);
    neither_page_gets_the_others(launch.env("MEITNER_TLS_CERT", "own.crt").env("MEITNER_TLS_KEY", "own.key"), "https");
}
