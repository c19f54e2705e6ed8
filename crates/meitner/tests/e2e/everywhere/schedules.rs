use jiff::Timestamp;
use meitner_harness::status::unreported;
use meitner_harness::{HELLO, assert_has, output_of, platform, ticks, wait_for, wait_until};
use serde_json::{Value, json};

#[test]
fn a_time_trigger_is_created_read_changed_and_deleted() {
    let tenant = platform().tenant();
    let other = platform().tenant();
    let [first, second] = [0; 2].map(|_| tenant.python(HELLO).name);
    let body = json!({ "name": "yearly", "functionName": first, "cron": "@yearly" });
    let created = tenant.api("POST", "/timetriggers", body.clone()).is(201).json();
    let year = Timestamp::now().in_tz("UTC").unwrap().year();
    let expected = json!({
        "name": "yearly", "namespace": tenant.namespace(), "cron": "@yearly", "method": "POST", "subpath": "", "function": first,
        "retries": 0,
        "timezone": "UTC", "next_run": format!("{}-01-01T00:00:00Z", year + 1), "last_run": null, "raw": created["raw"],
    });
    assert_eq!((&created, &created["raw"]["kind"]), (&expected, &json!("TimeTrigger")));
    assert_eq!(unreported(&tenant.get("/timetriggers/yearly").is(200).json()), unreported(&expected));
    assert_eq!(unreported(&tenant.get("/timetriggers").json()), json!([unreported(&created["raw"])]));
    tenant.api("POST", "/timetriggers", body.clone()).fails(409, "yearly");

    let put = |body| tenant.api("PUT", "/timetriggers/yearly", body);
    let change = json!({ "cron": "0 9 1 jul *", "timezone": "Europe/Vienna", "method": "put", "functionName": second });
    let updated = put(change).is(200).json();
    assert_eq!(
        [&updated["updated"], &updated["trigger"]["method"], &updated["trigger"]["function"]],
        [&json!(true), &json!("PUT"), &json!(second)]
    );
    assert!(updated["trigger"]["next_run"].as_str().unwrap().ends_with("-07-01T07:00:00Z"), "{updated}");
    assert_eq!(put(json!({ "subpath": "/x" })).is(200).json()["trigger"]["timezone"], "Europe/Vienna");

    for (field, value, status, cause) in [
        ("name", json!("Not a name"), 400, "name"),
        ("cron", json!("* * * * 7"), 400, "cron"),
        ("cron", json!("TZ=UTC"), 400, "zone"),
        ("timezone", json!("Mars/Base"), 400, "timezone"),
        ("method", json!("FETCH"), 400, "method"),
        ("subpath", json!("a b"), 400, "subpath"),
        ("functionName", json!("absent"), 404, "absent"),
    ] {
        put(json!({ field: value })).fails(status, cause);
        let mut body = json!({ "name": "new", "functionName": first, "cron": "@daily" });
        body[field] = value;
        tenant.api("POST", "/timetriggers", body.clone()).is(status);
        body[field] = Value::Null;
        if ["name", "cron", "functionName"].contains(&field) {
            tenant.api("POST", "/timetriggers", body).fails(400, &format!("{field} is required"));
        }
    }
    for (method, below) in [("GET", ""), ("GET", "/runs"), ("PUT", ""), ("DELETE", "")] {
        other.api(method, &format!("/timetriggers/yearly{below}"), json!({})).fails(404, "yearly");
    }
    other.api("POST", "/timetriggers", body).fails(404, "function");
    let delete = || tenant.api("DELETE", "/timetriggers/yearly", Value::Null);
    assert_eq!(delete().is(200).json(), json!({ "deleted": true, "name": "yearly" }));
    delete().fails(404, "yearly");
}

#[test]
fn each_tick_fires_once_and_is_not_held_up_by_a_slow_neighbour() {
    let tenant = platform().tenant();
    let slow = tenant.python("import time\ndef main(event, context): time.sleep(1000)");
    tenant
        .api("POST", "/timetriggers", json!({ "name": "slow", "functionName": slow.name, "cron": "@every 1s" }))
        .is(201);
    ticks::start(&tenant);
    wait_until("three ticks", || tenant.runs("each").len() >= 3);
    ticks::check(&tenant, || output_of(&tenant));
    for name in tenant.names("functions") {
        tenant.api("DELETE", &format!("/functions/{name}"), Value::Null).is(200);
    }
}

#[test]
fn a_tick_comes_as_in_fission_and_its_result_is_on_record() {
    let code = "import os
def main(event, context):
    if event['path'] == '/crash': os._exit(7)
    seen = (event['method'], event['path'], event['query'], event['headers']['x-fission-timer-name'], event['raw_body'])
    return '', 202 if seen == ('PUT', '/below', {'a': 'b'}, 'timer', b'') else 400";
    let function = platform().tenant().python(code);
    let tenant = &function.tenant;
    let path = "/timetriggers/timer";
    let body = json!({ "name": "timer", "functionName": function.name, "cron": "@every 1s", "method": "PUT", "subpath": "below?a=b" });
    tenant.api("POST", "/timetriggers", body).is(201);
    let run = wait_for("a run", || {
        Some(tenant.get(path).json()["last_run"].take()).filter(|run| run["duration_ms"].is_number())
    });
    assert_eq!((&run["status"], &run["error"]), (&json!(202), &Value::Null));

    tenant.api("PUT", path, json!({ "subpath": "/crash" })).is(200);
    let run = wait_for("a crash", || tenant.runs("timer").pop().filter(|run| run["status"].is_null()));
    assert_has(run["error"].as_str().unwrap(), "exited with status 7");
    function.api("DELETE", "", Value::Null).is(200);
    tenant.get(path).fails(404, "timer");
}
