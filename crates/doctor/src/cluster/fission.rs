//! What of Fission is still there.

use super::snapshot::{ADMISSION, DEPLOYMENTS, ReadError, Snapshot};
use super::views::Metadata;
use crate::report::Level::{Failure, Warning};
use crate::report::Report;

/// Each kind's plural, and the name of Fission's object.
const WEBHOOKS: [(&str, &str); 2] = [
    ("mutatingwebhookconfigurations", "fission-mutating-webhooks"),
    ("validatingwebhookconfigurations", "fission-validating-webhooks"),
];

pub async fn check(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    if cluster.fission.is_empty() {
        report.ok("Fission is not running");
        leftover_webhooks(cluster, report).await?;
        return leftover_workloads(cluster, report).await;
    }
    let level = if cluster.is_installed() { Failure } else { Warning };
    let running: Vec<_> = cluster.fission.iter().map(|deployment| deployment.metadata.full_name()).collect();
    let advice = "Uninstall it, keeping its CRDs and its volume; beside Meitner, every trigger would fire twice";
    report.fault_if_any(level, "Fission is running", &running, advice);
    volume(cluster, report).await
}

async fn leftover_webhooks(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let mut left = Vec::new();
    for (plural, name) in WEBHOOKS {
        let all = cluster.api.list_metadata(&format!("{ADMISSION}/{plural}"), "").await?;
        if all.iter().any(|webhook| webhook.name == name) {
            left.push(format!("{plural}/{name}"));
        }
    }
    let finding = "Fission's webhooks are left, and refuse every write";
    report.fault_if_any(Failure, finding, &left, "Delete them with kubectl");
    Ok(())
}

async fn leftover_workloads(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let mut workloads = cluster.api.list_metadata(DEPLOYMENTS, "executorType").await?;
    workloads.retain(|workload| workload.annotation("executorInstanceId").is_some());
    workloads.extend(cluster.api.list_metadata(DEPLOYMENTS, "owner=buildermgr").await?);
    let left: Vec<_> = workloads.iter().map(Metadata::full_name).collect();
    let advice = "Delete them, and the Services and HPAs of the same names; Meitner does not use them";
    report.fault_if_any(Warning, "Deployments that Fission made are left", &left, advice);
    Ok(())
}

async fn volume(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let mut claims = cluster.api.list_metadata("/api/v1/persistentvolumeclaims", "app=fission-storage").await?;
    claims.retain(|claim| claim.annotation("helm.sh/resource-policy") != Some("keep"));
    let at_risk: Vec<_> = claims.iter().map(Metadata::full_name).collect();
    let advice = "Annotate it with helm.sh/resource-policy=keep, and later name it in persistence.existingClaim";
    report.fault_if_any(Warning, "Uninstalling Fission would delete its archives with their claim", &at_risk, advice);
    Ok(())
}
