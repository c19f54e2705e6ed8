//! Load, from `wrk`.

use std::io::Write;

use meitner_harness::{Deployed, run};

const SECONDS: u32 = 4;
pub const ROUNDS: usize = 5;
/// It counts what `wrk` reports in other units, or only in words.
const SUMMARY: &str = r#"
function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("\n%d %d %d", summary.requests, failed, summary.duration))
end"#;

#[derive(Clone)]
pub struct Load {
    /// With no scheme.
    pub url: String,
    pub token: String,
    pub connections: usize,
    /// Above 0, it posts this many.
    pub body_bytes: usize,
    /// Its calls are queued. It then runs for a second, so that they fit in the queue.
    pub is_async: bool,
}

impl Load {
    pub fn at(url: &str) -> Self {
        Self { url: url.into(), token: String::new(), connections: 20, body_bytes: 0, is_async: false }
    }

    pub fn on(function: &Deployed) -> Self {
        let url = format!("{}/fn{}", function.tenant.platform.console, function.route);
        Self { token: function.tenant.with_api_token().token, ..Self::at(&url) }
    }

    /// Good calls a second, and the percentage of calls that failed.
    pub fn run(&self) -> (f64, f64) {
        let Self { url, token, connections, body_bytes, is_async } = self;
        let mut script = tempfile::NamedTempFile::new().unwrap();
        if *body_bytes > 0 {
            writeln!(script, r#"wrk.method, wrk.body = "POST", string.rep("x", {body_bytes})"#).unwrap();
            writeln!(script, r#"wrk.headers["Content-Type"] = "application/octet-stream""#).unwrap();
        }
        if *is_async {
            writeln!(script, r#"wrk.headers["X-Fission-Invoke-Mode"] = "async""#).unwrap();
        }
        let seconds = if *is_async { 1 } else { SECONDS };
        writeln!(script, r#"wrk.headers["X-Auth-Token"] = "{token}"{SUMMARY}"#).unwrap();
        let script = script.path().to_str().unwrap();
        let url = format!("http://{url}");
        let report = run("wrk", &["-t1", &format!("-c{connections}"), &format!("-d{seconds}s"), "-s", script, &url]);
        let mut numbers = report.lines().last().unwrap().split(' ').map(|number| number.parse::<f64>().unwrap());
        let [calls, failed, microseconds] = std::array::from_fn(|_| numbers.next().unwrap());
        ((calls - failed).max(0.0) / microseconds * 1e6, 100.0 * failed / calls.max(failed))
    }

    /// Calls a second. Any failed call stops the benchmark.
    pub fn rate(&self) -> f64 {
        let (rate, failed) = self.run();
        assert_eq!(failed, 0.0, "calls to {} failed", self.url);
        rate
    }
}
