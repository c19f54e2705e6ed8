//! The health of an installation.

use meitner_resources::{annotations, labels};

use super::snapshot::{ADMISSION, OURS, ReadError, Snapshot};
use super::views::{Claim, Deployment, Metadata, Named, WebhookConfiguration};
use crate::report::Level::{Failure, Warning};
use crate::report::Report;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub async fn check(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let Some(first) = cluster.roles.first() else {
        report.ok("Meitner is not installed yet");
        return Ok(());
    };
    let namespace = &first.metadata.namespace;
    let version = first.metadata.label("app.kubernetes.io/version").unwrap_or_default();
    if cluster.roles.iter().any(|role| role.metadata.namespace != *namespace) {
        let all: Vec<_> = cluster.roles.iter().map(|role| role.metadata.full_name()).collect();
        report.fault_if_any(Failure, "Meitner is installed more than once", &all, "Uninstall all but one");
    }
    if version != VERSION {
        let finding =
            format_args!("The installation is {version}, and the objects were checked by the rules of {VERSION}");
        report.fault(Warning, finding, "Nothing, if you are about to upgrade; else use the installation's own binary");
    }

    let unready: Vec<_> = ["router", "controller", "console"]
        .into_iter()
        .filter_map(|role| Some(format!("{role} {}", why_unready(cluster.role(role))?)))
        .collect();
    let advice = format_args!("Let a rollout finish, or see why with: kubectl describe pods --namespace {namespace}");
    report.fault_if_any(Failure, "Roles are not ready", &unready, advice);
    if unready.is_empty() {
        report.ok(format_args!("Meitner {version} is ready in {namespace}"));
    }

    claims(cluster, namespace, report).await?;
    tenants(cluster, report);
    webhook(cluster, report).await?;
    storage_services(cluster, namespace, report).await
}

fn why_unready(role: Option<&Deployment>) -> Option<String> {
    let Some(role) = role else { return Some("is missing".into()) };
    let wanted = role.spec.replicas.unwrap_or(0);
    let ready = role.status.available_replicas.min(role.status.updated_replicas);
    (ready < wanted.max(1)).then(|| format!("has {ready} of {wanted} replicas ready and up to date"))
}

async fn claims(cluster: &Snapshot, namespace: &str, report: &mut Report) -> Result<(), ReadError> {
    let mut missing = Vec::new();
    let volumes = cluster.roles.iter().flat_map(|role| &role.spec.template.spec.volumes);
    for Claim { claim_name } in volumes.filter_map(|volume| volume.persistent_volume_claim.as_ref()) {
        let path = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/{claim_name}");
        if cluster.api.find::<Named>(&path).await?.is_none() {
            missing.push(format!("{namespace}/{claim_name}"));
        }
    }
    let advice = "Correct persistence.existingClaim, or make the claim again for the volume that has the archives";
    report.fault_if_any(Failure, "The console's claim does not exist", &missing, advice);
    Ok(())
}

fn tenants(cluster: &Snapshot, report: &mut Report) {
    let mut failed = Vec::new();
    let mut waiting = Vec::new();
    for tenant in &cluster.tenants {
        match tenant.annotation(annotations::PHASE) {
            Some("active") => {}
            Some("failed") => {
                let error = tenant.annotation(annotations::LAST_ERROR).unwrap_or_default();
                failed.push(format!("{}: {error}", tenant.name));
            }
            _ => waiting.push(tenant.name.clone()),
        }
    }
    report.fault_if_any(Failure, "Tenants have failed", &failed, "Remove the cause; each is retried by itself");
    let advice = format_args!("Give each the label {}=true; if it has that, see the controller's log", labels::MANAGED);
    report.fault_if_any(Warning, "Namespaces are not served yet", &waiting, advice);
    if failed.is_empty() && waiting.is_empty() {
        report.ok(format_args!("All {} tenants are active", cluster.tenants.len()));
    }
}

async fn webhook(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let path = format!("{ADMISSION}/validatingwebhookconfigurations");
    let configurations: Vec<WebhookConfiguration> = cluster.api.list(&path, OURS).await?;
    let Some(configuration) = configurations.first() else {
        report.fault(Warning, "No webhook refuses wrong objects", "Set webhook.enabled=true");
        return Ok(());
    };
    match configuration.webhooks.first().filter(|webhook| !webhook.client_config.ca_bundle.is_empty()) {
        Some(webhook) => super::probes::webhook(cluster, &webhook.namespace_selector, report).await?,
        None => {
            report.fault(Failure, "The webhook has no certificate", "See the log of the controller, which gives it one")
        }
    }
    Ok(())
}

async fn storage_services(cluster: &Snapshot, namespace: &str, report: &mut Report) -> Result<(), ReadError> {
    let services = cluster.api.list_metadata("/api/v1/services", "application=fission-storage").await?;
    if services.len() > 1 {
        let finding =
            "Fission's CLI cannot upload, because several Services have the label application=fission-storage";
        let names: Vec<_> = services.iter().map(Metadata::full_name).collect();
        report.fault_if_any(Warning, finding, &names, format_args!("Delete all but {namespace}/storagesvc"));
    }
    Ok(())
}
