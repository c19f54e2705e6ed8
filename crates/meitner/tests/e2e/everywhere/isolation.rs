//! What a tenant must not be able to do to another, beyond what the tests of each feature show.

use std::io::{Read, Write};
use std::net::TcpStream;

use meitner_harness::archive::zip;
use meitner_harness::{HELLO, PATIENCE, Platform, assert_has, beside_a_neighbour, platform, send, wait_until};
use serde_json::{Value, json};

use super::keys::{COUNTER, RELAY, ask, refused, value_of};
use super::tools::{rpc, tool_names};
use super::volumes::{SHELL, with_volume};

pub const ALL: [fn(&Platform); 12] = [
    finds_nothing_of_anothers,
    reaches_no_key_function_or_topic_of_anothers,
    reaches_no_volume_of_anothers,
    sees_only_its_own_tools_and_data,
    shares_no_origin_with_another,
    makes_no_token_beyond_its_own,
    cannot_point_an_object_elsewhere,
    unpacks_nothing_outside_its_folder,
    is_refused_before_its_body_is_read,
    forges_no_header,
    forges_no_log_line,
    has_no_name_taken_for_a_command,
];

#[test]
fn a_tenant_stays_within_its_own() {
    beside_a_neighbour(platform(), || {
        for check in ALL {
            check(platform());
        }
    });
}

fn finds_nothing_of_anothers(platform: &Platform) {
    let owner = platform.tenant().deploy(json!({ "name": "secret" }));
    let stranger = platform.tenant();
    owner.get("").is(200);
    owner
        .tenant
        .api("POST", "/timetriggers", json!({ "name": "secret", "functionName": "secret", "cron": "@yearly" }))
        .is(201);
    wait_until("its usage", || owner.tenant.get("/usage?function=secret").json()["totals"]["calls"] == 1);
    let attempts = |name: &str| {
        let requests = [
            ("PATCH", "/functions/NAME"),
            ("POST", "/functions/NAME/test"),
            ("GET", "/functions/NAME/logs"),
            ("GET", "/packages/NAME-pkg/deployment"),
            ("GET", "/timetriggers/NAME"),
            ("PUT", "/timetriggers/NAME"),
            ("GET", "/timetriggers/NAME/runs"),
            ("DELETE", "/timetriggers/NAME"),
        ];
        let answers = requests.map(|(method, path)| stranger.api(method, &path.replace("NAME", name), json!({})));
        let upload = stranger.upload("PUT", &format!("/functions/{name}/archive"), &[], &zip(&[("main.py", HELLO)]));
        answers.into_iter().chain([upload]).map(|answer| answer.is(404).text().replace(name, "")).collect::<Vec<_>>()
    };
    assert_eq!(attempts("secret"), attempts("absent"));
    assert_eq!(stranger.get("/usage?function=secret").is(200).json()["totals"]["calls"], 0);
    assert_eq!(stranger.get("/cells").is(200).json(), json!([]));
}

fn reaches_no_key_function_or_topic_of_anothers(platform: &Platform) {
    let owner = platform.tenant().deploy(json!({ "name": "shop", "code": COUNTER }));
    owner.get("").is(200);
    let sibling = owner.tenant.python(RELAY);
    let stranger = platform.tenant().deploy(json!({ "code": RELAY, "state": { "keyspace": "shop" } }));
    let claim = json!({ "X-Meitner-Function": format!("shop {}  shop", owner.describe()["raw"]["metadata"]["uid"].as_str().unwrap()) });
    for other in [&sibling, &stranger] {
        refused(ask(other, "GET /v1/state/visits", claim.clone(), ""), 404, "not_found");
        // These are for the agent alone.
        for path in ["/internal/packages/shop-pkg", "/v1/../internal/packages/shop-pkg", "/internal/door"] {
            refused(ask(other, &format!("GET {path}"), json!({}), ""), 404, "not_found");
        }
    }
    let scope = json!({ "X-Fission-State-Namespace": owner.tenant.namespace() });
    refused(ask(&stranger, "GET /v1/state/visits", scope, ""), 403, "forbidden");
    for name in ["shop".into(), format!("{}%2Fshop", owner.tenant.namespace())] {
        refused(ask(&stranger, &format!("POST /v1/call/{name}"), json!({}), ""), 404, "not_found");
    }

    let trigger = json!({ "metadata": { "name": "news" }, "spec": {
        "functionref": { "type": "name", "name": "shop" }, "messageQueueType": "statestore", "topic": "news",
    } });
    owner.tenant.api("POST", "/resources/messagequeuetriggers", trigger).is(201);
    assert_eq!(ask(&stranger, "POST /v1/topics/news", json!({}), "").is(202).json()["subscribers"], 0);
    assert_eq!(owner.tenant.get("/topics/news").is(200).json(), json!([]));

    // A token is good in its own cell alone.
    let token = owner
        .tenant
        .python("import os\ndef main(event, context): return os.environ['MEITNER_LOCAL_TOKEN']")
        .get("")
        .text();
    let stolen = json!({ "Authorization": format!("Bearer {token}") });
    refused(ask(&stranger, "GET /v1/state/visits", stolen, ""), 401, "unauthorized");
    assert_eq!(
        [value_of(&owner.tenant, "shop", "visits"), value_of(&stranger.tenant, "shop", "visits")],
        [json!("1"), Value::Null]
    );
}

