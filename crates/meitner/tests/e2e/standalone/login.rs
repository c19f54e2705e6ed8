use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;

use crate::harness::cli::Cli;
use crate::harness::login::{get_with, log_in, token};
use crate::harness::{Launch, assert_has, send};

#[test]
fn a_token_opens_both_ports_and_only_the_private_one_has_internal_routes() {
    let launch = Launch::demo().with_only_python().env("MEITNER_LOGIN", "true");
    assert_has(&launch.refusal(), "AUTH_PASSWORD");
    let launch = launch.env("AUTH_PASSWORD", "sesame").env("JWT_SIGNING_KEY", "key");
    assert_has(&launch.clone().env("MEITNER_PRIVATE_LISTEN", "0.0.0.0:0").refusal(), "loopback");
    let server = launch.env("MEITNER_PRIVATE_LISTEN", "127.0.0.1:0").start();
    let private = server.banner.lines().find_map(|line| line.strip_prefix("  Internal routes  http://")).unwrap();
    let code = "def main(event, context): return [event['path'], event['headers'].get('authorization')]";
    let function = server.platform.tenant().deploy(json!({ "code": code, "public": true }));
    let (public, route) = (server.platform.router.as_str(), function.route.as_str());
    function.get("").is(200);

    log_in(public, "wrong").fails(401, "invalid username or password");
    send("POST", &format!("{public}/auth/login"), &[], b"{").fails(400, "JSON");
    let sign = |key: &[u8], expiry: u64| {
        jsonwebtoken::encode(&Header::default(), &json!({ "exp": expiry }), &EncodingKey::from_secret(key).unwrap())
            .unwrap()
    };
    let internal = format!("/fission-function/{}/{}/a/b", function.tenant.namespace(), function.name);
    for (port, path) in [(public, route), (public, "/_version"), (public, "/"), (private, route), (private, &internal)]
    {
        let url = format!("{port}{path}");
        send("GET", &url, &[], b"").fails(401, "malformed token");
        get_with(&sign(b"key", 1), &url).fails(401, "expired");
        get_with(&sign(b"other", 1 << 40), &url).fails(401, "signature");
        get_with(&token(port, "sesame"), &url).is(200);
    }
    let (cli, create) = (Cli::new(), format!("token create --username admin --router-url http://{public}"));
    cli.fails(&format!("{create} --password wrong"), "invalid username or password");
    let token = String::from_utf8(cli.feed(&create, "sesame\n").stdout).unwrap().trim_end().to_owned();
    assert_eq!(get_with(&token, &format!("{private}{internal}")).json(), json!(["/a/b", null]));
    get_with(&token, &format!("{public}{internal}")).fails(404, "route");
    server.platform.public("GET", "/router-healthz").is(200);
}
