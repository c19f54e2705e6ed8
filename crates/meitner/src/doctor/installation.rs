//! The health of an installation.

use meitner_resources::{annotations, labels};
use serde_json::Value;

use super::cluster::{ADMISSION, Checked, OURS, Site, full_name, name, namespace, text};
use super::report::Level::{Failure, Warning};
use super::report::Report;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub async fn check(site: &Site, report: &mut Report) -> Checked {
    let Some(first) = site.ours.first() else {
        report.ok("Meitner is not installed yet");
        return Ok(());
    };
    let (home, version) = (namespace(first), text(&first["metadata"]["labels"]["app.kubernetes.io/version"]));
    if site.ours.iter().any(|deployment| namespace(deployment) != home) {
        report.none_of(
            Failure,
            "Meitner is installed more than once",
            site.ours.iter().map(full_name).collect(),
            "Uninstall all but one",
        );
    }
    if version != VERSION {
        let finding =
            format_args!("The installation is {version}, and the objects were checked by the rules of {VERSION}");
        report.fault(Warning, finding, "Nothing, if you are about to upgrade; else use the installation's own binary");
    }
    let unwell = ["router", "controller", "console"].into_iter().filter_map(|role| {
        let deployment = site.ours.iter().find(|deployment| name(deployment) == role);
        deployment.map_or(Some("is missing".into()), ailment).map(|ailment| format!("{role} {ailment}"))
    });
    let advice = format_args!("Let a rollout finish, or see why with: kubectl describe pods --namespace {home}");
    if report.none_of(Failure, "Roles are not ready", unwell.collect(), advice) {
        report.ok(format_args!("Meitner {version} is ready in {home}"));
    }
    tenants(site, report);
    webhook(site, report).await?;

    let storage = site.api.read_all("/api/v1/services", "application=fission-storage").await?;
    if storage.len() > 1 {
        let finding =
            "Fission's CLI cannot upload, because several Services have the label application=fission-storage";
        report.none_of(
            Warning,
            finding,
            storage.iter().map(full_name).collect(),
            format_args!("Delete all but {home}/storagesvc"),
        );
    }
    Ok(())
}

fn ailment(deployment: &Value) -> Option<String> {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let (wanted, status) = (count(&deployment["spec"]["replicas"]), &deployment["status"]);
    let ready = count(&status["availableReplicas"]).min(count(&status["updatedReplicas"]));
    (ready < wanted.max(1)).then(|| format!("has {ready} of {wanted} replicas ready and up to date"))
}

fn tenants(site: &Site, report: &mut Report) {
    let (mut failed, mut waiting) = (Vec::new(), Vec::new());
    for tenant in &site.tenants {
        let notes = &tenant["metadata"]["annotations"];
        match text(&notes[annotations::PHASE]) {
            "active" => {}
            "failed" => failed.push(format!("{}: {}", name(tenant), text(&notes[annotations::LAST_ERROR]))),
            _ => waiting.push(name(tenant).into()),
        }
    }
    let are_well =
        report.none_of(Failure, "Tenants have failed", failed, "Remove the cause; each is retried by itself");
    let advice = format_args!("Give each the label {}=true; if it has that, see the controller's log", labels::MANAGED);
    if report.none_of(Warning, "Namespaces are not served yet", waiting, advice) && are_well {
        report.ok(format_args!("All {} tenants are active", site.tenants.len()));
    }
}

async fn webhook(site: &Site, report: &mut Report) -> Checked {
    let configurations = site.api.read_all(&format!("{ADMISSION}/validatingwebhookconfigurations"), OURS).await?;
    match configurations.first().map(|it| text(&it["webhooks"][0]["clientConfig"]["caBundle"])) {
        None => report.fault(Warning, "No webhook refuses wrong objects", "Set webhook.enabled=true"),
        Some("") => {
            report.fault(Failure, "The webhook has no certificate", "See the log of the controller, which gives it one")
        }
        Some(_) => report.ok("The webhook has its certificate"),
    }
    Ok(())
}
