//! Limits that only a server with small settings reaches quickly.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use meitner_harness::archive::{FORM, form, zip};
use meitner_harness::{
    HELLO, Launch, PATIENCE, assert_has, at_once, beside_a_neighbour, shared_server, wait_for, wait_until,
};
use serde_json::{Value, json};

#[test]
fn the_quotas_are_those_of_the_variables_and_a_failed_update_makes_room_for_the_next() {
    let server =
        Launch::demo().env("QUOTA_FUNCTIONS", "3").env("QUOTA_PACKAGES", "2").env("QUOTA_HTTPTRIGGERS", "1").start();
    let tenant = server.platform.tenant();
    let function = tenant.python(HELLO);
    tenant.create(json!({})).fails(403, "HTTP triggers is used up (1 of 1)");
    function.update_archive(&[("buildcmd", "false")], &zip(&[("main.py", HELLO)])).is(200);
    function.becomes("failed");
    tenant.create(json!({})).fails(403, "packages is used up (2 of 2)");

    function.api("PUT", "/code", json!({ "code": "def main(:" })).fails(400, "line 1");
    assert_eq!(tenant.names("packages"), [format!("{}-pkg", function.name)]);
}

#[test]
fn a_tenants_forms_take_turns_however_labelled_and_none_waits_or_stalls_for_long() {
    let server = Launch::with(&["--demo", "--upload-wait", "4s"]).start();
    let tenant = server.platform.tenant();
    let other = server.platform.tenant();
    let archive = zip(&[("main.py", HELLO)]);
    let path = "/console/api/ai/lint-archive";
    let body = form(&[], Some(&archive));
    let mut stalled = TcpStream::connect(&server.platform.console).unwrap();
    let head = format!("Host: test\r\nX-Auth-Token: {}\r\n{}: {}\r\nContent-Length: 100", other.token, FORM.0, FORM.1);
    write!(stalled, "POST {path} HTTP/1.1\r\nConnection: close\r\n{head}\r\n\r\n--").unwrap();

    let function = tenant.deploy(json!({ "timeout": 600 }));
    std::thread::scope(|scope| {
        let hanging =
            scope.spawn(|| function.update_archive(&[], &zip(&[("main.py", "import time\ntime.sleep(600)")])));
        wait_until("the trial", || tenant.names("packages").len() == 2);
        // This one keeps the tenant's turn while it waits for the function.
        let blocked = scope.spawn(|| function.update_archive(&[], &archive));
        wait_until("the turn to be taken", || tenant.send("POST", path, &[FORM], &body).status == 429);
        let tenant = &tenant;
        let body = &body;
        let waiting = [FORM, ("Content-Type", "text/plain")]
            .map(|kind| scope.spawn(move || tenant.send("POST", path, &[kind], body)));

        let mut answer = String::new();
        stalled.set_read_timeout(Some(PATIENCE)).unwrap();
        stalled.read_to_string(&mut answer).unwrap();
        for part in ["400 Bad Request", "nothing came for 2s"].iter() {
            assert_has(&answer, part);
        }
        other.send("POST", path, &[FORM], body).is(200);

        let answers = waiting.map(|request| request.join().unwrap());
        function.api("DELETE", "", Value::Null).is(200);
        for answer in answers {
            answer.fails(429, "another upload");
        }
        hanging.join().unwrap().is(404);
        blocked.join().unwrap().is(404);
    });
    tenant.create_from(&[], &archive).is(201);
}

#[test]
fn past_its_calls_in_flight_a_tenant_gets_429_and_another_does_not() {
    let server = Launch::demo().with_only_python().env("MEITNER_MAX_CALLS", "3").start();
    let endless = "import time\ndef main(event, context):\n while True: yield 'begun'; time.sleep(0.05)";
    let function = server.platform.tenant().python(endless);
    let other = function.tenant.python(HELLO);
    beside_a_neighbour(&server.platform, || {
        let mut running = [(); 3].map(|()| function.begin("Content-Length: 0"));
        for call in running.iter_mut() {
            call.hear("begun");
        }
        other.get("").fails(429, "3 calls in flight");
    });
    wait_until("room", || other.get("").status == 200);
}

#[test]
fn past_its_rate_or_its_requests_in_flight_a_tenant_gets_429_from_the_api_and_its_calls_go_on() {
    let server = Launch::demo().with_only_python().env("MEITNER_MAX_API_RATE", "1").start();
    let function = server.platform.tenant().python(HELLO);
    let refusal = wait_for("a refusal", || Some(function.tenant.get("/version")).filter(|it| it.status != 200));
    refusal.fails(429, "1 API requests a second");
    function.get("").is(200);
    server.platform.tenant().get("/version").is(200);
    wait_until("its next turn", || function.tenant.get("/version").status == 200);

    let tenant = shared_server().platform.tenant();
    let stall = || {
        let mut stream = TcpStream::connect(&tenant.platform.console).unwrap();
        let head = format!("Host: test\r\nX-Auth-Token: {}\r\nContent-Length: 100", tenant.token);
        write!(stream, "POST /console/api/secrets HTTP/1.1\r\n{head}\r\n\r\n").map(|()| stream).unwrap()
    };
    let mut stalled: Vec<_> = (0..120).map(|_| stall()).collect();
    let refusal = wait_for("a refusal", || {
        stalled.push(stall());
        Some(tenant.get("/version")).filter(|it| it.status != 200)
    });
    refusal.fails(429, "128 API requests in flight");
    assert!(stalled.len() >= 128);
    drop(stalled);
    wait_until("room", || tenant.get("/version").status == 200);
}

#[test]
fn more_connections_than_the_server_has_descriptors_lock_nobody_out() {
    let server = Launch::demo().under(&["prlimit", "--nofile=512"]).start();
    beside_a_neighbour(&server.platform, || {
        let _idle: Vec<_> = (0..900).map(|_| TcpStream::connect(&server.platform.console).unwrap()).collect();
        server.platform.tenant().python(HELLO).get("").is(200);
    });
}

#[test]
#[ignore = "long"]
fn whatever_is_created_and_deleted_at_once_the_quota_counts_what_there_is() {
    const QUOTA: usize = 4;
    let server = Launch::demo().with_only_python().env("QUOTA_FUNCTIONS", QUOTA.to_string()).start();
    let tenant = server.platform.tenant();
    let mut random = fastrand::Rng::with_seed(1);
    let mut known = BTreeSet::new();
    for round in 0..40 {
        let doomed: Vec<_> = known.extract_if(.., |_| random.bool()).collect();
        let creations = random.usize(1..7);
        at_once(doomed.len(), |at| tenant.api("DELETE", &format!("/functions/{}", doomed[at]), Value::Null).is(200));
        let room = QUOTA - known.len();
        let name = |at| format!("f{round}-{at}");
        let answers = at_once(creations, |at| tenant.create(json!({ "name": name(at) })));
        for (at, answer) in answers.into_iter().enumerate() {
            if answer.status == 201 { _ = known.insert(name(at)) } else { _ = answer.fails(403, "quota of functions") }
        }
        assert_eq!(known.len(), QUOTA - room + room.min(creations));
        assert_eq!(BTreeSet::from_iter(tenant.names("functions")), known);
        let quotas = tenant.get("/usage").json()["quotas"].take();
        assert_eq!(
            ["functions", "packages", "http_triggers"].map(|kind| quotas[kind]["used"].clone()),
            [known.len(); 3]
        );
    }
}
