//! Keys, and calls between functions.

use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use meitner_harness::cluster::Undo;
use meitner_harness::{Deployed, Platform, at_once, paths, run, wait_until};
use serde_json::{Value, json};

use crate::baseline::{baseline_python, free_address};
use crate::measure::{Target, compared, in_turns, row};

const CODE: &str = include_str!("apps/state/main.py");
const ROUNDS: usize = 5;
const CALLS: usize = 50;
/// For all the calls, or processes, to start.
const LEAD_SECONDS: f64 = 8.0;
const WRITE_SECONDS: f64 = 3.0;

fn deploy(platform: &Platform) -> Deployed {
    platform.tenant().deploy(json!({ "code": CODE }))
}

fn ours(function: &Deployed, task: Value) -> Value {
    function.post("application/json", task.to_string().as_bytes()).is(200).json()
}

fn theirs(task: Value) -> Value {
    run(baseline_python().to_str().unwrap(), &["-c", CODE, &task.to_string()]).parse().unwrap()
}

/// In seconds since 1970.
fn window(seconds: f64) -> (f64, f64) {
    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() + LEAD_SECONDS;
    (start, start + seconds)
}

fn writes_a_second(count: impl Fn(f64, f64) -> Value + Sync) -> f64 {
    let (start, end) = window(WRITE_SECONDS);
    at_once(CALLS, |_| count(start, end)[0].as_f64().unwrap()).iter().sum::<f64>() / WRITE_SECONDS
}

fn microseconds(latencies: Value) -> f64 {
    latencies["median"].as_f64().unwrap() * 1000.0
}

pub fn measure(platform: &Platform) {
    // On the same disk as the server's data.
    let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
    let mut server = Command::new(paths::tool("redis/bin/redis-server"));
    server.args(["--bind", "127.0.0.1", "--port", &address.port().to_string()]);
    server.args(["--appendonly", "yes", "--appendfsync", "always", "--save", ""]);
    let mut server = server.current_dir(&folder).stdout(Stdio::null()).spawn().unwrap();
    let _stop = Undo(move || drop(server.kill().and_then(|()| server.wait())));
    wait_until("Redis", || TcpStream::connect(address).is_ok());
    let redis = address.to_string();
    let function = deploy(platform);

    let reads = in_turns(
        ROUNDS,
        [&|| microseconds(ours(&function, json!(["read", 0]))), &|| microseconds(theirs(json!(["read", redis, 0])))],
    );
    compared("A read of a key from a Python handler, median", reads, "µs", "Redis from Python", Target::AtMost(3.0));

    let hello = function.tenant.deploy(json!({ "name": "hello", "public": true }));
    hello.get("").is(200);
    let outside = json!(["call", platform.router, hello.route]);
    let calls = in_turns(
        ROUNDS,
        [&|| microseconds(ours(&function, json!(["call"]))), &|| microseconds(theirs(outside.clone()))],
    );
    compared("A call to a warm sibling, median", calls, "µs", "from outside", Target::AtMost(1.5));

    let our_writes = || writes_a_second(|start, end| ours(&function, json!(["write", start, end])));
    let their_writes = || writes_a_second(|start, end| theirs(json!(["write", redis, start, end])));
    let writes = in_turns(3, [&our_writes, &their_writes]);
    compared(
        "Durable writes a second from 50 calls at once",
        writes,
        "",
        "Redis, `appendfsync always`",
        Target::AtLeast(0.5),
    );

    beside_a_flood(&deploy(platform), &function);
}

fn beside_a_flood(quiet: &Deployed, flooder: &Deployed) {
    let p99 = || ours(quiet, json!(["read", 0.001]))["p99"].as_f64().unwrap();
    let [alone] = in_turns(3, [&p99]);
    let (start, end) = window(20.0);
    let beside = std::thread::scope(|scope| {
        scope.spawn(|| at_once(CALLS, |_| ours(flooder, json!(["flood", start, end]))));
        sleep(Duration::from_secs_f64(LEAD_SECONDS + 1.0));
        let [beside] = in_turns(3, [&p99]);
        assert!(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() < end, "the flood ended before the reads");
        beside
    });
    row(
        "A read while another tenant floods its keys from 50 calls, p99",
        &format!("{beside:.1} ms"),
        &format!("{alone:.1} ms (alone)"),
        &format!("{:.2}", beside / alone),
        "at most 5 ms more",
        beside <= alone + 5.0,
    );
}
