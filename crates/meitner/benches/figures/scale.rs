//! Many tenants, functions, routes and log lines.

use std::thread::sleep;
use std::time::Duration;

use meitner_harness::{Deployed, HELLO, Launch, Server, at_once};
use serde_json::{Value, json};

use crate::load::{Load, ROUNDS};
use crate::measure::{PAUSE, POLL, Samples, Target, absolute, compared, in_turns, poll, row, timed};
use crate::standalone::{await_no_cells, launch, megabytes};
use crate::starts;

const TENANTS: usize = 1000;
const WRITERS: usize = 4;
const AT_A_TENTH: &str = "at a tenth";
/// For what covers all of the ten times as much.
const IN_STEP: Target = Target::AtMost(10.0);
/// For what touches one of them.
const LEVEL: Target = Target::AtMost(1.5);

fn add_route(function: &Deployed) -> String {
    let name = format!("r{:012x}", fastrand::u64(..1 << 48));
    let functionref = json!({ "type": "name", "name": function.name });
    let spec = json!({ "relativeurl": format!("/{name}"), "methods": ["GET"], "functionref": functionref });
    function
        .tenant
        .api("POST", "/resources/httptriggers", json!({ "metadata": { "name": name }, "spec": spec }))
        .is(201);
    name
}

/// From sending a route until it answers, the median.
pub fn new_route(function: &Deployed) -> f64 {
    let mut samples = Samples::default();
    function.get("").is(200);
    for _ in 0..15 {
        let name = samples.time(|| {
            let name = add_route(function);
            poll("the route", POLL, || function.tenant.send("GET", &format!("/fn/{name}"), &[], b"").status == 200);
            name
        });
        function.tenant.api("DELETE", &format!("/resources/httptriggers/{name}"), Value::Null).is(200);
        sleep(PAUSE);
    }
    samples.median()
}

/// A server with many tenants, each known by its first function.
struct Crowd {
    server: Server,
    firsts: Vec<Deployed>,
}

struct Costs {
    rates: [f64; 2],
    route: f64,
    function: f64,
    megabytes: f64,
}

pub fn routes() {
    let roomy = launch().env("QUOTA_HTTPTRIGGERS", "2000").env("MEITNER_MAX_DEMO_TENANTS", "2000");
    // Each deploy starts a cell, and a thousand must not be up at once.
    let roomy = roomy.env("MEITNER_CELL_IDLE_TIMEOUT", "1s");
    let server = roomy.start();
    let lone = launch().start();
    let idle = megabytes(&server);
    let lone_load = Load::on(&lone.platform.tenant().python(HELLO));
    let firsts = at_once(WRITERS, |_| {
        (0..TENANTS / WRITERS).map(|_| server.platform.tenant().python(HELLO)).collect::<Vec<_>>()
    });
    let mut crowd = Crowd { firsts: firsts.into_iter().flatten().collect(), server };
    let asleep = (crowd.at_rest() - idle) * 1000.0 / TENANTS as f64;
    absolute("Memory of each sleeping tenant", asleep, "KB", Target::AtMost(50.0));

    crowd.grow(0, 9);
    let before = crowd.costs(&lone_load);
    let start_before = crowd.restart(&roomy);
    compared("10,000 routes in 1,000 tenants, calls/s", before.rates, "", "one route", Target::AtLeast(0.9));
    absolute("… a new route answers, median", before.route, "ms", Target::AtMost(50.0));

    crowd.grow(9, 81);
    let after = crowd.costs(&lone_load);
    let start_after = crowd.restart(&roomy);
    compared("100,000 routes and 10,000 functions, calls/s", after.rates, "", "one route", Target::AtLeast(0.9));
    compared("… a new route answers", [after.route, before.route], "ms", AT_A_TENTH, LEVEL);
    compared("… creating a function", [after.function, before.function], "ms", AT_A_TENTH, LEVEL);
    compared("… memory above idle", [after.megabytes - idle, before.megabytes - idle], "MB", AT_A_TENTH, IN_STEP);
    compared("… starting the server", [start_after, start_before], "ms", AT_A_TENTH, IN_STEP);
}

impl Crowd {
    /// Adds so many to each tenant. A function comes with a route.
    fn grow(&self, functions: usize, routes: usize) {
        at_once(WRITERS, |writer| {
            for first in self.firsts.iter().skip(writer).step_by(WRITERS) {
                for _ in 0..functions {
                    first.tenant.python(HELLO);
                }
                for _ in 0..routes {
                    add_route(first);
                }
            }
        });
    }

    fn at_rest(&self) -> f64 {
        await_no_cells(&self.server);
        sleep(Duration::from_secs(15));
        megabytes(&self.server)
    }

