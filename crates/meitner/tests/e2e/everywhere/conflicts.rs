//! A write does what it says, or nothing: it overwrites no change that its sender has not seen, and no part of it is ignored.

use meitner_harness::archive::{FORM, form, zip};
use meitner_harness::cli::Cli;
use meitner_harness::status::unreported;
use meitner_harness::{Answer, HELLO, Tenant, at_once, platform, wait_until};
use serde_json::{Value, json};

fn tag(tenant: &Tenant, path: &str) -> String {
    tenant.get(path).is(200).header("etag").into()
}

fn write_if(tenant: &Tenant, tag: &str, method: &str, path: &str, body: &Value) -> Answer {
    tenant.send(method, &format!("/console/api{path}"), &[("If-Match", tag)], body.to_string().as_bytes())
}

#[test]
fn each_write_to_a_function_holds_only_while_it_is_as_it_was_read() {
    let function = platform().tenant().deploy(json!({ "public": true }));
    let tenant = &function.tenant;
    let path = format!("/functions/{}", function.name);
    function.becomes("ready");
    let stale = tag(tenant, &path);
    function.api("PATCH", "", json!({ "public": false })).is(200);

    let archive = form(&[], Some(&zip(&[("main.py", HELLO)])));
    for (method, below, body) in [
        ("PATCH", "", json!({ "env": { "A": "b" } }).to_string().into_bytes()),
        ("PATCH", "", json!({ "public": true }).to_string().into()),
        ("PUT", "/code", json!({ "code": format!("{HELLO} # new") }).to_string().into()),
        ("PUT", "/archive", archive),
        ("PUT", "/timeout", json!({ "timeout": 5 }).to_string().into()),
        ("POST", "/rollback", Vec::new()),
    ] {
        let send =
            |tag: &str| tenant.send(method, &format!("/console/api{path}{below}"), &[FORM, ("If-Match", tag)], &body);
        let before = function.describe();
        let current = tag(tenant, &path);
        send(&stale).fails(412, "has changed since it was read");
        assert_eq!(unreported(&function.describe()), unreported(&before));
        let done = send(&current).is(200);
        assert_eq!(done.header("etag"), tag(tenant, &path), "{method} {below}");
        assert_ne!(done.header("etag"), current, "{method} {below}");
    }

    // Its code is a part of it, also when only the Package is written.
    let before = tag(tenant, &path);
    let package = function.describe()["package"].take();
    let package = format!("/resources/packages/{}", package.as_str().unwrap());
    let mut changed = tenant.get(&package).json();
    changed["spec"]["deployment"]["literal"] = "cGFzcw==".into();
    tenant.api("PUT", &package, changed).is(200);
    for wrong in [before.as_str(), ""] {
        write_if(tenant, wrong, "DELETE", &path, &Value::Null).is(412);
    }

    let current = tag(tenant, &path);
    let mut statuses = at_once(4, |number| {
        write_if(tenant, &current, "PATCH", &path, &json!({ "env": { "N": number.to_string() } })).status
    });
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412]);
    write_if(tenant, &format!("{stale}, W/{}", tag(tenant, &path)), "PATCH", &path, &json!({})).is(200);
    write_if(tenant, "*", "DELETE", &path, &Value::Null).is(200);
}

#[test]
fn so_does_each_to_a_schedule_a_secret_or_an_object() {
    let function = platform().tenant().python(HELLO);
    let tenant = &function.tenant;
    let map = |text: &str| json!({ "metadata": { "name": "one" }, "data": { "a": text } });
    for (all, first, second) in [
        (
            "/timetriggers",
            json!({ "name": "one", "functionName": function.name, "cron": "@daily" }),
            json!({ "cron": "@yearly" }),
        ),
        ("/secrets", json!({ "name": "one", "data": { "a": "1" } }), json!({ "data": { "a": "2" } })),
        ("/resources/configmaps", map("1"), map("2")),
    ] {
        let one = format!("{all}/one");
        let created = tenant.api("POST", all, first.clone()).is(201);
        let stale = created.header("etag");
        let changed = write_if(tenant, stale, "PUT", &one, &second).is(200);
        write_if(tenant, stale, "PUT", &one, &first).fails(412, "one");
        write_if(tenant, stale, "DELETE", &one, &Value::Null).fails(412, "one");
        assert_eq!(tag(tenant, &one), changed.header("etag"));
        write_if(tenant, changed.header("etag"), "DELETE", &one, &Value::Null).is(200);

        // A namesake is another.
        tenant.api("POST", all, first).is(201);
        write_if(tenant, stale, "PUT", &one, &second).is(412);
    }
}

