//! Asynchronous calls.

use std::thread::sleep;

use meitner_harness::{Deployed, HELLO, Platform, at_once};

use crate::measure::{PAUSE, POLL, Samples, Target, absolute, poll, row, timed};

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

pub fn backlog(platform: &Platform) {
    let quiet = platform.tenant().python(HELLO);
    let busy = platform.tenant().python("import time\ndef main(event, context): time.sleep(0.25); return ''");
    quiet.get("").is(200);
    let alone = slowest(&quiet);
    let ((), before) = timed(|| queue_many(&busy, EXTRA));
    let (first, after) = timed(|| {
        let first = queue(&busy);
        queue_many(&busy, BACKLOG);
        first
    });
    let beside = slowest(&quiet);
    assert_eq!(state(&busy, &first), "queued", "the backlog fell below {BACKLOG}");
    absolute(
        "Asynchronous calls accepted a second",
        (EXTRA + BACKLOG) as f64 / (before + after) * 1000.0,
        "",
        Target::None,
    );
    row(
        "Such a call beside another tenant's backlog of 10,000, slowest of 20",
        &format!("{beside:.0} ms"),
        &format!("{alone:.0} ms (alone)"),
        &format!("{:.2}", beside / alone),
        "at most 1 s more",
        beside <= alone + 1000.0,
    );
}
