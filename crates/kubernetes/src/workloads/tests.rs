//! What is written to the API server. A change to the template of a Deployment restarts tenants' pods on an upgrade.

use serde_json::Value;

use super::apply::APPLIED;
use crate::testing::{Fixture, Writes, assert_writes};

fn is_root(object: &Value) -> bool {
    object["kind"] == "Deployment" || object["kind"] == "Ingress"
}

async fn problems(fixture: &Fixture, tenant: &str) -> Vec<String> {
    let outcome = fixture.workloads.reconcile(&fixture.tenant(tenant)).await;
    outcome.problems.iter().map(|notice| format!("{}: {}", notice.about, notice.message)).collect()
}

#[tokio::test]
async fn functions_routes_and_queues_become_exactly_these_objects() {
    let fixture = Fixture::new([]).await;
    assert_eq!(problems(&fixture, "shop").await, [r#"HTTPTrigger "on-console": its host is the console's"#]);

    let mut writes = fixture.writes();
    for root in writes.values_mut().filter(|object| is_root(object)) {
        assert!(root["metadata"]["annotations"].as_object_mut().unwrap().remove(APPLIED).is_some());
    }
    assert_writes(&writes, include_str!("written.json"));
}

#[tokio::test]
async fn a_workload_that_has_been_applied_is_not_written_again() {
    let first = Fixture::new([]).await;
    problems(&first, "shop").await;
    let mut roots = Vec::new();
    for (request, mut root) in first.writes().into_iter().filter(|(_, object)| is_root(object)) {
        root["metadata"]["namespace"] = request.rsplit('/').nth(2).unwrap().into();
        roots.push(root);
    }

    let second = Fixture::new(roots).await;
    problems(&second, "shop").await;
    // The ages of its routes are not among the objects that were carried over.
    assert_eq!(second.writes().into_keys().collect::<Vec<_>>(), ["PATCH /api/v1/namespaces/shop"]);
}

#[tokio::test]
async fn an_untrusted_tenant_gets_no_ingress_and_no_connector() {
    let fixture = Fixture::new([]).await;
    let problems = problems(&fixture, "stranger").await;
    assert!(problems[0].ends_with("get no Ingresses") && problems[1].contains("get no KEDA triggers"), "{problems:?}");
    assert_eq!(fixture.writes(), Writes::new());
}
