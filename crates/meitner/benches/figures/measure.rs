use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{HELLO, Platform, run};

/// Between samples, so that one does not pay for the clean-up of the last.
pub const PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.0.push(started.elapsed().as_secs_f64() * 1000.0);
        result
    }

    pub fn percentile(&mut self, percent: usize) -> f64 {
        self.0.sort_by(f64::total_cmp);
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }

    pub fn median(&mut self) -> f64 {
        self.percentile(50)
    }
}

pub fn row(figure: &str, ours: &str, baseline: &str, ratio: &str, target: &str, is_met: bool) {
    println!("| {figure} | {ours} | {baseline} | {ratio} | {target}: {} |", if is_met { "met" } else { "MISSED" });
}

/// Times `sample` in turns with P, the start of a bare Python, and prints the ratio of their medians.
pub fn against_p(figure: &str, most: f64, count: usize, mut sample: impl FnMut(&mut Samples)) {
    // The real interpreter: a version manager's shim would flatter every ratio.
    static PYTHON: LazyLock<String> =
        LazyLock::new(|| run("python3", &["-c", "import sys; print(sys.executable, end='')"]));
    let (mut ours, mut p, python) = (Samples::default(), Samples::default(), &*PYTHON);
    // Cargo's library path would slow it.
    let start_python = || Command::new(python).args(["-I", "-S", "-c", "pass"]).env_remove("LD_LIBRARY_PATH").status();
    for _ in 0..count {
        // Twice, so that P is timed at its best, with warm caches.
        assert!(start_python().and_then(|_| p.time(start_python)).unwrap().success());
        sample(&mut ours);
        std::thread::sleep(PAUSE);
    }
    let (median, p95, p) = (ours.median(), ours.percentile(95), p.median());
    let ours = format!("{median:.1} ms (p95 {p95:.1})");
    row(
        figure,
        &ours,
        &format!("P = {p:.1} ms"),
        &format!("{:.2} P", median / p),
        &format!("at most {most} P"),
        median / p <= most,
    );
}

/// The first call ever to a function, so it includes fetching the code.
pub fn cold_start(platform: &Platform, figure: &str, most: f64) {
    let tenant = platform.tenant();
    // It keeps the cell up.
    tenant.python(HELLO).get("").is(200);
    against_p(figure, most, 50, |samples| {
        let code = "calls = []\ndef main(event, context): calls.append(1); return f'call {len(calls)}'";
        let function = tenant.python(code);
        std::thread::sleep(PAUSE);
        assert_eq!(samples.time(|| function.get("")).is(200).text(), "call 1");
        function.api("DELETE", "", json!(null)).is(200);
    });
}

/// Calls a second at 20 connections. Any failed call stops the benchmark.
pub fn call_rate(url: &str, token: &str, seconds: u32) -> f64 {
    let report = run("wrk", &["-t1", "-c20", &format!("-d{seconds}s"), "-H", &format!("X-Auth-Token: {token}"), url]);
    assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
    report.split_once("Requests/sec:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

pub fn resident_megabytes(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}
