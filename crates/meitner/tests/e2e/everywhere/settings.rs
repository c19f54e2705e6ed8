use jiff::{SignedDuration, Timestamp};
use meitner_harness::status::unreported;
use meitner_harness::{HELLO, platform, send, under_load, wait_until};
use serde_json::json;

#[test]
fn patch_changes_what_it_names_and_nothing_else() {
    let code = "import os\ndef main(event, context): return os.environ.get('COLOUR', 'none')";
    let tenant = platform().tenant();
    let function = tenant.deploy(json!({ "code": code, "env": { "COLOUR": "red" } }));
    under_load(
        || {
            function.get("").is(200);
        },
        || {
            for (env, expected) in [(json!({ "COLOUR": "teal" }), "teal"), (json!({}), "none")] {
                assert_eq!(
                    function.api("PATCH", "", json!({ "env": env })).is(200).json()["methods"],
                    json!(["GET", "POST"])
                );
                assert_eq!(function.get("").is(200).text(), expected);
            }
        },
    );

    let patched =
        function.api("PATCH", "", json!({ "route": "/moved", "methods": ["options"], "public": true })).is(200).json();
    let expected = json!({
        "updated": true, "route": "/moved", "methods": ["OPTIONS"], "public": true, "env": {}, "secrets": [], "expires_at": null,
        "keyspace": function.name,
    });
    assert_eq!(patched, expected);
    function.get("").fails(404, "route");
    let anonymously = |method| send(method, &format!("{}/fn{}/moved", platform().console, tenant.prefix()), &[], b"");
    anonymously("OPTIONS").is(200);
    anonymously("GET").fails(405, "OPTIONS");
    function.api("PATCH", "", json!({ "public": false })).is(200);
    anonymously("OPTIONS").fails(401, "token");

    let other = tenant.python(HELLO);
    let before = function.describe();
    function.api("PATCH", "", json!({ "route": other.route, "env": { "A": "b" } })).fails(409, &other.name);
    for (field, value) in [
        ("route", json!("x")),
        ("methods", json!(["X"])),
        ("env", json!({ "1": "" })),
        ("secrets", json!(["absent"])),
        ("ttl", json!("1s")),
    ] {
        function.api("PATCH", "", json!({ field: value, "public": true })).fails(400, field);
    }
    let route = format!("PUT /functions/{}/timeout", function.name);
    function.api("PATCH", "", json!({ "timeout": 5, "public": true })).fails(400, &route);
    assert_eq!(unreported(&function.describe()), unreported(&before));
    platform().tenant().api("PATCH", &format!("/functions/{}", function.name), json!({})).fails(404, "function");
}

#[test]
fn a_ttl_sets_the_time_of_expiry() {
    let tenant = platform().tenant();
    for ttl in ["0d", "-1h", "99z", "abc", "1.5h", "+1h", "h", "99999999999999999999d"] {
        tenant.create(json!({ "ttl": ttl })).fails(400, "ttl");
    }
    for (ttl, minutes) in [("30m", 30), ("2h", 120), ("1d", 1440)] {
        let before = Timestamp::now();
        let created = tenant.create(json!({ "ttl": ttl }));
        let expires_at = created.json()["expires_at"].take();
        let began = expires_at.as_str().unwrap().parse::<Timestamp>().unwrap() - SignedDuration::from_mins(minutes);
        assert!((before.as_second()..=Timestamp::now().as_second()).contains(&began.as_second()), "{expires_at}");

        let function = tenant.deployed(created);
        assert_eq!(function.api("PATCH", "", json!({})).is(200).json()["expires_at"], expires_at);
        function.api("PATCH", "", json!({ "ttl": null })).is(200);
        assert_eq!(function.describe()["expires_at"], json!(null));
    }
}

#[test]
fn at_expiry_a_function_is_deleted_as_by_delete() {
    let tenant = platform().tenant();
    let [mortal, lasting] = ["mortal", "lasting"].map(|name| tenant.deploy(json!({ "name": name, "ttl": "1h" })));
    tenant.api("POST", "/timetriggers", json!({ "name": "daily", "functionName": "mortal", "cron": "@daily" })).is(201);
    mortal.expire_in(1);
    wait_until("its expiry", || tenant.names("packages") == ["lasting-pkg"]);
    assert_eq!(
        ["functions", "httptriggers", "timetriggers"].map(|kind| tenant.names(kind).concat()),
        ["lasting", "lasting-route", ""]
    );
    lasting.get("").is(200);
}
