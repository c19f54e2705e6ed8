//! What keeps tenants apart on a cluster, and is not in the chart's hands.

use futures::{StreamExt, TryStreamExt, stream};
use meitner_resources::labels;

use super::snapshot::{ADMISSION, OURS, ReadError, Snapshot};
use super::views::{Binding, Metadata, NodeConfig, Subject};
use crate::report::Level::{Failure, Warning};
use crate::report::Report;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const FIRST_MINOR_WITH_POLICIES: u32 = 30;
const NODES_AT_ONCE: usize = 16;

pub async fn bindings(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let mut of_accounts = Vec::new();
    let mut of_others = Vec::new();
    for (kind, plural) in [("RoleBinding", "rolebindings"), ("ClusterRoleBinding", "clusterrolebindings")] {
        for binding in cluster.api.list::<Binding>(&format!("{RBAC}/{plural}"), "").await? {
            if binding.role_ref.kind != "ClusterRole" || binding.role_ref.name != "cluster-admin" {
                continue;
            }
            let title = format!("{kind} {}", binding.metadata.full_name());
            let namespace = &binding.metadata.namespace;
            if binding.subjects.iter().any(|subject| is_of_a_tenant(cluster, subject, namespace)) {
                of_accounts.push(title);
            } else if cluster.is_tenant(namespace) {
                of_others.push(title);
            }
        }
    }
    let advice = "Delete them; the controller gives each tenant's accounts the few rights that they need";
    report.fault_if_any(Failure, "Service accounts of tenants are bound to cluster-admin", &of_accounts, advice);
    let advice = "Delete those that are left over; their holders can undo what confines the tenant";
    report.fault_if_any(Warning, "Others are bound to cluster-admin in tenants", &of_others, advice);
    if of_accounts.is_empty() && of_others.is_empty() {
        report.ok("No tenant has a binding to cluster-admin");
    }
    Ok(())
}

/// Whether it is, or includes, a service account of a tenant.
fn is_of_a_tenant(cluster: &Snapshot, subject: &Subject, binding_namespace: &str) -> bool {
    let name: Vec<_> = subject.name.split(':').collect();
    match (subject.kind.as_str(), name.as_slice()) {
        ("ServiceAccount", _) => cluster.is_tenant(subject.namespace.as_deref().unwrap_or(binding_namespace)),
        ("User", ["system", "serviceaccount", namespace, _]) => cluster.is_tenant(namespace),
        ("Group", ["system", "serviceaccounts", namespace]) => cluster.is_tenant(namespace),
        ("Group", ["system", "serviceaccounts" | "authenticated"]) => true,
        _ => false,
    }
}

pub async fn policies(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let finding = "No admission policy confines the platform's own rights to its tenants";
    if cluster.minor < FIRST_MINOR_WITH_POLICIES {
        let advice = format_args!("Upgrade Kubernetes to 1.{FIRST_MINOR_WITH_POLICIES}, and then the chart");
        report.fault(Warning, finding, advice);
    } else if cluster.is_installed() {
        let path = format!("{ADMISSION}/validatingadmissionpolicybindings");
        match cluster.api.list_metadata(&path, OURS).await?.len() {
            0 => report.fault(Warning, finding, "Upgrade the chart, with admissionPolicy.enabled=true"),
            count => report.ok(format_args!("{count} admission policies confine the platform")),
        }
    }
    Ok(())
}

pub async fn processes(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let nodes = cluster.api.list_metadata("/api/v1/nodes", "").await?;
    let checks = stream::iter(nodes).map(|node| name_if_unlimited(cluster, node.name));
    let outcomes: Vec<_> = checks.buffered(NODES_AT_ONCE).try_collect().await?;
    let unlimited: Vec<_> = outcomes.into_iter().flatten().collect();

    let finding = "A fork bomb in one cell can stop these nodes, where a pod may have any number of processes";
    let advice = "Set podPidsLimit in the kubelet's configuration, to 1024 for example";
    report.fault_if_any(Warning, finding, &unlimited, advice);
    if unlimited.is_empty() {
        report.ok("Every node limits a pod's processes");
    }
    Ok(())
}

async fn name_if_unlimited(cluster: &Snapshot, node: String) -> Result<Option<String>, ReadError> {
    let config = cluster.api.get::<NodeConfig>(&format!("/api/v1/nodes/{node}/proxy/configz")).await;
    match config {
        Ok(config) if config.kubeletconfig.pod_pids_limit > 0 => Ok(None),
        Ok(_) => Ok(Some(node)),
        Err(error) if error.is_forbidden() => Err(error),
        Err(error) => Ok(Some(format!("{node}, perhaps: {error}"))),
    }
}

pub fn pod_security(cluster: &Snapshot, report: &mut Report) {
    let has_level =
        |tenant: &Metadata| matches!(tenant.label(labels::POD_SECURITY), Some("baseline" | labels::RESTRICTED));
    let open: Vec<_> = cluster.tenants.iter().filter(|tenant| !has_level(tenant)).map(Metadata::full_name).collect();
    let advice =
        format_args!("Label each with {}={}, or set tenants.confineAll=true", labels::POD_SECURITY, labels::RESTRICTED);
    report.fault_if_any(Warning, "Tenants have no Pod Security level", &open, advice);
    if open.is_empty() {
        report.ok("Every tenant has a Pod Security level");
    }
}
