use jiff::Timestamp;
use meitner_harness::status::unreported;
use meitner_harness::{HELLO, assert_has, at_once, platform, under_load, wait_for, wait_until};
use serde_json::{Value, json};

fn returning(text: &str) -> String {
    format!("def main(event, context): return {text:?}")
}

#[test]
fn a_function_is_created_called_read_and_deleted() {
    let tenant = platform().tenant();
    let route = format!("{}/hello", tenant.prefix());
    let created = tenant.api("POST", "/functions", json!({ "name": "hello", "language": "python", "code": HELLO }));
    let expected = json!({ "name": "hello", "package": "hello-pkg", "httptrigger": "hello-route", "route": route, "expires_at": null });
    let mut created = created.is(201).json();
    assert_eq!(created.as_object_mut().unwrap().remove("found").unwrap()["entrypoint"], "main.main");
    assert_eq!(created, expected);

    for cold in [true, false] {
        let answer = tenant.api("POST", "/functions/hello/invoke", json!({})).is(200).json();
        assert_eq!(
            [&answer["status"], &answer["response_raw"], &answer["cold"]],
            [&json!(200), &json!("hello world"), &json!(cold)]
        );
        assert!(answer["latency_ms"].is_number() && answer["request_id"].is_string(), "{answer}");
        assert_has(answer["headers"]["content-type"].as_str().unwrap(), "text/");
    }
    assert_eq!(tenant.send("GET", &format!("/fn{route}"), &[], b"").is(200).text(), "hello world");

    let described = tenant.get("/functions/hello").is(200).json();
    let expected = json!({
        "name": "hello", "namespace": tenant.namespace(), "environment": "python-env", "package": "hello-pkg",
        "entrypoint": "main.main", "timeout": 60, "code": HELLO, "source_type": "code", "route": route,
        "methods": ["GET"], "public": false, "env": {}, "state": "ready", "error": null,
    });
    for (field, value) in expected.as_object().unwrap().iter() {
        assert_eq!(&described[field], value, "{field}");
    }
    assert_eq!(unreported(&tenant.get("/functions").json()), json!([unreported(&described["raw"])]));
    assert_eq!([&described["raw"]["apiVersion"], &described["raw"]["kind"]], ["fission.io/v1", "Function"]);
    assert_eq!(
        ["environments", "packages", "httptriggers"].map(|kind| tenant.names(kind)),
        [["python-env"], ["hello-pkg"], ["hello-route"]]
    );

    let deleted = tenant.api("DELETE", "/functions/hello", Value::Null).is(200).json();
    assert_eq!(deleted, json!({ "deleted": true, "name": "hello", "package": "hello-pkg" }));
    tenant.api("DELETE", "/functions/hello", Value::Null).fails(404, "hello");
    tenant.send("GET", &format!("/fn{route}"), &[], b"").fails(404, "route");
    assert!(["functions", "packages", "httptriggers", "timetriggers"].iter().all(|kind| tenant.names(kind).is_empty()));

    let again = tenant.deploy(json!({ "name": "hello", "code": returning("again") }));
    assert_eq!(again.get("").is(200).text(), "again");
}

