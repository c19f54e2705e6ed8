//! Limits that only a server with small settings reaches quickly.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::archive::{FORM, form, zip};
use crate::harness::{HELLO, Launch, PATIENCE, assert_has, wait_until};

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
    let (tenant, other, archive) = (server.platform.tenant(), server.platform.tenant(), zip(&[("main.py", HELLO)]));
    let (path, body) = ("/console/api/ai/lint-archive", form(&[], Some(&archive)));
    let mut stalled = TcpStream::connect(&server.platform.console).unwrap();
    let head = format!("Host: test\r\nX-Auth-Token: {}\r\n{}: {}\r\nContent-Length: 100", other.token, FORM.0, FORM.1);
    write!(stalled, "POST {path} HTTP/1.1\r\nConnection: close\r\n{head}\r\n\r\n--").unwrap();

    let function = tenant.deploy(json!({ "timeout": 600 }));
    std::thread::scope(|scope| {
        let hanging =
            scope.spawn(|| function.update_archive(&[], &zip(&[("main.py", "import time\ntime.sleep(600)")])));
        wait_until("the trial", || tenant.names("packages").len() == 2);
        let (tenant, body) = (&tenant, &body);
        let waiting = [FORM, ("Content-Type", "text/plain")]
            .map(|kind| scope.spawn(move || tenant.send("POST", path, &[kind], body)));

        let mut answer = String::new();
        stalled.set_read_timeout(Some(PATIENCE)).unwrap();
        stalled.read_to_string(&mut answer).unwrap();
        ["400 Bad Request", "nothing came for 2s"].iter().for_each(|part| assert_has(&answer, part));
        other.send("POST", path, &[FORM], body).is(200);

        let answers = waiting.map(|request| request.join().unwrap());
        function.api("DELETE", "", Value::Null).is(200);
        answers.into_iter().for_each(|answer| drop(answer.fails(429, "another upload")));
        hanging.join().unwrap().is(404);
    });
    tenant.create_from(&[], &archive).is(201);
}
