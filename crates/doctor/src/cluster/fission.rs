//! What of Fission is still there.

use meitner_resources::{BuildStatus, Content, Object, Package};
use meitner_store::{Id, Json, Store};

use super::snapshot::{ADMISSION, DEPLOYMENTS, ReadError, Snapshot};
use super::views::Metadata;
use crate::report::Level::{Failure, Warning};
use crate::report::Report;

const INGRESSES: &str = "/apis/networking.k8s.io/v1/ingresses";
/// Each kind's plural, and the name of Fission's object.
const WEBHOOKS: [(&str, &str); 2] = [
    ("mutatingwebhookconfigurations", "fission-mutating-webhooks"),
    ("validatingwebhookconfigurations", "fission-validating-webhooks"),
];

pub async fn check(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    if cluster.fission.is_empty() {
        report.ok("Fission is not running");
        leftover_webhooks(cluster, report).await?;
        leftover_workloads(cluster, report).await?;
        return if cluster.is_installed() { builds(cluster, report).await } else { Ok(()) };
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

    let ingresses = cluster.api.list_metadata(INGRESSES, "triggerName,!meitner.io/tenant-uid").await?;
    let left: Vec<_> = ingresses.iter().map(Metadata::full_name).collect();
    report.fault_if_any(Warning, "Ingresses that Fission made are left", &left, "Delete them; Meitner makes its own");
    Ok(())
}

/// Helm's uninstall goes by the release's own manifest, and so by no annotation that has been added since.
async fn volume(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let claims = cluster.api.list_metadata("/api/v1/persistentvolumeclaims", "app=fission-storage").await?;
    let at_risk: Vec<_> = claims.iter().map(Metadata::full_name).collect();
    let advice =
        "Take it out of the release first, as docs/migrating-from-fission.md shows; an annotation alone is not enough";
    report.fault_if_any(Warning, "`helm uninstall` would delete Fission's archives with their claim", &at_risk, advice);
    Ok(())
}

/// Fission's stock builders make native code for musl, which the built-in runtimes cannot load.
async fn builds(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let mut built = Vec::new();
    let note = |id: Id, json: Json| {
        let is_fissions = |package: Package| {
            let is_in_its_storage = matches!(package.deployment(), Some(Content::Remote(_)));
            package.build_status() == BuildStatus::Succeeded
                && package.source().is_some_and(|source| Some(source) != package.deployment())
                && is_in_its_storage
        };
        if cluster.is_tenant(&id.namespace) && json.parse().is_ok_and(is_fissions) {
            built.push(format!("{}/{}", id.namespace, id.name));
        }
        Ok(())
    };
    Store::new(cluster.api.0.clone()).scan_json(Package::kind(), note).await?;
    let advice = "Build those again that are in Go or have native code; see docs/migrating-from-fission.md";
    report.fault_if_any(Warning, "Packages run what Fission has built", &built, advice);
    Ok(())
}