#[test]
fn bad_input_names_its_field_and_creates_nothing() {
    let tenant = platform().tenant();
    for (field, values) in [
        ("name", vec![json!(null), json!("Hello"), json!("-a"), json!("a_b"), json!("a".repeat(58)), json!(5)]),
        ("language", vec![json!(null), json!("cobol")]),
        ("code", vec![json!(null), json!(" \n")]),
        ("route", vec![json!("x"), json!("/a/../b"), json!("/a b"), json!("/0123456789ab/x")]),
        ("methods", vec![json!(["FETCH"]), json!("GET")]),
        ("timeout", vec![json!(0), json!(-1), json!("soon"), json!(1_000_000)]),
        ("entrypoint", vec![json!("a b")]),
        ("env", vec![json!({ "1A": "x" }), json!({ "A": 1 })]),
        ("ttl", vec![json!("99z")]),
    ] {
        for value in values {
            tenant.create(json!({ field: value })).fails(400, field);
        }
    }
    tenant.create(json!({ "code": "#".repeat((1 << 20) + 1) })).fails(413, "1 MiB");
    for (body, cause) in
        [(&b""[..], "JSON object"), (b"[]", "JSON object"), (b"{\"a\":", "valid JSON"), (b"{\"\xff\"}", "UTF-8")]
    {
        tenant.send("POST", "/console/api/functions", &[], body).fails(400, cause);
    }
    tenant.send("POST", "/console/api/functions", &[], &vec![b' '; 9 << 20]).fails(413, "8 MiB");
    assert_has(tenant.api("PUT", "/functions", json!({})).fails(405, "PUT").header("allow"), "POST");
    tenant.get("/nothing").fails(404, "path");
    tenant.get("/functions/%ff").fails(400, "UTF-8");
    assert!(["functions", "packages", "httptriggers", "environments"].iter().all(|kind| tenant.names(kind).is_empty()));
}

#[test]
fn bodies_and_code_as_windows_saves_them_work() {
    let tenant = platform().tenant();
    let code = "\u{feff}def main(event, context):\r\n    return 'grüß'\r\n";
    let body = format!("\u{feff}{}\r\n", json!({ "name": "saved", "language": "python", "code": code }));
    tenant.send("POST", "/console/api/functions", &[("Content-Type", "text/plain")], body.as_bytes()).is(201);
    assert_eq!(tenant.api("POST", "/functions/saved/invoke", json!({})).is(200).json()["response_raw"], "grüß");
    assert_eq!(tenant.get("/functions/saved").json()["code"], code);
}

#[test]
fn code_too_large_for_a_package_runs_and_reads_back() {
    let code = format!("{HELLO}\n#{}", "x".repeat(900_000));
    let function = platform().tenant().python(&code);
    assert_eq!(function.get("").is(200).text(), "hello world");
    assert!(function.describe()["code"] == code.as_str());
}

#[test]
fn racing_creates_keep_names_unique_and_the_quota_whole() {
    let tenant = platform().tenant();
    let count = |statuses: &[u16], wanted| statuses.iter().filter(|&&status| status == wanted).count();
    let statuses = at_once(8, |_| tenant.create(json!({ "name": "same" })).status);
    assert_eq!((count(&statuses, 201), count(&statuses, 409)), (1, 7));
    let statuses = at_once(25, |_| tenant.create(json!({})).status);
    assert_eq!((count(&statuses, 201), count(&statuses, 403)), (19, 6));
    tenant.create(json!({})).fails(403, "functions is used up (20 of 20)");
    assert_eq!(tenant.names("packages").len(), 20);
}

#[test]
fn the_call_after_an_update_runs_the_new_code_and_none_fails_meanwhile() {
    let function = platform().tenant().deploy(json!({ "name": "a".repeat(57), "code": returning("0") }));
    under_load(
        || {
            function.get("").is(200);
        },
        || {
            // More often than the quota has packages.
            for version in 1..=45 {
                let updated =
                    function.api("PUT", "/code", json!({ "code": returning(&version.to_string()) })).is(200).json();
                assert_eq!((&updated["updated"], updated["package"].as_str().unwrap().len()), (&json!(true), 63));
                assert_eq!(function.get("").is(200).text(), version.to_string());
            }
        },
    );
    let current = [function.describe()["package"].as_str().unwrap().to_owned()];
    wait_until("old packages to be collected", || function.tenant.names("packages") == current);
}

