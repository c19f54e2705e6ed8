//! The figures of a standalone server.

use std::net::TcpListener;

use meitner_harness::{HELLO, Launch, Server, host_address, wait_until};
use serde_json::json;

use crate::measure::{Target, absolute, against_p};
use crate::{apps, calls, deploys, memory, queue, scale, starts, state};

pub fn launch() -> Launch {
    Launch::with(&["--demo-tokens"]).env("MEITNER_IDLE_TIMEOUT", "20s").env("MEITNER_CELL_IDLE_TIMEOUT", "3s")
}

pub fn measure(is_wanted: impl Fn(&str) -> bool) {
    fetch_base_packages();
    let groups: [(_, fn(&Server)); _] = [
        ("calls", |server| calls::measure(&server.platform)),
        ("rates", |server| apps::rates(&server.platform)),
        ("builds", |server| apps::first_builds(&server.platform)),
        ("app-wake", |server| apps::wake(&server.platform, "with no cell", || await_no_cells(server), || 0.0)),
        ("neighbours", |server| calls::neighbours(&server.platform)),
        ("starts", |server| starts::measure(&server.platform, 0.0)),
        ("deploys", |server| deploys::rollback(&server.platform)),
        ("queue", |server| queue::accepting(&server.platform)),
        ("queue", |server| queue::backlog(&server.platform)),
        ("state", |server| state::measure(&server.platform)),
        ("wake", wake),
        ("memory", |server| memory::measure(&server.platform, || megabytes(server))),
        ("logs", |server| calls::log_delay(&server.platform)),
    ];
    for (_, group) in groups.into_iter().filter(|(name, _)| is_wanted(name)) {
        group(&launch().start());
    }
    if is_wanted("app-starts") {
        let server = Launch::with(&["--demo-tokens"]).start();
        apps::starts(&server.platform, || megabytes(&server));
    }
    if is_wanted("app-wake") {
        let server = Launch::with(&["--demo-tokens", "--cell-sleep-after", "1s"]).start();
        let is_asleep = || server.platform.admin("/metrics").text().contains("meitner_cells_asleep 1");
        apps::wake(&server.platform, "from sleep", || wait_until("the cell to sleep", is_asleep), || 0.0);
    }
    if is_wanted("tenants") {
        scale::warm_tenants();
    }
    if is_wanted("memory") {
        outbound_calls();
    }
    if is_wanted("routes") {
        scale::routes();
    }
    if is_wanted("lines") {
        scale::log_lines();
    }
}

/// So that no download runs beside the measurements.
fn fetch_base_packages() {
    let server = launch().start();
    let tenant = server.platform.tenant();
    tenant.python(calls::FLASK_HELLO).get("").is(200);
    tenant.nodejs("require('express'); module.exports = async () => ({ body: '' })").get("").is(200);
    tenant.deploy(json!({ "language": "go", "code": starts::GO })).get("").is(200);
}

/// A cell starts its `pasta` when it first calls out, here to a port of the benchmark's.
fn outbound_calls() {
    let host = host_address();
    let listener = TcpListener::bind((host, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    let code = format!(
        "import _socket\ndef main(event, context):
        if event['query']: _socket.socket().connect(('{host}', {port}))
        return ''"
    );
    let server = launch().env("MEITNER_ALLOW_NETWORK", format!("{host}/32")).start();
    let idle = megabytes(&server);
    let mut functions: Vec<_> = (0..10).map(|_| server.platform.tenant().python(&code)).collect();
    let count = functions.len();
    for function in functions.iter() {
        function.get("").is(200);
    }
    against_p("A cell's first call that connects out, median", 50, Target::None, count, |samples| {
        let function = functions.pop().unwrap();
        samples.time(|| function.get("?out=1").is(200));
    });
    assert_eq!(server.pastas().len(), count);
    let each = || (megabytes(&server) - idle) / count as f64;
    absolute("Memory of each warm Python tenant that is calling out", each(), "MB", Target::AtMost(15.0));
    // A connection lasts until this side has closed it too.
    for _ in 0..count {
        listener.accept().unwrap();
    }
    std::thread::sleep(std::time::Duration::from_secs(10));
    absolute("… 10 s after its last connection", each(), "MB", Target::AtMost(15.0));
}

fn wake(server: &Server) {
    let mut sleepers = starts::warm_tenants(&server.platform, 25);
    await_no_cells(server);
    against_p("Waking a tenant that has no cell, median", 50, Target::AtMost(6.0), sleepers.len(), |samples| {
        let function = sleepers.pop().unwrap();
        samples.time(|| function.get("").is(200));
    });
    against_p("New tenant, from create to first 200, median", 50, Target::AtMost(15.0), 25, |samples| {
        samples.time(|| server.platform.tenant().python(HELLO).get("").is(200));
    });
}

pub fn await_no_cells(server: &Server) {
    wait_until("the cells to go", || server.cell_processes().is_empty());
}

/// Of the server and all that it has started.
pub fn megabytes(server: &Server) -> f64 {
    megabytes_of(&server.processes())
}

fn megabytes_of(processes: &[u32]) -> f64 {
    let rollup = |pid| std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok();
    memory::megabytes_in(&processes.iter().filter_map(rollup).collect::<String>())
}