fn reaches_no_volume_of_anothers(platform: &Platform) {
    let [owner, stranger] = [(); 2].map(|()| with_volume(&platform.tenant(), "10Mi", SHELL));
    let path = owner.post("text/plain", b"echo private > note; pwd -P").is(200).text();
    let path = path.trim();
    let reader = format!(
        "import os\ndef main(event, context): return str([os.access('{path}/note', os.R_OK), os.getenv('MEITNER_VOLUME')])"
    );
    assert_eq!(owner.tenant.python(&reader).get("").is(200).text(), "[False, None]");
    stranger.post("text/plain", format!("cat note || cat {path}/note").as_bytes()).is(400);

    // The platform reads a volume for its download, and follows no link there.
    stranger.post("text/plain", format!("ln -s {path}/note link; ln -s /etc etc").as_bytes()).is(200);
    let files = stranger.tenant.get("/volumes/data/files").unpacked();
    assert!(std::fs::read_dir(&files).unwrap().all(|entry| entry.unwrap().file_type().unwrap().is_symlink()));
    platform.tenant().get("/volumes/data/files").is(404);
}

/// Another tenant, and a token for one function.
fn sees_only_its_own_tools_and_data(platform: &Platform) {
    let tenant = platform.tenant();
    tenant.add_volume("data", "1Mi");
    let [mine, other] = ["mine", "other"]
        .map(|name| tenant.deploy(json!({ "name": name, "code": COUNTER, "tool": { "description": "Counts" } })));
    other.get("").is(200);
    let narrow = tenant.token_with(json!({ "scopes": ["admin"], "functions": ["mine"] }));
    assert_eq!(
        [tool_names(&tenant), tool_names(&narrow), tool_names(&platform.tenant())],
        [&["mine", "other"][..], &["mine"], &[]]
    );
    for caller in [&narrow, &platform.tenant()] {
        let refusal = |name: &str| rpc(caller, "tools/call", json!({ "name": name })).text().replace(name, "");
        assert_eq!(refusal("other"), refusal("absent"));
    }
    rpc(&tenant.token_with(json!({ "scopes": ["read"] })), "tools/list", json!({})).is(403);
    rpc(&platform.signed_in(""), "tools/list", json!({})).is(401);
    assert_eq!(value_of(&tenant, "other", "visits"), "1");

    narrow.get("/keyspaces/mine/keys").is(200);
    narrow.get("/keyspaces/other/value?key=visits").is(403);
    narrow.api("POST", "/keyspaces/other/set", json!({ "key": "visits", "value": "0" })).is(403);
    narrow.get("/volumes/data/files").is(404);
    assert_eq!(narrow.get("/keyspaces").json().as_array().unwrap().len(), 1);
    for mut fields in [json!({ "state": { "keyspace": "other" } }), json!({ "volume": "data" })] {
        narrow.api("PATCH", "/functions/mine", fields.clone()).fails(403, "would give access");
        fields["code"] = HELLO.into();
        narrow.api("PUT", "/functions/mine", fields).fails(403, "would give access");
    }
    assert_eq!(mine.get("").text(), "1");
}

fn shares_no_origin_with_another(platform: &Platform) {
    let code =
        "def main(event, context): return context.namespace, 200, {'Set-Cookie': 'a=b; Path=/; Domain=example.test'}";
    let functions = [(); 2].map(|()| platform.tenant().deploy(json!({ "name": "shop", "code": code, "public": true })));
    for (own, other) in [(&functions[0], &functions[1]), (&functions[1], &functions[0])] {
        let url = own.describe()["url"].as_str().unwrap().to_owned();
        let host = [("Host", url.split('/').nth(2).unwrap())];
        let call = || send("GET", &format!("{}{}", platform.router, other.route), &host, b"");
        wait_until("its host", || call().text() == own.tenant.namespace());
        assert_eq!(call().header("set-cookie"), "a=b; Path=/");
        let by_path = platform.public("GET", &own.route).is(200);
        assert_eq!(by_path.header("set-cookie"), format!("a=b; Path={}", own.tenant.prefix()));
    }
}

fn makes_no_token_beyond_its_own(platform: &Platform) {
    let created = platform.tenant().api("POST", "/tokens", json!({ "ttl": "1h" })).is(201).json();
    let holder = platform.signed_in(created["token"].as_str().unwrap());
    holder.api("POST", "/tokens", json!({ "ttl": "1d" })).fails(403, "outlast");
    assert_eq!(holder.api("POST", "/tokens", json!({})).is(201).json()["expires_at"], created["expires_at"]);
}

