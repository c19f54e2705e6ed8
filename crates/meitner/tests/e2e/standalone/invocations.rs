//! Queued calls across crashes, and beside another tenant's backlog.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;

use meitner_harness::invocations::ASYNC;
use meitner_harness::{HELLO, Launch, Tenant, at_once, mock, try_send, wait_for, wait_until};
use parking_lot::{Mutex, RwLock};
use rustix::process::Signal;
use serde_json::{Value, json};

/// With no `pasta`, so that functions reach the test on the loopback.
fn launch() -> Launch {
    Launch::demo().with_only_python()
}

/// Code that tells a server of the test's of each call, and waits for its answer.
fn reporting(heard: impl Fn(String) + Send + Sync + 'static) -> String {
    let recorder = mock::serve(Ipv4Addr::LOCALHOST.into(), move |asked| {
        heard(asked.path[1..].into());
        (200, "text/plain", Vec::new())
    });
    format!(
        "import socket
def main(event, context):
    with socket.create_connection(('127.0.0.1', {})) as recorder:
        recorder.sendall(b'GET /%s HTTP/1.0\\r\\n\\r\\n' % event['headers']['x-fission-invocation-id'].encode())
        return recorder.recv(100)",
        recorder.port()
    )
}

fn count(tenant: &Tenant, state: &str) -> usize {
    tenant.get(&format!("/invocations?state={state}")).is(200).json().as_array().unwrap().len()
}

#[test]
#[ignore = "long"]
fn every_one_of_5000_calls_is_delivered_though_the_server_is_killed_again_and_again() {
    const CALLS: usize = 5000;
    let launch = launch();
    let delivered = Arc::new(Mutex::new(BTreeSet::new()));
    let mut server = launch.start();
    let heard = delivered.clone();
    let code = reporting(move |id| {
        heard.lock().insert(id);
    });
    // With one attempt, a crash that counted as a failure would leave a dead letter.
    let fields = json!({ "code": code, "public": true, "invocation": { "retry": { "maxAttempts": 1 } } });
    let function = server.platform.tenant().deploy(fields);
    let router = RwLock::new(server.platform.router.clone());
    let accepted = Mutex::new(BTreeSet::new());
    let send = |key: usize| {
        let id = wait_for("the call to be accepted", || {
            let url = format!("{}{}", router.read(), function.route);
            let answer = try_send("POST", &url, &[ASYNC, ("X-Fission-Dedup-Key", &key.to_string())], b"");
            answer.ok().filter(|answer| answer.status == 202)
        });
        accepted.lock().insert(id.queued());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| at_once(8, |first| (first..CALLS).step_by(8).for_each(send)));
        for kill in 1..=6 {
            wait_until("more calls", || accepted.lock().len() >= kill * CALLS / 7);
            server.signal(Signal::KILL);
            server.ended();
            server = launch.start();
            router.write().clone_from(&server.platform.router);
        }
    });

    let tenant = server.platform.signed_in(&function.tenant.token);
    wait_until("the queue to be empty", || count(&tenant, "queued") + count(&tenant, "running") == 0);
    assert_eq!((accepted.lock().len(), tenant.get("/dead-letters").json()), (CALLS, json!([])));
    assert!(*delivered.lock() == *accepted.lock());
}

#[test]
fn a_full_queue_refuses_its_own_tenant_holds_up_no_other_and_outlives_a_stop() {
    let launch = launch().env("MEITNER_MAX_QUEUED_CALLS", "100");
    let gate = Arc::new(RwLock::new(()));
    let mut server = launch.start();
    let closed = gate.write();
    let passage = gate.clone();
    let tenant = server.platform.tenant();
    let code = reporting(move |_| {
        let _open = passage.read();
    });
    let function = tenant.deploy(json!({ "code": code, "timeout": 600 }));
    let key = [("X-Fission-Dedup-Key", "first")];
    let first = function.queue(&key, "").queued();
    for _ in 1..100 {
        function.queue(&[], "").queued();
    }
    function.queue(&[], "").fails(429, "100 calls");
    assert_eq!(function.queue(&key, "").queued(), first);

    let other = server.platform.tenant().python(HELLO);
    assert_eq!(other.tenant.ended(&other.queue(&[], "").queued())["result"]["body"], "hello world");
    assert_eq!(count(&tenant, "succeeded"), 0);

    wait_until("a call to run", || tenant.get(&format!("/invocations/{first}")).json()["state"] == "running");
    server.signal(Signal::TERM);
    drop(closed);
    assert!(server.ended().success());
    let server = launch.start();
    let tenant = server.platform.signed_in(&tenant.token);
    wait_until("all to succeed", || count(&tenant, "succeeded") == 100);
    let calls = tenant.get("/invocations").json();
    assert!(calls.as_array().unwrap().iter().all(|call: &Value| call["attempts"] == 1), "{calls}");
}
