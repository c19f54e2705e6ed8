//! Whether the console's data is whole. Its volume is out of reach, so this goes by what the console has left in the
//! store and in its pods' status.

use meitner_custody::installation::{NAME, Record};

use super::snapshot::{OURS, ReadError, Snapshot};
use super::views::{Deployment, Pod};
use crate::data::{RESTORE, report_pruning};
use crate::report::Level::{Failure, Warning};
use crate::report::Report;

pub async fn check(cluster: &Snapshot, report: &mut Report) -> Result<(), ReadError> {
    let Some(console) = cluster.role("console") else { return Ok(()) };
    let in_namespace = format!("/api/v1/namespaces/{}", console.metadata.namespace);
    let losses = lost_with_its_pod(console);
    if !losses.is_empty() {
        let losses = losses.join(", and ");
        let finding = format_args!("The console has no volume. Whenever its pod is replaced, it loses {losses}");
        report.fault(Warning, finding, "Set persistence.enabled=true, or use PostgreSQL and S3");
    }

    let pods: Vec<Pod> = cluster.api.list(&format!("{in_namespace}/pods"), &format!("{OURS},svc=console")).await?;
    if let Some(cause) = pods.iter().find_map(why_it_ended) {
        report.fault(Failure, "The console does not start", format_args!("Mend the cause that it gives: {cause}"));
    }

    let stored = cluster.api.find(&format!("{in_namespace}/configmaps/{NAME}")).await?;
    let record = Record::of(stored.as_ref());
    if let Some(fault) = &record.ledger_fault {
        report.fault(Failure, format_args!("The ledger on the console's volume cannot be read: {fault}"), RESTORE);
    }
    report_pruning(&record, report);
    Ok(())
}

/// What a console with this Deployment keeps in a folder that goes with its pod.
fn lost_with_its_pod(console: &Deployment) -> Vec<&'static str> {
    let pod = &console.spec.template;
    let mut losses = Vec::new();
    if !pod.spec.volumes.iter().any(|volume| volume.name == "data" && volume.empty_dir.is_some()) {
        return losses;
    }
    if !console.variables().iter().any(|variable| variable.name == "STORAGE_S3_BUCKET_NAME") {
        losses.push("all code that was built or is large");
    }
    if pod.metadata.label("meitner.io/ledger") != Some("postgresql") {
        losses.push("all API tokens, queued calls, logs and usage");
    }
    losses
}

/// The last line that a console wrote before it ended, unless it is ready again.
fn why_it_ended(pod: &Pod) -> Option<&str> {
    let container = pod.status.container_statuses.first().filter(|container| !container.ready)?;
    [&container.state, &container.last_state].into_iter().find_map(|state| state.terminated.message.lines().last())
}
