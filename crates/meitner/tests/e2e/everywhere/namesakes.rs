//! A new function has nothing of a deleted one that had its name.

use meitner_harness::{Tenant, platform, wait_until};
use serde_json::{Value, json};

fn calls(tenant: &Tenant, query: &str) -> Value {
    tenant.get(&format!("/usage{query}")).is(200).json()["totals"]["calls"].take()
}

#[test]
fn a_function_inherits_no_dead_letter_key_or_metric() {
    let tenant = platform().tenant();
    let key = [("X-Fission-Dedup-Key", "order-1")];
    let old =
        tenant.deploy(json!({ "name": "mail", "code": "def main(event, context): return '', int(event['body'])" }));
    let [done, dead] = [old.queue(&key, "200").queued(), old.queue(&[], "400").queued()];
    assert_eq!([&done, &dead].map(|id| tenant.ended(id)["state"].take()), ["succeeded", "failed"]);
    old.api("DELETE", "", Value::Null).is(200);

    let new = tenant.deploy(json!({ "name": "mail" }));
    for path in ["/dead-letters", "/invocations?function=mail"] {
        assert_eq!(tenant.get(path).is(200).json(), json!([]), "{path}");
    }
    assert_eq!(tenant.api("POST", "/dead-letters/redrive", json!({})).is(200).json()["count"], 0);
    assert_eq!(tenant.ended(&new.queue(&key, "").queued())["result"]["body"], "hello world");
    // Whoever made the earlier call can still fetch its result, and the tenant's bill has all three.
    tenant.get(&format!("/invocations/{done}")).is(200);
    wait_until("the usage", || calls(&tenant, "") == 3);
    assert_eq!(calls(&tenant, "?function=mail"), 1);
}
