//! Going back to a version.

use std::thread::sleep;

use meitner_harness::{Platform, under_load};
use serde_json::json;

use crate::measure::{PAUSE, POLL, Samples, Target, absolute, poll};

/// From sending the request until the router's port gives the old code's answer.
pub fn rollback(platform: &Platform) {
    let answering = |text| format!("def main(event, context): return '{text}'");
    let function = platform.tenant().deploy(json!({ "code": answering("old"), "public": true }));
    function.api("PUT", "/code", json!({ "code": answering("new") })).is(200);
    let call = || platform.public("GET", &function.route);
    let mut samples = Samples::default();
    poll("the route", POLL, || call().status == 200);
    under_load(
        || {
            call().is(200);
        },
        || {
            for expected in ["old", "new"].repeat(10) {
                samples.time(|| {
                    function.api("POST", "/rollback", json!({})).is(200);
                    poll("the rollback", POLL, || call().is(200).text() == expected);
                });
                sleep(PAUSE);
            }
        },
    );
    absolute("A rollback under calls is live, median", samples.median(), "ms", Target::AtMost(100.0));
    absolute("… slowest of 20; no call failed", samples.percentile(100), "ms", Target::AtMost(100.0));
}