#[test]
fn a_deploy_keeps_what_was_changed_during_its_build() {
    let tenant = platform().tenant();
    let cli = Cli::of(&tenant);
    cli.write("app/main.py", HELLO);
    cli.ok("deploy app --public --env OLD=1 --env GONE=1");

    // A tenant's builds take turns, so this one holds up the deploy's until it is deleted.
    let endless = zip(&[("main.py", HELLO), ("build.sh*", "#!/bin/sh\nsleep 600\n")]);
    let ahead = tenant.deploy_archive(&[("buildcmd", "./build.sh")], &endless);
    cli.write("app/build.sh", "#!/bin/sh\ncp -r \"$SRC_PKG\"/. \"$DEPLOY_PKG\"\n");
    let mut deploying = cli.start("deploy app --buildcmd 'sh build.sh' --env NEW=1 --unset-env GONE --method PUT");
    deploying.prints("Building package");
    let meanwhile = json!({ "public": false, "env": { "OLD": "2", "GONE": "1", "OTHER": "1" } });
    tenant.api("PATCH", "/functions/app", meanwhile).is(200);
    ahead.api("DELETE", "", Value::Null).is(200);

    deploying.prints("with your token");
    wait_until("the new code", || tenant.get("/functions/app").json()["state"] == "ready");
    let now = tenant.get("/functions/app").json();
    assert_eq!(now["env"], json!({ "OLD": "2", "OTHER": "1", "NEW": "1" }));
    assert_eq!((&now["public"], &now["methods"]), (&json!(false), &json!(["PUT"])));
}

#[test]
fn a_field_or_parameter_that_would_be_ignored_is_refused() {
    let function = platform().tenant().deploy(json!({ "name": "one", "public": true }));
    let tenant = &function.tenant;
    tenant.api("POST", "/timetriggers", json!({ "name": "one", "functionName": "one", "cron": "@daily" })).is(201);
    tenant.api("POST", "/secrets", json!({ "name": "one", "data": { "a": "b" } })).is(201);
    tenant.api("POST", "/resources/configmaps", json!({ "metadata": { "name": "one" }, "data": { "a": "b" } })).is(201);
    let things = ["/functions", "/httptriggers", "/timetriggers", "/secrets", "/resources/configmaps"];
    let state = || things.map(|path| unreported(&tenant.get(path).json()));
    let before = state();

    let pinned = json!({ "relativeurl": "/a", "functionref": { "type": "name", "name": "one", "alais": "live" } });
    for (method, path, body, named) in [
        ("POST", "/functions", json!({ "name": "two", "language": "python", "code": HELLO, "tll": "1h" }), "tll"),
        (
            "POST",
            "/functions",
            json!({ "name": "two", "language": "python", "code": HELLO, "buildcmd": "a" }),
            "buildcmd",
        ),
        ("PATCH", "/functions/one", json!({ "private": true }), "private"),
        ("PATCH", "/functions/one", json!({ "expires_at": null }), "expires_at"),
        (
            "PATCH",
            "/functions/one",
            json!({ "invocation": { "retry": { "attempts": 9 } } }),
            "invocation.retry.attempts",
        ),
        ("PUT", "/functions/one/code", json!({ "code": HELLO, "public": false }), "public"),
        ("PUT", "/functions/one/timeout", json!({ "timeout": 5, "env": {} }), "env"),
        ("PUT", "/timetriggers/one", json!({ "time_zone": "Asia/Tokyo" }), "time_zone"),
        ("PUT", "/timetriggers/one", json!({ "function": "two" }), "functionName"),
        ("PUT", "/secrets/one", json!({ "data": { "c": "d" }, "merge": true }), "merge"),
        ("PUT", "/secrets/one", json!({ "name": "two", "data": { "c": "d" } }), "name"),
        ("PUT", "/resources/configmaps/one", json!({ "metadata": {}, "date": { "a": "c" } }), "date"),
        (
            "POST",
            "/resources/httptriggers",
            json!({ "metadata": { "name": "a" }, "spec": pinned }),
            "spec.functionref.alais",
        ),
        ("DELETE", "/functions/one?dryRun=true", Value::Null, "dryRun"),
        ("POST", "/dead-letters/purge?function=two", json!({}), "function"),
        ("GET", "/dead-letters?fn=two", Value::Null, "fn"),
    ] {
        tenant.api(method, path, body).fails(400, named);
    }
    let archive = zip(&[("main.py", HELLO)]);
    function.update_archive(&[("public", "false")], &archive).fails(400, "public");
    tenant.create_from(&[("secret", "one")], &archive).fails(400, "secret");
    assert_eq!(state(), before);

    let mut schedule = tenant.get("/timetriggers/one").json();
    schedule["cron"] = "@yearly".into();
    assert_eq!(tenant.api("PUT", "/timetriggers/one", schedule).is(200).json()["trigger"]["cron"], "@yearly");
}
