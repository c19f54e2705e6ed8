use serde_json::json;

use crate::harness::{HELLO, Launch, Server, wait_until};
use crate::measure::{Target, absolute, against_p};
use crate::{calls, deploys, memory, queue, scale, starts};

pub fn launch() -> Launch {
    Launch::with(&["--demo-tokens"]).env("MEITNER_IDLE_TIMEOUT", "20s").env("MEITNER_CELL_IDLE_TIMEOUT", "3s")
}

pub fn measure(is_wanted: impl Fn(&str) -> bool) {
    fetch_base_packages();
    let groups: [(_, fn(&Server)); _] = [
        ("calls", |server| calls::measure(&server.platform)),
        ("neighbours", |server| calls::neighbours(&server.platform)),
        ("starts", |server| starts::measure(&server.platform, 0.0)),
        ("deploys", |server| deploys::rollback(&server.platform)),
        ("queue", |server| queue::backlog(&server.platform)),
        ("wake", wake),
        ("memory", footprint),
        ("logs", |server| calls::log_delay(&server.platform)),
    ];
    groups.into_iter().filter(|(name, _)| is_wanted(name)).for_each(|(_, group)| group(&launch().start()));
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

fn footprint(server: &Server) {
    memory::measure(&server.platform, || megabytes(server));
    let is_pasta =
        |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.contains("--config-net"));
    let pastas = Vec::from_iter(server.processes().into_iter().filter(is_pasta));
    absolute("… of a warm tenant's `pasta` alone", megabytes_of(&pastas) / pastas.len() as f64, "MB", Target::None);
}

fn wake(server: &Server) {
    let mut sleepers = starts::warm_tenants(&server.platform, 25);
    await_no_cells(server);
    against_p("Waking a tenant that has no cell, median", 50, 6.0, sleepers.len(), |samples| {
        let function = sleepers.pop().unwrap();
        samples.time(|| function.get("").is(200));
    });
    against_p("New tenant, from create to first 200, median", 50, 15.0, 25, |samples| {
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
