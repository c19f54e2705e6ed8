//! Many tenants, each within its quota, on a host that is too small for them all.

use std::io::Write;
use std::net::TcpStream;

use meitner_harness::{Deployed, HELLO, Launch, Server, assert_has, at_once, can_run, wait_for, wait_until};
use serde_json::json;

/// It keeps as many MiB as it is asked to, and with `/stay` goes on answering.
const HOLDER: &str = "import os, time
held = []
def stay(count):
    yield 'begun'
    for _ in range(count):
        held.append(b'x' * (1 << 20))
        time.sleep(0.03)
    yield 'holding'
    while True:
        time.sleep(0.05)
        yield '.'
def main(event, context):
    count = int(event['query'].get('mib', 0))
    if event['path'] == '/stay': return stay(count)
    held.append(b'x' * (count << 20))
    return str(len(held))";

fn small_host(memory: &str) -> Launch {
    Launch::demo()
        .with_only_python()
        .env("MEITNER_TOTAL_CELL_MEMORY", memory)
        .env("MEITNER_CELL_MEMORY_REQUEST", "64Mi")
}

fn holder(server: &Server) -> Deployed {
    server.platform.tenant().deploy(json!({ "code": HOLDER, "timeout": 600 }))
}

fn evictions(server: &Server, state: &str) -> u64 {
    let metrics = server.platform.admin("/metrics").text();
    let series = format!("meitner_cell_evictions_total{{state=\"{state}\"}} ");
    metrics.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
}

#[test]
#[ignore = "long"]
fn more_tenants_than_descriptors_allow_cells_are_all_served_by_turns() {
    let server = Launch::demo().under(&["prlimit", "--nofile=256"]).start();
    let functions: Vec<_> = (0..45)
        .map(|_| {
            let function = server.platform.tenant().python(HELLO);
            function.get("").is(200);
            function
        })
        .collect();
    at_once(15, |first| {
        for function in functions.iter().skip(first).step_by(15) {
            function.get("").is(200);
        }
    });
    server.platform.admin("/readyz").is(200);
    assert_has(&server.banner, "8 cells (by the limit of open files)");
    assert!(!server.log().contains("Too many open files"), "{}", server.log());
}

#[test]
fn the_admin_port_answers_while_every_other_connection_is_taken() {
    let server = Launch::demo().under(&["prlimit", "--nofile=256"]).start();
    let functions = [(); 3].map(|()| server.platform.tenant().python(HELLO));
    // Each waits for its body, and so cannot be closed as idle.
    let stalled: Vec<_> = (0..180)
        .map(|number| {
            let tenant = &functions[number % functions.len()].tenant;
            let mut stream = TcpStream::connect(&server.platform.console).unwrap();
            let head = format!("Host: test\r\nX-Auth-Token: {}\r\nContent-Length: 100", tenant.token);
            write!(stream, "POST /console/api/secrets HTTP/1.1\r\n{head}\r\n\r\n").map(|()| stream).unwrap()
        })
        .collect();
    wait_until("the connections to be taken", || {
        std::fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count() > 128
    });
    for _ in 0..20 {
        server.platform.admin("/readyz").is(200);
    }
    for stream in &stalled {
        stream.set_nonblocking(true).unwrap();
        assert!(stream.peek(&mut [0]).is_err(), "a stalled request had to end first");
    }
    drop(stalled);
    functions[0].get("").is(200);
}

#[test]
fn the_longest_idle_cell_gives_way_and_a_host_of_busy_ones_says_that_it_is_full() {
    let server = small_host("128Mi").start();
    let [first, second, third] = [(); 3].map(|()| holder(&server));
    let calls_so_far = |function: &Deployed| function.get("").is(200).text();
    for function in [&first, &second, &third] {
        calls_so_far(function);
    }
    // Each newcomer takes the place of the cell that was called longest ago, so only the first keeps its count.
    assert_eq!([&first, &second, &first, &third, &first, &second].map(calls_so_far).concat(), "112131");

    let mut running = [&first, &second].map(|function| function.begin_at("/stay", "Content-Length: 0"));
    for call in running.iter_mut() {
        call.hear("holding");
    }
    third.get("").fails(503, "the server is full: its memory allows 2 cells");
    let record = server.platform.admin(&format!("/debug/tenants/{}", third.tenant.namespace())).json();
    assert_eq!(record["phase"], "active");

    let [_kept, left] = running;
    drop(left);
    assert_eq!(calls_so_far(&third), "1");
    assert_eq!(evictions(&server, "busy"), 0);
}

#[test]
fn short_of_memory_idle_cells_go_first_and_then_the_largest_and_a_small_one_lives_on() {
    let server = small_host("400Mi").start();
    if !can_run(server.banner.contains("cgroup limits"), "a cgroup") {
        return;
    }
    let [small, idle, large, growing] = [(); 4].map(|()| holder(&server));
    let mut steady = small.begin_at("/stay", "Content-Length: 0");
    steady.hear("holding");
    assert_eq!(idle.get("?mib=150").is(200).text(), "1");

    let mut first = large.begin_at("/stay?mib=230", "Content-Length: 0");
    first.hear("holding");
    wait_until("the idle cell to give way", || evictions(&server, "idle") > 0);
    assert_eq!(idle.get("").is(200).text(), "1");

    let mut second = growing.begin_at("/stay?mib=180", "Content-Length: 0");
    second.hear("holding");
    first.rest();
    let is_told = |line: &&str| line.contains("the server ran out of memory");
    let told = wait_for("the cause", || server.log().lines().find(is_told).map(String::from));
    assert_has(&told, &large.tenant.namespace());
    assert_eq!(evictions(&server, "busy"), 1);
    steady.hear("holding");
    large.get("").is(200);
}
