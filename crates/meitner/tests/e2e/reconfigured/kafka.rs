//! Kafka triggers, and two routers.

use meitner_harness::canary::Canary;
use meitner_harness::cluster::{HOME, alone_with_any_values};
use meitner_harness::kafka::{PASSWORD, USER, broker, create_trigger};
use meitner_harness::{HELLO, under_load, wait_until};
use serde_json::json;

#[test]
#[ignore = "long"]
fn kafka_and_canaries_go_on_through_restarts() {
    let (Some((cluster, _turn)), Some(broker)) = (alone_with_any_values(), broker()) else { return };
    let authentication = json!({
        "tls": { "enabled": true, "caCert": broker.file("caCert") },
        "sasl": { "mechanism": "SCRAM-SHA-512", "username": USER, "password": PASSWORD },
    });
    let kafka = json!({ "enabled": true, "brokers": broker.sasl_tls, "authentication": authentication, "grants": { "shop": ["a*"] } });
    cluster.install(json!({ "kafka": kafka, "router": { "replicas": 2 } }));
    let platform = cluster.platform();
    let tenant = cluster.platform().tenant();

    // With no calls it stays at its first step, and the next leader carries on from there.
    let canary = Canary::start(&tenant, HELLO, 50);
    wait_until("the first step", || canary.weights()["new"] == 50);
    broker.loses_nothing(&tenant, |meanwhile| {
        cluster.kubectl(&format!("delete pods -n {HOME} -l svc=controller --wait=false"));
        meanwhile();
        cluster.settle();
        platform.clone()
    });
    assert_eq!(canary.weights()["new"], 50);
    under_load(
        || {
            platform.public("GET", &format!("{}/shop", tenant.prefix()));
        },
        || canary.ends("succeeded", 100),
    );

    create_trigger(&tenant, "thief", "old", json!({ "topic": "abc" }));
    for reason in ["Subscribed", "Stepped", "Promoted", "TopicRefused"] {
        let events = format!("events -n {} --field-selector reason={reason}", tenant.namespace());
        wait_until(reason, || !cluster.list(&events).is_empty());
    }
}