fn cannot_point_an_object_elsewhere(platform: &Platform) {
    let function = platform.tenant().python(HELLO);
    let other = platform.tenant().python(HELLO);
    let theirs = |name: &str| json!({ "name": name, "namespace": other.tenant.namespace() });
    let own = format!("functions/{}", function.name);
    let package = format!("packages/{}-pkg", function.name);
    for (object, field, value) in [
        (&own, "environment", theirs("python-env")),
        (&own, "package", json!({ "packageref": theirs(&format!("{}-pkg", other.name)) })),
        (&own, "secrets", json!([theirs("db")])),
        (&own, "configmaps", json!([theirs("db")])),
        (&package, "environment", theirs("python-env")),
    ] {
        let path = format!("/resources/{object}");
        let mut object = function.tenant.get(&path).is(200).json();
        object["spec"][field] = value;
        function.tenant.api("PUT", &path, object).fails(400, "own namespace");
    }
}

fn unpacks_nothing_outside_its_folder(platform: &Platform) {
    let function = platform.tenant().python(HELLO);
    let looker = function.tenant.python("import os\ndef main(event, context): return os.listdir('/tmp')");
    for files in [
        [("main.py", HELLO), ("../../../../tmp/escaped", ""), ("a", "")],
        [("main.py", HELLO), ("/tmp/escaped", ""), ("a", "")],
        [("main.py", HELLO), ("out@", "/tmp"), ("out/escaped", "")],
    ] {
        function.given_archive(&zip(&files)).get("").fails(502, "does not load");
        assert!(!looker.get("").is(200).text().contains("escaped"));
    }
}

/// The start of the answer to a request as it is written.
fn answer_to(address: &str, head: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let mut answer = String::new();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "{head}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn is_refused_before_its_body_is_read(platform: &Platform) {
    let private = format!("/fn{}", platform.tenant().python(HELLO).route);
    for path in ["/console/api/functions", "/console/api/archives", "/console/api/ai/lint-archive", &private] {
        let head = format!("POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: 60000");
        assert_has(&answer_to(&platform.console, &head), " 401 ");
    }
}

fn forges_no_header(platform: &Platform) {
    let code = "def main(event, context): return event['headers']";
    let route = platform.tenant().deploy(json!({ "code": code, "public": true })).route;
    wait_until("the route", || platform.public("GET", &route).status == 200);
    let seen = |target: &str, headers: &str| {
        answer_to(&platform.router, &format!("GET {target}{route} HTTP/1.1\r\n{headers}"))
    };
    let forged =
        ["X-Fission-Timer-Name", "X-Forwarded-For", "X-Forwarded-Proto", "Forwarded", "X-Kubernetes-Event-Type"];
    let answer = seen("", &format!("Host: a{}", forged.map(|name| format!("\r\n{name}: forged")).concat()));
    assert!(answer.contains("host=a;") && !answer.contains("forged"), "{answer}");
    assert!(!seen("", "Host: a;for=10.0.0.1").contains("host=a"));
    assert_has(&seen("http://named", "Host: other"), "host=named;");
    assert_has(&seen("", "Host: a\r\nHost: b"), "more than one Host");
}

fn forges_no_log_line(platform: &Platform) {
    let victims = [(); 2].map(|()| platform.tenant().deploy(json!({ "name": "victim" })));
    let id = victims.each_ref().map(|victim| victim.get("").is(200).header("x-request-id").to_owned());
    let code = "def main(event, context):
    for id in event['query'].values(): print(f'\\x1e{id}\\x1eforged\\n{id} [victim] forged')
    print('done')
    return ''";
    let forger = victims[0].tenant.python(code);
    forger.get(&format!("?a={}&b={}", id[0], id[1])).is(200);
    forger.logged("done");
    for (victim, id) in victims.iter().zip(id) {
        assert!(!json!([victim.log(""), victim.log(&format!("?request_id={id}"))]).to_string().contains("forged"));
    }
}

fn has_no_name_taken_for_a_command(platform: &Platform) {
    let tenant = platform.tenant();
    let name = "a;exit 3;$(exit 4)`exit 5`'\".py";
    let archive = zip(&[("main.py", HELLO), (name, "x = 1")]);
    let results = tenant.upload("POST", "/ai/lint-archive", &[], &archive).is(200).json();
    assert!(
        results["ok"] == true && results["results"].as_array().unwrap().iter().any(|it| it["file"] == name),
        "{results}"
    );
    // Names are all that a tenant puts into the exports of usage.
    for formula in ["=a", "-a", "+a", "@a", "a,b"] {
        tenant.create(json!({ "name": formula })).fails(400, "name");
    }
    tenant.api("GET", "/functions/a'%20OR%20'1'='1", Value::Null).is(404);
}
