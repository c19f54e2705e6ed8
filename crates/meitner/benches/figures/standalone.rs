use crate::baseline::Baseline;
use crate::harness::{HELLO, Launch, Server, wait_until};
use crate::measure::{Samples, against_p, call_rate, cold_start, resident_megabytes, row};

const ROUNDS: usize = 5;
const ROUND_SECONDS: u32 = 5;
const MOST_IDLE_MEGABYTES: f64 = 40.0;

pub fn measure() {
    let server = Launch::with(&["--demo", "--idle-timeout", "10s", "--cell-idle-timeout", "5s"]).start();
    eprintln!("{}", server.banner.split("Demo tokens").next().unwrap());
    // Each waits for its language's base packages, so that no download runs beside the measurements.
    let first = server.platform.tenant();
    idle_memory(&server, "Memory of the idle platform, just started");
    first.python("def main(): return ''").get("").is(200);
    first.nodejs("require('express'); module.exports = async () => ({ body: '' })").get("").is(200);

    throughput(&server);
    cold_start(&server.platform, "Cold start, cell up, median", 1.0);
    against_p("New tenant, from create to first 200, median", 15.0, 50, |samples| {
        let tenant = server.platform.tenant();
        samples.time(|| tenant.python(HELLO).get("").is(200));
    });
    idle_memory(&server, "Memory of the idle platform, after all of the above");
}

fn idle_memory(server: &Server, figure: &str) {
    wait_until("the cells to go", || server.cell_processes().is_empty());
    let megabytes = resident_megabytes(server.pid());
    row(figure, &format!("{megabytes:.1} MB"), "", "", "at most 40 MB", megabytes <= MOST_IDLE_MEGABYTES);
}

fn throughput(server: &Server) {
    let (baseline, function) = (Baseline::start(), server.platform.tenant().python(HELLO));
    let (url, token) = (format!("http://{}/fn{}", server.platform.console, function.route), &function.tenant.token);
    assert_eq!(function.get("").is(200).text(), "hello world");
    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        ours.0.push(call_rate(&url, token, ROUND_SECONDS));
        theirs.0.push(call_rate(&baseline.url, token, ROUND_SECONDS));
    }
    let (ours, theirs) = (ours.median(), theirs.median());
    let (baseline, ratio) = (format!("{theirs:.0} (nginx, Flask, bjoern)"), ours / theirs);
    row(
        "Calls/s at 20 connections",
        &format!("{ours:.0}"),
        &baseline,
        &format!("{ratio:.2}"),
        "at least 1.5",
        ratio >= 1.5,
    );
}
