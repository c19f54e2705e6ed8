//! What of Fission is still there.

use super::cluster::{ADMISSION, Checked, Site, full_name, name};
use super::report::Level::{self, Failure, Warning};
use super::report::Report;

const WEBHOOKS: [(&str, &str); 2] = [
    ("mutatingwebhookconfigurations", "fission-mutating-webhooks"),
    ("validatingwebhookconfigurations", "fission-validating-webhooks"),
];

pub async fn check(site: &Site, report: &mut Report) -> Checked {
    let advice = "Uninstall it, keeping its CRDs and its volume; beside Meitner, every trigger would fire twice";
    let running = site.fissions.iter().map(full_name).collect();
    if !report.none_of(Level::failure_if(site.is_installed()), "Fission is running", running, advice) {
        return volume(site, report).await;
    }
    report.ok("Fission is not running");

    let mut webhooks = Vec::new();
    for (plural, own) in WEBHOOKS {
        let all = site.api.read_all(&format!("{ADMISSION}/{plural}"), "").await?;
        webhooks.extend(all.iter().any(|it| name(it) == own).then(|| format!("{plural}/{own}")));
    }
    report.none_of(
        Failure,
        "Fission's webhooks are left, and refuse every write",
        webhooks,
        "Delete them with kubectl",
    );

    let mut workloads = site.api.read_all("/apis/apps/v1/deployments", "executorType").await?;
    workloads.retain(|it| it["metadata"]["annotations"]["executorInstanceId"].is_string());
    workloads.extend(site.api.read_all("/apis/apps/v1/deployments", "owner=buildermgr").await?);
    let advice = "Delete them, and the Services and HPAs of the same names; Meitner does not use them";
    report.none_of(
        Warning,
        "Deployments that Fission made are left",
        workloads.iter().map(full_name).collect(),
        advice,
    );
    Ok(())
}

async fn volume(site: &Site, report: &mut Report) -> Checked {
    let mut claims = site.api.read_all("/api/v1/persistentvolumeclaims", "app=fission-storage").await?;
    claims.retain(|claim| claim["metadata"]["annotations"]["helm.sh/resource-policy"] != "keep");
    let advice = "Annotate it with helm.sh/resource-policy=keep, and later name it in persistence.existingClaim";
    report.none_of(
        Warning,
        "Uninstalling Fission would delete its archives with their claim",
        claims.iter().map(full_name).collect(),
        advice,
    );
    Ok(())
}
