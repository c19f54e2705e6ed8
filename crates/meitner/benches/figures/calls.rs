//! Warm functions under load.

use std::time::Duration;

use meitner_harness::{HELLO, Platform, send};
use serde_json::json;

use crate::baseline::Baseline;
use crate::load::{Load, ROUNDS};
use crate::measure::{Samples, Target, absolute, compared, in_turns, row};

pub const FLASK_HELLO: &str = r#"def main(): return "hello world""#;
const NODEJS_HELLO: &str = "module.exports = async () => ({ status: 200, body: 'hello world' })";
const BEHIND_FLASK: &str = "nginx, Flask, bjoern";
const ECHO_BYTES: usize = 1 << 20;

pub fn measure(platform: &Platform) {
    let hello = |language: &str, code: &str| {
        let function = platform.tenant().deploy(json!({ "language": language, "code": code }));
        assert_eq!(function.get("").is(200).text(), "hello world");
        Load::on(&function)
    };
    let flask = Baseline::flask();
    let express = Baseline::express();
    let behind_flask = flask.load();
    let behind_express = express.load();

    let plain = hello("python", HELLO);
    let with_flask = hello("python", FLASK_HELLO);
    let [ours, with_flask, theirs] =
        in_turns(ROUNDS, [&|| plain.rate(), &|| with_flask.rate(), &|| behind_flask.rate()]);
    compared("Python `(event, context)`, calls/s", [ours, theirs], "", BEHIND_FLASK, Target::AtLeast(2.0));
    compared("Python `main()` with Flask, calls/s", [with_flask, theirs], "", BEHIND_FLASK, Target::AtLeast(1.0));
    let nodejs = hello("nodejs", NODEJS_HELLO);
    let rates = in_turns(ROUNDS, [&|| nodejs.rate(), &|| behind_express.rate()]);
    compared("Node.js, calls/s", rates, "", "nginx, Express", Target::AtLeast(2.0));

    many_connections(&plain);
    echo(platform, &flask);
}

fn many_connections(load: &Load) {
    let with = |connections| Load { connections, ..load.clone() }.rate();
    let [most, few, some] = in_turns(3, [&|| with(500), &|| with(20), &|| with(100)]);
    let best = most.max(few).max(some);
    compared("500 connections, calls/s; none failed", [most, best], "", "its best", Target::AtLeast(0.9));
}

fn echo(platform: &Platform, flask: &Baseline) {
    let function = platform.tenant().python("def main(event, context): return event['raw_body']");
    let url = format!("{}/echo", flask.address);
    let body = vec![b'x'; ECHO_BYTES];
    assert!(
        function.post("application/octet-stream", &body).body == body && send("POST", &url, &[], &body).body == body
    );
    let ours = Load { body_bytes: ECHO_BYTES, ..Load::on(&function) };
    let theirs = Load { body_bytes: ECHO_BYTES, ..Load::at(&url) };
    let rates = in_turns(3, [&|| ours.rate(), &|| theirs.rate()]);
    compared("1 MiB echo, each way", rates, "MiB/s", BEHIND_FLASK, Target::AtLeast(0.5));
}

/// A tenant that makes 200 calls a second, beside one that makes all that it can.
pub fn neighbours(platform: &Platform) {
    let quiet = Load::on(&platform.tenant().python(HELLO));
    let busy = Load { connections: 100, ..Load::on(&platform.tenant().python(HELLO)) };
    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let call = || {
        let request = client.get(format!("http://{}", quiet.url)).header("X-Auth-Token", &quiet.token);
        assert_eq!(request.call().unwrap().body_mut().read_to_string().unwrap(), "hello world");
    };
    let sample = |samples: &mut Samples| {
        samples.time(call);
        std::thread::sleep(Duration::from_millis(5));
    };
    let mut alone = Samples::default();
    let mut beside = Samples::default();

    for _ in 0..3 {
        call();
        for _ in 0..500 {
            sample(&mut alone);
        }
        std::thread::scope(|scope| {
            let load = scope.spawn(|| busy.rate());
            while !load.is_finished() {
                sample(&mut beside);
            }
        });
    }
    let alone = alone.percentile(99);
    let beside = beside.percentile(99);
    row(
        "A quiet tenant's p99 beside one at full load",
        &format!("{beside:.1} ms"),
        &format!("{alone:.1} ms (alone)"),
        &format!("{:.2}", beside / alone),
        "at most 5, or 5 ms",
        beside <= 5.0 * alone.max(1.0),
    );
}

/// From a call's answer until its line can be read.
pub fn log_delay(platform: &Platform) {
    let function = platform.tenant().python("def main(event, context): print(event['path']); return ''");
    let mut follower = function.follow("", "Connection: close");
    let mut samples = Samples::default();
    for number in 0..40 {
        function.get(&format!("/line-{number}.")).is(200);
        samples.time(|| follower.hear(&format!("/line-{number}.")));
    }
    absolute("A printed line reaches a follower, slowest of 40", samples.percentile(100), "ms", Target::AtMost(1000.0));
}
