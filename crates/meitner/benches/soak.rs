//! Has tenants and functions come and go on a standalone server, and fails if it grows. `scripts/soak` runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a soak that cannot go on stops")]

use std::fs;
use std::time::{Duration, Instant};

use meitner_harness::archive::{noise, zip};
use meitner_harness::{HELLO, Launch, Server, at_once, run, under_load, wait_until};
use serde_json::{Value, json};

const ROUNDS: u32 = 10;
/// Caches, pools and write-ahead logs fill during these.
const WARM_UP_ROUNDS: usize = 3;
const MOST_GROWTH: f64 = 1.15;
const GAUGES: [&str; 6] =
    ["Own memory, MB", "Descriptors", "Tasks", "Processes", "Lasting records, KB a tenant", "The rest of the disk, MB"];
/// The size of what outlives a tenant on purpose: its usage, its bar, and the note that the operator deleted it.
const LASTING_BYTES: &str =
    "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name IN ('usage', 'bars', 'actions')";

fn main() {
    let minutes = std::env::args().skip(1).find_map(|argument| argument.parse().ok()).unwrap_or(20);
    let brief = ["--demo-tokens", "--idle-timeout", "2s", "--cell-idle-timeout", "1s", "--prune-grace", "2s"];
    let server = Launch::with(&brief).start();
    let neighbour = server.platform.tenant().python(HELLO);
    let mut tenants = 0;
    let mut readings = Vec::new();
    println!("| Tenants so far | {} |\n|---|{}", GAUGES.join(" | "), "---|".repeat(GAUGES.len()));
    for _ in 0..ROUNDS {
        let until = Instant::now() + Duration::from_secs(60) * minutes / ROUNDS;
        let lives = |_| (0..).take_while(|_| Instant::now() < until).map(|_| a_tenants_life(&server)).count();
        under_load(
            || {
                neighbour.get("").is(200);
            },
            || tenants += at_once(2, lives).iter().sum::<usize>(),
        );
        let reading = at_rest(&server, tenants);
        println!("| {tenants} | {} |", reading.map(|value| format!("{value:.1}")).join(" | "));
        readings.push(reading);
    }
    for (at, gauge) in GAUGES.into_iter().enumerate() {
        let most = |readings: &[[f64; 6]]| readings.iter().map(|reading| reading[at]).fold(0.0, f64::max);
        let (early, late) = readings.split_at(WARM_UP_ROUNDS);
        assert!(most(late) <= most(early) * MOST_GROWTH, "{gauge} has grown from {} to {}", most(early), most(late));
    }
}

fn a_tenants_life(server: &Server) {
    let tenant = server.platform.tenant();
    tenant.api("POST", "/secrets", json!({ "name": "db", "data": { "a": "b" } })).is(201);
    let code = "import os\ndef main(event, context):\n print('called')\n if event['query']: os._exit(1)\n return ''";
    let functions = [
        tenant.deploy(json!({ "code": code, "secrets": ["db"] })),
        tenant.deploy_archive(&[], &zip(&[("main.py", HELLO.into()), ("data", noise(300_000))])),
        tenant.nodejs("module.exports = async () => ({ status: 200 })"),
    ];
    let schedule = json!({ "name": "each", "functionName": functions[0].name, "cron": "* * * * * *" });
    tenant.api("POST", "/timetriggers", schedule).is(201);
    for call in 0..60 {
        functions[call % 3].get("").is(200);
    }
    functions[0].get("?crash").is(502);
    functions[0].follow("", "Connection: close").hear("called");
    functions[0].api("PUT", "/code", json!({ "code": HELLO })).is(200);
    functions[0].api("POST", "/rollback", json!({})).is(200);
    for query in ["", "?crash"] {
        let path = format!("/fn{}{query}", functions[0].route);
        tenant.send("GET", &path, &[("X-Fission-Invoke-Mode", "async")], b"").is(202);
    }
    functions[1].api("DELETE", "", Value::Null).is(200);
    wait_until("a tick", || !tenant.runs("each").is_empty());
    server.launch.operator().run(&format!("delete --yes {}", tenant.namespace()));
}

fn at_rest(server: &Server, tenants: usize) -> [f64; 6] {
    wait_until("the cells to go", || server.cell_processes().is_empty());
    // Until idle threads have ended, and what is left has been pruned.
    std::thread::sleep(Duration::from_secs(12));
    let metrics = server.platform.admin("/metrics").text();
    let gauge = |name| metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok()).unwrap();
    let disk = run("du", &["--summarize", "--bytes", server.launch.path("data").to_str().unwrap()]);
    let ledger = rusqlite::Connection::open(server.launch.path("data/ledger.db")).unwrap();
    let lasting: f64 = ledger.query_row(LASTING_BYTES, [], |row| row.get(0)).unwrap();
    [
        own_megabytes(server),
        fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count() as f64,
        gauge("meitner_tasks"),
        server.processes().len() as f64,
        lasting / 1e3 / tenants as f64,
        (disk.split('\t').next().unwrap().parse::<f64>().unwrap() - lasting) / 1e6,
    ]
}

/// Without the program's pages, which the kernel maps and drops as it likes, and among which a leak would hide.
fn own_megabytes(server: &Server) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB"));
    kibibytes.unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}
