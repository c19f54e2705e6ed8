//! Behind a reverse proxy.

use meitner_harness::{Launch, send};
use serde_json::json;

const APP: &str = "from flask import Flask, request, url_for
app = Flask(__name__)

@app.get('/here')
def here():
    return f\"{url_for('here', _external=True)} {request.remote_addr}\"
";

#[test]
fn an_app_learns_where_it_is_only_from_a_trusted_proxy() {
    let headers = [
        ("X-Forwarded-Proto", "https"),
        ("X-Forwarded-Host", "shop.example"),
        ("X-Forwarded-Prefix", "/apps"),
        ("X-Forwarded-For", "192.0.2.1, 198.51.100.7"),
    ];
    for (proxies, is_trusted) in [("10.0.0.0/8,127.0.0.1", true), ("10.0.0.0/8", false)] {
        let server = Launch::demo().with_only_python().env("MEITNER_TRUSTED_PROXIES", proxies).start();
        let function = server.platform.tenant().deploy(json!({ "code": APP, "public": true }));
        for (port, base) in [(&server.platform.router, ""), (&server.platform.console, "/fn")] {
            let path = format!("{base}{}/here", function.route);
            let expected = match is_trusted {
                true => format!("https://shop.example/apps{path} 198.51.100.7"),
                false => format!("http://{port}{path} 127.0.0.1"),
            };
            assert_eq!(send("GET", &format!("{port}{path}"), &headers, b"").is(200).text(), expected);
        }
    }
}
