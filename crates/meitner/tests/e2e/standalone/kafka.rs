use std::fs;

use krafka::{ConsumerRecord, Record};
use meitner_harness::kafka::{Broker, PASSWORD, USER, broker, create_trigger, has_metric, subscribed};
use meitner_harness::{Launch, assert_has, at_once, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

/// It answers with what it was sent, unless that tells it otherwise.
const ECHO: &str = "import time
tries = 0
def main(event, context):
    global tries
    body = event['raw_body'].decode()
    if body == 'hang': time.sleep(1000)
    if body == 'huge': return 'x' * 2_000_000
    if body == 'flaky': tries += 1
    if body == 'bad' or body == 'flaky' and tries < 3: return '', 500
    return {'body': body, 'headers': event['headers'], 'method': event['method']}, 200, {'x-made-by': 'echo'}";

fn launch(broker: &Broker) -> Launch {
    Launch::demo().with_only_python().env("MESSAGE_QUEUE_URL", broker.plain.to_string())
}

fn echoed(record: &ConsumerRecord) -> Value {
    serde_json::from_slice(record.value.as_ref().unwrap()).unwrap()
}

#[test]
#[ignore = "long"]
fn records_are_answered_retried_and_given_up_on_within_a_tenants_own_topics() {
    let Some(broker) = broker() else { return };
    let server = launch(broker).env("MEITNER_KAFKA_GRANTS", "*=open-*").start();
    let tenant = server.platform.tenant();
    let other = server.platform.tenant();
    let function = tenant.python(ECHO).name;
    // The broker creates the last two on demand.
    let [orders, answers, errors] =
        ["orders", "answers", "errors"].map(|name| format!("{}.{name}", tenant.namespace()));
    broker.create(&orders, 2, "gzip");
    let order = |partition, body: &'static str| Record::new(&orders, body).partition(partition);
    broker.send([order(0, "before the trigger")]);
    let spec = json!({ "topic": orders, "respTopic": answers, "errorTopic": errors, "maxRetries": 2, "contentType": "text/plain" });
    let mut trigger = create_trigger(&tenant, "orders", &function, spec);
    subscribed(&tenant, "orders");

    let forged = ["X-Fission-MQTrigger-Topic", "X_Fission_Function_Name", "Content-Type", "Content-Length", "Host"];
    let first = forged.iter().fold(order(0, "first").header("Trace", "abc"), |it, name| it.header(*name, "forged"));
    broker.send([first, order(0, "flaky"), order(0, "bad").key("k").header("Trace", "def"), order(0, "huge")]);
    let failed = broker.read(&errors, |records| records.len() == 2);
    let said =
        ["ErrorReason", "MessageSource", "MessageOffset", "Trace"].map(|name| failed[0].header_str(name).unwrap());
    assert_eq!(said, ["request returned failure: 500", &orders, "3", "def"]);
    assert_eq!((failed[0].key_str(), failed[0].value_str()), (Some("k"), Some("bad")));
    assert_has(failed[1].header_str("ErrorReason").unwrap(), "over the limit");

    // A partition that is stuck, with more waiting than is ever fetched at once, holds up no other.
    broker.send([order(1, "hang")].into_iter().chain((0..999).map(|_| order(1, "behind"))));
    has_metric(&tenant, "orders", "message_lag", &format!(r#",topic="{orders}",partition="1""#), 1000);
    broker.send([order(0, "last")]);
    let answered = broker.read(&answers, |records| records.len() == 3);
    assert_eq!(answered.iter().map(|it| echoed(it)["body"].take()).collect::<Vec<_>>(), ["first", "flaky", "last"]);
    let request = echoed(&answered[0]);
    let made_by = answered[0].header_str("X-Made-By");
    let names = ["trace", "content-type", "x-fission-mqtrigger-topic", "x-fission-mqtrigger-errortopic"];
    assert_eq!(names.map(|name| &request["headers"][name]), ["abc", "text/plain", &orders, &errors]);
    assert!(
        !request.to_string().contains("forged") && request["method"] == "POST" && made_by == Some("echo"),
        "{request}"
    );
    has_metric(&tenant, "orders", "messages_processed_total", "", 5);

    // An edit does not wait for the stuck call, and the group's offsets count, whoever committed them.
    let granted = format!("open-{}", tenant.namespace());
    let path = "/resources/messagequeuetriggers/orders";
    broker.create(&granted, 1, "snappy");
    broker.send(["handled by Fission", "left over"].map(|body| Record::new(&granted, body)));
    for (field, topic) in
        [("topic", "orders"), ("respTopic", &format!("{}.answers", other.namespace())), ("errorTopic", "errors")]
    {
        let mut refused = json!({ "metadata": {}, "spec": trigger["spec"] });
        refused["spec"][field] = json!(topic);
        tenant.api("PUT", path, refused).is(200);
        wait_until("a refusal", || server.log().contains(&format!("topic {topic} is not this tenant's")));
    }
    has_metric(&tenant, "orders", "status", "", 0);
    broker.commit(trigger["metadata"]["uid"].as_str().unwrap(), &granted, 1);
    (trigger["metadata"], trigger["spec"]["topic"]) = (json!({}), json!(granted));
    tenant.api("PUT", path, trigger).is(200);
    assert_eq!(echoed(&broker.read(&answers, |records| records.len() >= 4)[3])["body"], "left over");

    tenant.api("DELETE", path, Value::Null).is(200);
    wait_until("its metrics to go", || !server.platform.admin("/metrics").text().contains("trigger_name"));
}

#[test]
#[ignore = "long"]
fn without_an_error_topic_a_failed_record_is_a_dead_letter_and_an_aborted_one_never_comes() {
    let Some(broker) = broker() else { return };
    let server = launch(broker).env("MEITNER_MAX_QUEUED_CALLS", "2").start();
    let tenant = server.platform.tenant();
    let code = "import os
def main(event, context):
    if event['raw_body'] == b'crash': os._exit(1)
    return event['raw_body'], 500 if event['raw_body'].startswith(b'bad') else 200";
    let function = tenant.python(code);
    let [orders, answers] = ["orders", "answers"].map(|name| format!("{}.{name}", tenant.namespace()));
    broker.create(&orders, 1, "producer");
    create_trigger(
        &tenant,
        "orders",
        &function.name,
        json!({ "topic": orders, "respTopic": answers, "maxRetries": 1 }),
    );
    subscribed(&tenant, "orders");
    let answered = |count| {
        let records = broker.read(&answers, |records| records.len() >= count);
        records.iter().map(|record| record.value_str().unwrap().to_owned()).collect::<Vec<_>>()
    };

    broker.transact(Record::new(&orders, "aborted"), false);
    broker.transact(Record::new(&orders, "committed"), true);
    assert_eq!(answered(1), ["committed"]);
    has_metric(&tenant, "orders", "message_lag", &format!(r#",topic="{orders}",partition="0""#), 0);

    // The third finds the dead letters full, and waits with all that is behind it.
    let large = format!("bad{}", "!".repeat(500_000));
    let bodies = [large.clone(), "crash".into(), "bad".into(), "good".into()];
    broker.send(bodies.map(|body| Record::new(&orders, body).header("Trace", "abc")));
    wait_until("it to wait", || server.log().contains("cannot be kept as a dead letter"));
    let letters = || tenant.get("/dead-letters").is(200).json().as_array().unwrap().clone();
    let [crashed, refused] =
        <[Value; 2]>::try_from(letters()).unwrap().map(|it| tenant.ended(it["id"].as_str().unwrap()));
    assert!(refused["request"]["body"] == large && refused["attempts"] == 2 && refused["result"]["status"] == 500);
    assert_has(crashed["result"]["error"].as_str().unwrap(), &format!("of partition 0 of {orders}: request failed"));
    tenant.api("POST", "/dead-letters/purge", json!({ "id": refused["id"] })).is(200);
    assert_eq!(answered(2), ["committed", "good"]);
    assert_eq!(letters().len(), 2);

    function.api("PUT", "/code", json!({ "code": ECHO })).is(200);
    tenant.api("POST", "/dead-letters/redrive", json!({ "id": crashed["id"] })).is(200);
    let result = tenant.ended(crashed["id"].as_str().unwrap())["result"]["body"].take();
    let request: Value = serde_json::from_str(result.as_str().unwrap()).unwrap();
    let headers = &request["headers"];
    assert_eq!([&request["body"], &headers["trace"], &headers["x-fission-mqtrigger-topic"]], ["crash", "abc", &orders]);
}

#[test]
#[ignore = "long"]
fn no_record_is_lost_when_a_tenant_is_restored_under_new_uids() {
    let Some(broker) = broker() else { return };
    let mut server = launch(broker).start();
    broker.loses_nothing(&server.platform.tenant(), |meanwhile| {
        server.signal(Signal::TERM);
        server.ended();
        meanwhile();
        super::set_aside::give_new_uids(&server.launch);
        server = server.launch.start();
        server.platform.clone()
    });
}

#[test]
#[ignore = "long"]
fn no_record_is_lost_when_the_server_is_killed() {
    let Some(broker) = broker() else { return };
    let mut server = launch(broker).start();
    broker.loses_nothing(&server.platform.tenant(), |meanwhile| {
        server.signal(Signal::KILL);
        server.ended();
        meanwhile();
        server = server.launch.start();
        server.platform.clone()
    });
}

#[test]
#[ignore = "long"]
fn no_record_is_lost_to_a_suspension() {
    let Some(broker) = broker() else { return };
    let server = launch(broker).start();
    let tenant = server.platform.tenant();
    let operator = server.launch.operator();
    broker.loses_nothing(&tenant, |meanwhile| {
        operator.run(&format!("suspend {}", tenant.token));
        wait_until("its consumer to stop", || !server.platform.admin("/metrics").text().contains("trigger_name"));
        meanwhile();
        operator.run(&format!("resume {}", tenant.token));
        server.platform.clone()
    });
}

#[test]
#[ignore = "long"]
fn brokers_are_reached_by_mutual_tls_and_by_sasl() {
    let Some(broker) = broker() else { return };
    let cases = [
        (None, "caCert", PASSWORD, None),
        (Some("PLAIN"), "caCert", PASSWORD, None),
        (Some("SCRAM-SHA-256"), "caCert", PASSWORD, None),
        (Some("SCRAM-SHA-256"), "caCert", "wrong", Some("uthentication")),
        (None, "untrustedCert", PASSWORD, Some("certificate")),
    ];
    at_once(cases.len(), |case| {
        let (mechanism, authority, password, refusal) = cases[case];
        let mut launch = launch(broker).env("TLS_ENABLED", "true").env("MESSAGE_QUEUE_SECRETS", ".");
        fs::write(launch.path("caCert"), broker.file(authority)).unwrap();
        let (address, files) = match mechanism {
            Some(mechanism) => {
                launch = launch.env("MESSAGE_QUEUE_SASL", mechanism);
                (broker.sasl_tls, [("username", USER.into()), ("password", format!("{password}\n"))])
            }
            None => (broker.mutual_tls, ["userCert", "userKey"].map(|name| (name, broker.file(name)))),
        };
        for (name, text) in files.iter() {
            fs::write(launch.path(name), text).unwrap();
        }
        let server = launch.env("MESSAGE_QUEUE_URL", address.to_string()).start();

        let tenant = server.platform.tenant();
        let [topic, answers] = ["in", "out"].map(|name| format!("{}.{name}", tenant.namespace()));
        // The other cases leave the topic for the broker to create.
        if case < 2 {
            broker.create(&topic, 1, "zstd");
        }
        // Its function does not exist yet, which must cost no record.
        create_trigger(&tenant, "secure", "late", json!({ "topic": topic, "respTopic": answers }));
        if let Some(cause) = refusal {
            wait_until("the refusal", || server.log().contains("CannotConsume"));
            return assert_has(&server.log(), cause);
        }
        subscribed(&tenant, "secure");
        broker.send([Record::new(&topic, "hello")]);
        wait_until("the wait to be reported", || server.log().contains("there is no function"));
        tenant.deploy(json!({ "name": "late", "code": ECHO }));
        assert_eq!(echoed(&broker.read(&answers, |records| !records.is_empty())[0])["body"], "hello");
    });
}
