use std::collections::HashSet;

use meitner_harness::{platform, send, wait_for};
use serde_json::{Value, json};

const ECHO: &str = r#"
def main(event, context):
    seen = {name: event["headers"].get(name) for name in ["x-request-id", "x-forwarded-request-id", "traceparent"]}
    return {"id": context.request_id, **seen}, 200, {"X-Request-Id": "forged"}
"#;
const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[test]
fn a_function_sees_the_id_of_its_response_which_neither_it_nor_the_client_can_choose() {
    let platform = platform();
    let tenant = platform.tenant();
    let function = tenant.deploy(json!({ "code": ECHO, "public": true }));
    let theirs = [("X-Request-Id", "chosen"), ("X_Request_Id", "chosen"), ("traceparent", PARENT)];
    let on_router = || send("GET", &format!("{}{}", platform.router, function.route), &theirs, b"");
    let mut answers = vec![
        tenant.send("GET", &format!("/fn{}", function.route), &theirs, b""),
        wait_for("the route", || Some(on_router()).filter(|answer| answer.status != 404)),
    ];
    for answer in &answers {
        let id = answer.header("x-request-id");
        // Nothing is traced here, so the caller's context passes as it is.
        let seen = json!({ "id": id, "x-request-id": id, "x-forwarded-request-id": "chosen", "traceparent": PARENT });
        assert_eq!(answer.json(), seen);
    }

    let invoked = function.invoke().is(200);
    let id = invoked.header("x-request-id");
    let report = invoked.json();
    let seen: Value = report["response_raw"].as_str().unwrap().parse().unwrap();
    assert_eq!([&report["request_id"], &seen["id"]], [id; 2]);
    assert!(report["headers"]["x-request-id"].is_null() && seen["traceparent"].is_null(), "{report}");

    answers.extend([
        invoked,
        tenant.python("import os\ndef main(event, context): os._exit(1)").get("").is(502),
        tenant.get("/functions").is(200),
        tenant.create(json!({ "name": "Not a name" })).is(400),
        send("GET", &format!("{}/console/api/functions", platform.console), &theirs, b"").is(401),
        platform.public("GET", "/nobodys-route").is(404),
        platform.admin("/healthz").is(200),
        platform.admin("/absent").is(404),
    ]);
    let ids: Vec<_> = answers.iter().flat_map(|answer| answer.headers.get_all("x-request-id")).collect();
    assert!(ids.iter().all(|id| hex::decode(id).is_ok_and(|bytes| bytes.len() == 16)), "{ids:?}");
    assert_eq!([ids.len(), HashSet::<_>::from_iter(ids).len()], [answers.len(); 2]);
}
