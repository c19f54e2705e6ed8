use meitner_harness::platform;
use serde_json::{Value, json};

#[test]
fn two_tenants_cannot_see_call_or_change_each_other() {
    let ada = platform().tenant();
    let bob = platform().tenant();
    let secret = ada.deploy(json!({ "name": "secret" }));
    secret.get("").is(200);
    assert!(["functions", "packages", "httptriggers", "environments"].iter().all(|kind| bob.names(kind).is_empty()));

    // Each answer is the one that a function which does not exist gets.
    let attempts = |name: &str, prefix: &str| {
        let by_name = [
            ("GET", "", Value::Null),
            ("POST", "/invoke", json!({})),
            ("PUT", "/code", json!({ "code": "x = 1" })),
            ("PUT", "/timeout", json!({ "timeout": 1 })),
            ("DELETE", "", Value::Null),
        ];
        let by_name = by_name.map(|(method, below, body)| bob.api(method, &format!("/functions/{name}{below}"), body));
        let by_route = ["GET", "DELETE"].map(|method| bob.send(method, &format!("/fn{prefix}/{name}"), &[], b""));
        by_name.into_iter().chain(by_route).map(|answer| answer.is(404).text().replace(name, "")).collect::<Vec<_>>()
    };
    assert_eq!(attempts("secret", &ada.prefix()), attempts("absent", "/0123456789ab"));
    bob.create(json!({ "route": secret.route })).fails(400, "route");
    assert_eq!(secret.get("").is(200).text(), "hello world");
}

#[test]
fn tenants_use_the_same_names_and_share_no_files() {
    let code = |who: &str| {
        format!(
            "import os, tempfile
def main(event, context):
    open(os.path.join(tempfile.gettempdir(), '{who}.mark'), 'w').close()
    return [name for name in os.listdir(tempfile.gettempdir()) if name.endswith('.mark')]"
        )
    };
    let [ada, bob] = ["ada", "bob"]
        .map(|who| platform().tenant().deploy(json!({ "name": "same", "route": "/same", "code": code(who) })));
    assert_eq!(ada.get("").is(200).json(), json!(["ada.mark"]));
    assert_eq!(bob.get("").is(200).json(), json!(["bob.mark"]));
    ada.api("DELETE", "", Value::Null).is(200);
    assert_eq!(bob.get("").is(200).json(), json!(["bob.mark"]));
}
