use meitner_harness::canary::Canary;
use meitner_harness::operator::operator;
use meitner_harness::{HELLO, at_once, platform, under_load, wait_until};
use serde_json::{Value, json};

#[test]
fn a_canary_is_promoted_or_rolled_back_by_its_calls_on_either_port() {
    let failing = "def main(event, context): return '', 500";
    // The last fails only once it has all the calls.
    let cases =
        [(HELLO, 50, false, "succeeded", 100), (failing, 50, false, "failed", 0), (failing, 100, true, "failed", 0)];
    at_once(cases.len(), |case| {
        let (code, increment, by_console, status, weight) = cases[case];
        let tenant = platform().tenant();
        let canary = Canary::start(&tenant, code, increment);
        // It goes on from its weights after a suspension.
        if case == 0 {
            wait_until("the first step", || canary.weights()["new"] == 50);
            operator().run(&format!("suspend {}", tenant.token));
            operator().run(&format!("resume {}", tenant.token));
        }
        let call = || {
            if by_console {
                drop(tenant.send("GET", "/fn/shop", &[], b""))
            } else {
                drop(platform().public("GET", &format!("{}/shop", tenant.prefix())))
            }
        };
        under_load(call, || canary.ends(status, weight));
        tenant.api("DELETE", "/resources/canaryconfigs/next", Value::Null).is(200);
        assert_eq!(canary.weights(), json!({ "new": weight, "old": 100 - weight }));
    });
}
