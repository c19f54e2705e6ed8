//! Logs and usage across restarts, their limits, and the billing webhook.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use meitner_harness::{Deployed, Launch, Server, assert_has, mock, postgres, run, send, wait_for, wait_until};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};

const SECRET: &str = "whsec_bm90IGEgcmVhbCBzZWNyZXQsIGp1c3QgYSB0ZXN0";
const PRINTER: &str = "def main(event, context): print(event['path'], 'x' * 1000); return ''";
/// How a receiver checks a delivery, in another language's library.
const SIGN: &str = "import base64, hmac, sys
key = base64.b64decode(sys.argv[1].removeprefix('whsec_'))
print('v1,' + base64.b64encode(hmac.digest(key, '.'.join(sys.argv[2:]).encode(), 'sha256')).decode(), end='')";

fn on(server: &Server, function: &Deployed) -> Deployed {
    let tenant = server.platform.signed_in(&function.tenant.token);
    Deployed { tenant, name: function.name.clone(), route: function.route.clone() }
}

#[test]
fn logs_and_usage_outlive_the_server_and_reach_billing_once() {
    outlive_the_server(Launch::demo());
}

#[test]
fn the_same_holds_with_postgresql() {
    let Some(database) = postgres::server() else { return };
    let launch = Launch::demo().env("MEITNER_LEDGER_URL", database.database());
    outlive_the_server(launch.clone());
    assert!(!launch.path("data/ledger.db").exists());
}

fn outlive_the_server(launch: Launch) {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let accepts = Arc::new(AtomicBool::new(false));
    let inbox = heard.clone();
    let is_up = accepts.clone();
    let billing = mock::serve(Ipv4Addr::LOCALHOST.into(), move |asked| {
        inbox.lock().push(asked);
        (if is_up.load(Ordering::Relaxed) { 200 } else { 500 }, "text/plain", Vec::new())
    });
    let launch = launch.env("MEITNER_USAGE_WEBHOOK", format!("http://{billing}/usage"));
    let launch = launch.env("MEITNER_USAGE_WEBHOOK_INTERVAL", "1s").env("QUOTA_LOGS", "8Ki");
    assert_has(&launch.clone().env("MEITNER_USAGE_WEBHOOK_SECRET", "short").refusal(), "24 bytes");
    let launch = launch.env("MEITNER_USAGE_WEBHOOK_SECRET", SECRET);

    let mut server = launch.start();
    let function = server.platform.tenant().python(PRINTER);
    for number in 0..10 {
        function.get(&format!("/{number}")).is(200);
    }
    let lines = function.logged("/9 x");
    assert_has(lines[0]["message"].as_str().unwrap(), "older lines were dropped");
    assert!(lines.len() == 9 && lines[1]["message"].as_str().unwrap().starts_with("/2 "), "{lines:?}");
    let backlog = || server.platform.admin("/metrics").text().contains("meitner_usage_webhook_backlog 0\n");
    wait_until("the webhook to fail", || !backlog());

    // A follower does not hold up the stop, and the last call's usage is stored before it.
    let mut follower = function.follow("", "Connection: close");
    follower.hear("/9 x");
    function.get("/10").is(200);
    server.signal(Signal::TERM);
    assert!(server.ended().success() && !server.log().contains("still running"));

    accepts.store(true, Ordering::Relaxed);
    let server = launch.start();
    let function = on(&server, &function);
    function.logged("/9 x");
    assert_eq!(function.tenant.get("/usage").json()["totals"]["calls"], 11);
    let token = format!("Bearer {}", std::fs::read_to_string(launch.path("data/operator-token")).unwrap().trim());
    let export = format!("{}/operator/usage?tenant={}", server.platform.admin, function.tenant.namespace());
    send("GET", &export, &[], b"").is(401);
    assert_eq!(calls_in(&send("GET", &export, &[("Authorization", &token)], b"").is(200).json()), 11);

    let by_id = wait_for("all usage to be delivered", || {
        let by_id: BTreeMap<_, _> =
            heard.lock().iter().map(|it| (it.headers["webhook-id"].clone(), it.body.clone())).collect();
        let calls = by_id.values().map(|body| calls_in(&serde_json::from_slice(body).unwrap()));
        (calls.sum::<u64>() == 11).then_some(by_id)
    });
    drop(server);
    let heard = heard.lock();
    assert!(heard[0].headers["webhook-id"] == heard[1].headers["webhook-id"] && heard[0].body == heard[1].body);
    for mock::Asked { headers, body, .. } in heard.iter().take(3) {
        let id = &headers["webhook-id"];
        let text = str::from_utf8(body).unwrap();
        assert!(by_id.get(id).is_none_or(|first| first == body) && text.contains(id));
        let signature = run("python3", &["-c", SIGN, SECRET, id, &headers["webhook-timestamp"], text]);
        assert_eq!(headers["webhook-signature"], signature);
    }

    let server = launch.env("MEITNER_LOG_RETENTION", "1s").env("MEITNER_PRUNE_GRACE", "1s").start();
    let function = on(&server, &function);
    let is_gone = || function.tenant.get("/usage").json()["quotas"]["log_bytes"] == json!({ "used": 0, "limit": 8192 });
    wait_until("the lines to expire", || function.log("").is_empty() && is_gone());
}

fn calls_in(export: &Value) -> u64 {
    export["rows"].as_array().unwrap().iter().map(|row| row["calls"].as_u64().unwrap()).sum()
}
