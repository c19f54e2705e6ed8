use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use meitner_harness::cluster::Cluster;
use meitner_harness::status::unreported;
use meitner_harness::{HELLO, platform};
use serde_json::{Value, json};

/// One of each kind, which together make a function.
fn objects() -> [(&'static str, Value); 9] {
    let environment = json!({ "name": "one", "namespace": "" });
    let function = json!({ "type": "name", "name": "one" });
    let specs = [
        ("environments", json!({ "version": 3, "runtime": { "image": "ghcr.io/fission/python-env" } })),
        ("packages", json!({ "environment": environment, "deployment": { "literal": BASE64_STANDARD.encode(HELLO) } })),
        (
            "functions",
            json!({ "environment": environment, "package": { "packageref": { "name": "one" } }, "InvokeStrategy": {} }),
        ),
        ("httptriggers", json!({ "relativeurl": "/one", "methods": ["GET"], "functionref": function })),
        ("timetriggers", json!({ "cron": "@yearly", "functionref": function })),
        ("kuberneteswatchtriggers", json!({ "namespace": "", "type": "Pod", "functionref": function })),
        ("messagequeuetriggers", json!({ "mqtkind": "fission", "topic": "orders", "functionref": function })),
        ("canaryconfigs", json!({ "trigger": "one", "newfunction": "one", "oldfunction": "two" })),
        ("configmaps", Value::Null),
    ];
    specs.map(|(plural, spec)| (plural, json!({ "metadata": { "name": "one" }, "spec": spec })))
}

#[test]
fn each_kind_is_created_read_replaced_and_deleted_by_its_owner_alone() {
    let tenant = platform().tenant();
    let other = platform().tenant();
    let (served, refused): (Vec<_>, Vec<_>) = objects()
        .into_iter()
        .partition(|(plural, _)| *plural != "kuberneteswatchtriggers" || Cluster::installed().is_some());
    for (plural, object) in refused {
        tenant.api("POST", &format!("/resources/{plural}"), object).fails(400, "need a cluster");
    }
    for (plural, object) in served.clone() {
        let all = format!("/resources/{plural}");
        let one = format!("/resources/{plural}/one");
        let mut created = tenant.api("POST", &all, object.clone()).is(201).json();
        assert_eq!(created["metadata"]["namespace"], tenant.namespace());
        assert_eq!(unreported(&tenant.get(&one).json()), unreported(&created));
        assert_eq!(unreported(&tenant.get(&all).json()), json!([unreported(&created)]));
        tenant.api("POST", &all, object.clone()).fails(409, "already exists");

        created["metadata"]["labels"] = json!({ "team": "a" });
        assert_eq!(tenant.api("PUT", &one, created.clone()).is(200).json()["metadata"]["labels"]["team"], "a");
        tenant.api("PUT", &one, created.clone()).fails(409, "changed by someone else");
        tenant.api("PUT", &one, object.clone()).is(200);

        assert_eq!(other.get(&all).is(200).json(), json!([]));
        for method in ["GET", "PUT", "DELETE"].iter() {
            other.api(method, &one, object.clone()).fails(404, "one");
        }
        other.api("POST", &all, created).fails(400, "metadata.namespace");
    }
    assert_eq!(tenant.send("GET", "/fn/one", &[], b"").is(200).text(), "hello world");
    for (plural, _) in served {
        tenant.api("DELETE", &format!("/resources/{plural}/one"), Value::Null).is(200);
        assert_eq!(tenant.get(&format!("/resources/{plural}")).json(), json!([]));
    }
    tenant.get("/resources/pods").fails(404, "kinds");
}

#[test]
fn objects_are_held_to_the_rules_of_the_rest_of_the_api() {
    let tenant = platform().tenant();
    let elsewhere = json!({ "name": "one", "namespace": "elsewhere" });
    let taken = tenant.python(HELLO).route;
    for (plural, field, value, status, cause) in [
        ("environments", "version", json!(4), 400, "version"),
        ("environments", "version", json!("3"), 400, "spec.version"),
        ("packages", "environment", elsewhere.clone(), 400, "own namespace"),
        ("packages", "source", json!({ "literal": "A".repeat(400_000) }), 400, "literal"),
        ("functions", "environment", elsewhere.clone(), 400, "own namespace"),
        ("functions", "package", json!({ "packageref": elsewhere }), 400, "own namespace"),
        ("functions", "secrets", json!([elsewhere]), 400, "own namespace"),
        ("functions", "configmaps", json!([{ "name": "../a", "namespace": "" }]), 400, "configmaps"),
        ("httptriggers", "relativeurl", json!("/0123456789ab/x"), 400, "prefix"),
        ("httptriggers", "relativeurl", json!(taken), 409, "taken"),
        ("timetriggers", "cron", json!("never"), 400, "cron"),
        ("kuberneteswatchtriggers", "namespace", json!("elsewhere"), 400, "own namespace"),
        ("kuberneteswatchtriggers", "type", json!("secret"), 400, "type"),
        ("kuberneteswatchtriggers", "labelselector", json!({ "a": "b,c" }), 400, "labelselector"),
        ("messagequeuetriggers", "errorTopic", json!("__consumer_offsets"), 400, "errorTopic"),
        ("messagequeuetriggers", "messageQueueType", json!("redis"), 400, "messageQueueType"),
        ("messagequeuetriggers", "contentType", json!("a\nb"), 400, "contentType"),
        ("messagequeuetriggers", "functionref", json!({ "type": "function-weights", "name": "" }), 400, "must be name"),
        ("canaryconfigs", "duration", json!("0s"), 400, "duration"),
        ("canaryconfigs", "weightincrement", json!(-1), 400, "weightincrement"),
    ] {
        let (_, mut object) = objects().into_iter().find(|(own, _)| *own == plural).unwrap();
        object["spec"][field] = value;
        tenant.api("POST", &format!("/resources/{plural}"), object).fails(status, cause);
    }
    for (object, cause) in [
        (json!({}), "metadata"),
        (json!({ "metadata": {} }), "metadata.name"),
        (json!({ "metadata": { "name": "a" }, "kind": "Secret" }), "kind"),
        (json!({ "metadata": { "name": "kube-root-ca.crt" } }), "reserved"),
    ] {
        tenant.api("POST", "/resources/configmaps", object).fails(400, cause);
    }
}

#[test]
fn another_tenants_archive_cannot_be_used_by_its_checksum() {
    let owner = platform().tenant().python(&format!("{HELLO}\n#{}", "x".repeat(300_000)));
    let thief = platform().tenant().python(HELLO);
    let archive = owner.tenant.get("/packages").json()[0]["spec"]["deployment"].take();
    let path = format!("/resources/packages/{}-pkg", thief.name);
    let mut package = thief.tenant.get(&path).json();
    package["spec"]["deployment"] = archive;
    thief.tenant.api("PUT", &path, package).is(200);
    thief.get("").fails(502, "an archive that the tenant does not have");
}