#[test]
fn an_update_that_does_not_load_changes_nothing() {
    let function = platform().tenant().python(HELLO);
    let before = function.describe()["raw"].clone();
    function.api("PUT", "/code", json!({ "code": "x = 1\ndef main(:", "timeout": 5 })).fails(400, "main.py, line 2");
    function.api("PUT", "/code", json!({ "code": "import os\nos._exit(3)" })).fails(400, "status 3");
    function.api("PUT", "/timeout", json!({ "timeout": 5, "entrypoint": "main.absent" })).fails(400, "absent");
    function.api("PUT", "/timeout", json!({})).fails(400, "timeout");
    assert_eq!(unreported(&function.describe()["raw"]), unreported(&before));
    assert_eq!(function.tenant.names("packages").len(), 1);
    assert_eq!(function.get("").is(200).text(), "hello world");
}

#[test]
fn timeout_entrypoint_and_variables_reach_the_function() {
    let code = "import os\ndef main(e, c): return os.environ['COLOUR']\ndef left(e, c): return str(c.remaining_ms())";
    let function = platform().tenant().deploy(json!({ "code": code, "env": { "COLOUR": "teal" } }));
    assert_eq!(function.get("").is(200).text(), "teal");
    let times = || {
        let described = function.describe();
        ["created_at", "updated_at"].map(|field| described[field].as_str().unwrap().parse::<Timestamp>().unwrap())
    };
    let [created_at, updated_at] = times();
    assert_eq!(created_at, updated_at);
    wait_until("another second", || Timestamp::now().as_second() > created_at.as_second());
    let updated = function.api("PUT", "/timeout", json!({ "timeout": 600, "entrypoint": "main.left" })).is(200).json();
    assert_eq!(updated, json!({ "updated": true, "timeout": 600 }));
    assert!((60_001..=600_000).contains(&function.get("").is(200).text().parse::<u32>().unwrap()));
    let [still, updated_at] = times();
    assert!(still == created_at && created_at < updated_at && updated_at <= Timestamp::now(), "{still} {updated_at}");
}

#[test]
fn code_that_does_not_load_shows_its_owner_the_place_and_strangers_nothing() {
    let tenant = platform().tenant();
    for (language, code, place) in [
        ("python", "a = 1\nsecret_name\n", "main.py, line 2"),
        ("nodejs", "let a;\n\nsecret_name;\n", "main.js, line 3"),
    ] {
        let function = tenant.deploy(json!({ "language": language, "code": code, "public": true }));
        let described = wait_for("the state", || Some(function.describe()).filter(|it| it["state"] != "building"));
        assert_eq!(described["state"], "failed");
        assert_has(described["error"].as_str().unwrap(), place);
        function.invoke().fails(502, place).fails(502, "secret_name");
        let public =
            wait_for("the route", || Some(platform().public("GET", &function.route)).filter(|it| it.status != 404));
        assert!(!public.fails(502, "does not load").text().contains("secret_name"));
    }
}

#[test]
fn a_test_call_has_any_method_path_headers_and_body() {
    let code = "def main(event, context): return [event[key] for key in ['method', 'path', 'query']] + \
        [event['headers'].get(name) for name in ['x-one', 'x-auth-token', 'x-fission-timer-name']] + [list(event['raw_body'])]";
    let function = platform().tenant().python(code);
    let seen = |trial| {
        let answer = function.api("POST", "/test", trial).is(200).json();
        serde_json::from_str::<Value>(answer["response_raw"].as_str().unwrap()).unwrap()
    };
    assert_eq!(seen(json!({})), json!(["GET", "/", {}, null, null, null, []]));
    let headers = json!({ "X-One": "1", "X-Fission-Timer-Name": "forged" });
    let trial = json!({ "method": "delete", "path": "a/b?q=x y", "headers": headers, "body_base64": "AP8=" });
    assert_eq!(seen(trial), json!(["DELETE", "/a/b", { "q": "x y" }, "1", null, null, [0, 255]]));
    for (trial, cause) in [
        (json!({ "method": "A B" }), "method"),
        (json!({ "headers": [["x", "a\nb"]] }), "headers"),
        (json!({ "body": "", "body_base64": "" }), "not both"),
    ] {
        function.api("POST", "/test", trial).fails(400, cause);
    }
    platform().tenant().api("POST", &format!("/functions/{}/test", function.name), json!({})).is(404);
}