    fn costs(&self, lone: &Load) -> Costs {
        let megabytes = self.at_rest();
        let first = &self.firsts[0];
        let mut creating = Samples::default();
        let load = Load::on(first);
        let route = new_route(first);
        for _ in 0..15 {
            creating.time(|| first.tenant.python(HELLO)).api("DELETE", "", Value::Null).is(200);
            sleep(PAUSE);
        }
        Costs {
            rates: in_turns(ROUNDS, [&|| load.rate(), &|| lone.rate()]),
            route,
            function: creating.median(),
            megabytes,
        }
    }

    /// Gives the milliseconds until it serves again.
    fn restart(&mut self, launch: &Launch) -> f64 {
        self.server.signal(rustix::process::Signal::TERM);
        self.server.ended();
        let (server, milliseconds) = timed(|| launch.start());
        self.server = server;
        for first in self.firsts.iter_mut() {
            first.tenant.platform = self.server.platform.clone();
        }
        milliseconds
    }
}

pub fn log_lines() {
    const A_CALL: usize = 100;
    let server = launch().start();
    let function = server
        .platform
        .tenant()
        .python(&format!("def main(event, context): print('line\\n' * {A_CALL}, end=''); return ''"));
    let first_call = function.get("").is(200).header("x-request-id").to_owned();
    let costs_after = |lines: usize| {
        let began = cpu_seconds(&server);
        for _ in 0..lines / A_CALL {
            function.get("").is(200);
            // Just within a cell's rate.
            sleep(Duration::from_millis(55));
        }
        let storing = (cpu_seconds(&server) - began) * 1e6 / lines as f64;
        let read = |query: &str, count| timed(|| assert!(function.log(query).len() >= count)).1;
        let [last, one_call] =
            in_turns(21, [&|| read("", 200), &|| read(&format!("?request_id={first_call}"), A_CALL)]);
        [storing, last, one_call, megabytes(&server)]
    };
    let before = costs_after(10_000);
    let after = costs_after(90_000);
    let rows = [
        ("100,000 log lines: the server's processor time for each", "µs"),
        ("… reading the last 200", "ms"),
        ("… reading the first call's", "ms"),
        ("… memory, with the cell", "MB"),
    ];
    for (at, (figure, unit)) in rows.into_iter().enumerate() {
        compared(figure, [after[at], before[at]], unit, AT_A_TENTH, LEVEL);
    }
    let ledger = rusqlite::Connection::open(server.launch.path("data/ledger.db")).unwrap();
    let number = |query| ledger.query_row(query, [], |row| row.get::<_, f64>(0)).unwrap();
    let lines = number("SELECT count(*) FROM log_lines");
    let on_disk = number("SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name LIKE 'log%'");
    let counted = number("SELECT sum(length(message) + 128) FROM log_lines");
    compared("… each on disk", [on_disk / lines, counted / lines], "bytes", "in the quota", Target::AtMost(1.5));
}

/// With the default settings, but that an instance may be idle for as long as this takes.
pub fn warm_tenants() {
    let server = Launch::with(&["--demo-tokens", "--idle-timeout", "1h"]).start();
    let idle = megabytes(&server);
    let call = |function: &Deployed| function.get("").is(200).text();
    let functions: Vec<_> = (0..TENANTS)
        .map(|_| server.platform.tenant().python(starts::PYTHON))
        .inspect(|function| assert_eq!(call(function), "call 1"))
        .collect();
    let mut samples = Samples::default();
    let warm = functions.iter().filter(|function| samples.time(|| call(function)) == "call 2").count();
    row("1,000 tenants on one host: still warm at their next call", &warm.to_string(), "", "", "all", warm == TENANTS);
    absolute("… that call, p99", samples.percentile(99), "ms", Target::None);
    absolute("… memory of each", (megabytes(&server) - idle) / TENANTS as f64, "MB", Target::AtMost(15.0));
    let time_of_all = || server.processes().into_iter().map(nanoseconds_on_a_cpu).sum::<f64>();
    let (used, milliseconds) = timed(|| {
        let before = time_of_all();
        sleep(Duration::from_secs(20));
        time_of_all() - before
    });
    absolute("… all of them at rest", used / 1e4 / milliseconds, "% of a CPU", Target::None);
}

/// Of its first thread, which is a cell's only busy one.
fn nanoseconds_on_a_cpu(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap_or_default();
    stat.split(' ').next().and_then(|nanoseconds| nanoseconds.parse().ok()).unwrap_or(0.0)
}

fn cpu_seconds(server: &Server) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.pid())).unwrap();
    let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    ticks.sum::<f64>() / rustix::param::clock_ticks_per_second() as f64
}
