//! Asynchronous calls.

use std::thread::sleep;

use meitner_harness::{Deployed, HELLO, Platform, at_once};

use crate::load::{Load, ROUNDS};
use crate::measure::{PAUSE, POLL, Samples, Target, compared, in_turns, poll, row};

const BACKLOG: usize = 10_000;
/// What is delivered while the backlog is sent, and while the samples are taken.
const EXTRA: usize = 6000;

fn queue(function: &Deployed) -> String {
    let answer =
        function.tenant.send("POST", &format!("/fn{}", function.route), &[("X-Fission-Invoke-Mode", "async")], b"");
    answer.is(202).header("x-fission-invocation-id").into()
}

fn queue_many(function: &Deployed, count: usize) {
    const SENDERS: usize = 8;
    at_once(SENDERS, |_| {
        for _ in 0..count / SENDERS {
            queue(function);
        }
    });
}

fn state(function: &Deployed, id: &str) -> serde_json::Value {
    function.tenant.get(&format!("/invocations/{id}")).is(200).json()["state"].take()
}

/// From sending a call until its result can be read.
fn slowest(function: &Deployed) -> f64 {
    let mut samples = Samples::default();
    for _ in 0..20 {
        samples.time(|| {
            let id = queue(function);
            poll("its result", POLL * 5, || state(function, &id) == "succeeded");
        });
        sleep(PAUSE);
    }
    samples.percentile(100)
}

/// The calls are delivered meanwhile, and each run begins with an empty queue.
pub fn accepting(platform: &Platform) {
    let function = platform.tenant().python(HELLO);
    function.get("").is(200);
    let with = |connections| {
        let rate = Load { connections, is_async: true, ..Load::on(&function) }.rate();
        let last = queue(&function);
        poll("the queue to empty", PAUSE, || state(&function, &last) == "succeeded");
        rate
    };
    let rates = in_turns(ROUNDS, [&|| with(50), &|| with(1)]);
    compared("Asynchronous calls accepted a second at 50 connections", rates, "", "at one", Target::AtLeast(10.0));
}

pub fn backlog(platform: &Platform) {
    let quiet = platform.tenant().python(HELLO);
    let busy = platform.tenant().python("import time\ndef main(event, context): time.sleep(0.25); return ''");
    quiet.get("").is(200);
    let alone = slowest(&quiet);
    queue_many(&busy, EXTRA);
    let first = queue(&busy);
    queue_many(&busy, BACKLOG);
    let beside = slowest(&quiet);
    assert_eq!(state(&busy, &first), "queued", "the backlog fell below {BACKLOG}");
    row(
        "Such a call beside another tenant's backlog of 10,000, slowest of 20",
        &format!("{beside:.0} ms"),
        &format!("{alone:.0} ms (alone)"),
        &format!("{:.2}", beside / alone),
        "at most 1 s more",
        beside <= alone + 1000.0,
    );
}
