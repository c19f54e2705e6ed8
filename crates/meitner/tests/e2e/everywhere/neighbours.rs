//! While one tenant does its worst, every call of another succeeds. Each misdeed also stops by itself.

use std::io::Write;
use std::net::TcpStream;

use meitner_harness::archive::zip;
use meitner_harness::{HELLO, Platform, at_once, beside_a_neighbour, platform, wait_until};
use serde_json::{Value, json};

use super::answers::leave_unread;

const GREEDY: &str = "import os, time
def forks():
    for count in range(1500):
        try:
            if os.fork() == 0: time.sleep(5); os._exit(0)
        except OSError: return {'stopped': True}
    return {'stopped': False}
def fills():
    try:
        with open('/tmp/fill', 'wb', buffering=0) as file:
            for _ in range(1024): file.write(bytes(1 << 20))
    except OSError: return {'stopped': True}
    finally: os.remove('/tmp/fill')
    return {'stopped': False}
def floods():
    for _ in range(2000): print('flood\\n' * 100)
    return {}
def spins():
    while True: pass
def hogs(): return str(len([b'x' * (16 << 20) for _ in range(128)]))
def gushes(): return (bytes(1 << 20) for _ in range(4096))
def counts(): return str(len(event['raw_body']))
def main(given, context):
    global event
    event = given
    return globals()[event['path'][1:]]()";

#[test]
fn a_tenant_that_misbehaves_fails_none_of_anothers_calls() {
    check(platform());
}

pub fn check(platform: &Platform) {
    beside_a_neighbour(platform, || {
        takes_processors_memory_processes_and_disk(platform);
        sends_and_asks_for_too_much(platform);
        keeps_the_platform_busy(platform);
    });
}

fn takes_processors_memory_processes_and_disk(platform: &Platform) {
    let function = platform.tenant().python(GREEDY);
    let brief = function.tenant.deploy(json!({ "code": GREEDY, "timeout": 1 }));
    at_once(4, |_| brief.get("/spins").fails(504, "timed out"));
    function.get("/hogs").fails(502, "ran out of memory");
    function.get("/floods").is(200);
    function.logged("dropped");
    for misdeed in ["/fills", "/forks"] {
        // Both take the cell's memory too, and that limit may come first.
        let answer = function.get(misdeed);
        assert!(answer.status == 502 || answer.json()["stopped"] == true, "{misdeed}: {}", answer.text());
    }
    wait_until("it to recover", || function.get("/counts").status == 200);
}

fn sends_and_asks_for_too_much(platform: &Platform) {
    let function = platform.tenant().python(GREEDY);
    let mut unread: Vec<_> = (0..4).map(|_| function.begin_at("/gushes", "Content-Length: 0")).collect();
    for conversation in unread.iter_mut() {
        conversation.hear("200 OK");
    }
    for number in 0..10 {
        let map = json!({ "metadata": { "name": format!("map-{number}") }, "data": { "a": "x".repeat(900_000) } });
        function.tenant.api("POST", "/resources/configmaps", map).is(201);
    }
    let _listings = [0; 4].map(|_| leave_unread(&function.tenant, "GET /resources/configmaps", 200));
    let _slow: Vec<_> = (0..200).map(|_| function.begin_at("/counts", "Content-Length: 1000")).collect();
    let _heads: Vec<_> = (0..2000)
        .map(|number| {
            let mut stream = TcpStream::connect([&platform.console, &platform.router][number % 2]).unwrap();
            stream.write_all(b"GET / HTTP/1.1\r\nHost: ").map(|()| stream).unwrap()
        })
        .collect();

    let mut endless = function.begin_at("/counts", "Transfer-Encoding: chunked");
    let piece = "x".repeat(1 << 20);
    for _ in 0..129 {
        endless.say(&piece);
    }
    endless.hear("over the limit of 128 MiB");
    function.begin(&format!("X-Large: {}", "x".repeat(200_000))).hear(" 431 ");

    // The console looks into a form's archive, and only the cell into one that a Package names.
    let bomb = claiming_3_gib(zip(&[("main.py", HELLO.into()), ("zeros", vec![0; 1 << 20])]));
    function.tenant.create_from(&[], &bomb).fails(413, "1 GiB");
    function.given_archive(&bomb).get("").fails(502, "does not fit in the cell");
}

fn keeps_the_platform_busy(platform: &Platform) {
    let function = platform.tenant().python(HELLO);
    let tenant = &function.tenant;
    let names: Vec<_> = (0..20).map(|number| format!("each-{number}")).collect();
    for name in &names {
        tenant
            .api("POST", "/timetriggers", json!({ "name": name, "functionName": function.name, "cron": "* * * * * *" }))
            .is(201);
    }
    let route = |name: &str, path: &str| {
        let spec = json!({ "relativeurl": path, "methods": ["GET"], "functionref": { "type": "name", "name": function.name } });
        tenant.api("POST", "/resources/httptriggers", json!({ "metadata": { "name": name }, "spec": spec }))
    };
    route("invalid", "/{a:(}").is(400);
    route("vast", "/{a:((a{100}){100}){100}}").is(400);
    route("backtracks", "/{a:(a+)+b}").is(201);
    at_once(8, |_| tenant.send("GET", &format!("/fn/{}", "a".repeat(1000)), &[], b"").is(404));
    wait_until("ticks", || tenant.runs(&names[19]).len() >= 2);
    function.api("DELETE", "", Value::Null).is(200);
}

/// The size of the last file is in the last entry of the zip's directory.
fn claiming_3_gib(mut zip: Vec<u8>) -> Vec<u8> {
    let entry = zip.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    zip[entry + 24..entry + 28].copy_from_slice(&((3_u32 << 30) + 1).to_le_bytes());
    zip
}
