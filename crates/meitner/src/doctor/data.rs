//! Whether an installation's data is whole: its parts belong together, none is damaged, and nothing is set aside.

use std::path::Path;

use meitner_archives::Folder;
use meitner_custody::installation::{Findings, Location, NAME, Record, tenants_among};
use meitner_ledger::Survey;
use meitner_resources::Namespace;
use meitner_store::Store;
use meitner_store::sqlite::Sqlite;
use serde_json::Value;

use super::cluster::{Checked, OURS, Site, items, name, namespace, text};
use super::report::Level::{Failure, Warning};
use super::report::Report;
use crate::standalone::data_dir::{LEDGER, STORE};

const RESTORE: &str = "Restore it from a backup; see docs/backup.md";

/// It changes nothing, and a server may be running.
pub async fn check_folder(folder: &Path, report: &mut Report) {
    let (store_file, ledger_file) = (folder.join(STORE), folder.join(LEDGER));
    let has_content = |file: &Path| file.metadata().is_ok_and(|file| file.len() > 0);
    let store = match has_content(&store_file) {
        true => read_store(&store_file).await,
        false => Ok(Default::default()),
    };
    let ledger = match has_content(&ledger_file) {
        true => Survey::of(&ledger_file).map_err(|error| anyhow::anyhow!("{}", error.cause())),
        false => Ok(Survey::default()),
    };
    for (file, error) in [(&store_file, store.as_ref().err()), (&ledger_file, ledger.as_ref().err())] {
        if let Some(error) = error {
            report.fault(Failure, format_args!("{} cannot be read: {error}", file.display()), RESTORE);
        }
    }
    let (Ok((record, namespaces)), Ok(ledger)) = (store, ledger) else { return };

    // What the server keeps in PostgreSQL or S3 is out of sight here.
    let is_here =
        |place: &Option<String>, has_id: bool| place.as_ref().map_or(has_id, |it| it == Location::DATA_FOLDER);
    let mut parts = Vec::new();
    if is_here(&record.ledger, has_content(&ledger_file)) {
        parts.push(Location::DataFolder.ledger(&record, ledger));
    }
    match Location::DataFolder.archives(&record, &Folder::inspect(folder)).await {
        Ok(archives) if is_here(&record.archives, folder.join("archives").exists()) => parts.push(archives),
        Ok(_) => {}
        Err(error) => report.fault(Failure, format_args!("The archives cannot be read: {error}"), RESTORE),
    }
    match (Findings { id: record.id.clone(), tenants: tenants_among(&namespaces), parts }).judge(None) {
        Ok(Some(id)) => report.ok(format_args!("The data folder holds installation {id}, and is undamaged")),
        Ok(None) => {}
        Err(mismatch) => report.fault(Failure, "A server would not start on this data folder", mismatch),
    }
    findings_of_pruning(&record, report);
}

async fn read_store(file: &Path) -> anyhow::Result<(Record, Vec<Namespace>)> {
    let store = Store::new(Sqlite::inspect(file)?);
    Ok((Record::read(&store, "").await?, store.list(None).await?))
}

/// The volume is out of reach, so this goes by what the console has left in the store and in its pods' status.
pub async fn check_cluster(site: &Site, report: &mut Report) -> Checked {
    let Some(console) = site.ours.iter().find(|deployment| name(deployment) == "console") else { return Ok(()) };
    let home = namespace(console);
    if let Some(losses) = losses(console) {
        let finding = format_args!("The console has no volume. Whenever its pod is replaced, it loses {losses}");
        report.fault(Warning, finding, "Set persistence.enabled=true, or use PostgreSQL and S3");
    }

    let pods = site.api.read_all(&format!("/api/v1/namespaces/{home}/pods"), &format!("{OURS},svc=console")).await?;
    let containers = pods.iter().map(|pod| &pod["status"]["containerStatuses"][0]).filter(|it| it["ready"] == false);
    let endings =
        containers.flat_map(|it| ["state", "lastState"].map(|state| text(&it[state]["terminated"]["message"])));
    if let Some(said) = endings.into_iter().find_map(|message| message.lines().last()) {
        report.fault(Failure, "The console does not start", format_args!("Mend the cause that it gives: {said}"));
    }

    let stored = match site.api.read(&format!("/api/v1/namespaces/{home}/configmaps/{NAME}")).await {
        Err(error) if error.is(404) => None,
        stored => serde_json::from_value(stored?).ok(),
    };
    let record = Record::of(stored.as_ref());
    if let Some(fault) = &record.ledger_fault {
        report.fault(Failure, format_args!("The ledger on the console's volume cannot be read: {fault}"), RESTORE);
    }
    findings_of_pruning(&record, report);
    Ok(())
}

/// What a console with this Deployment keeps in a folder that goes with its pod.
fn losses(console: &Value) -> Option<String> {
    let pod = &console["spec"]["template"];
    items(&pod["spec"]["volumes"]).iter().find(|volume| name_is(volume, "data") && volume["emptyDir"].is_object())?;
    let has_bucket = items(&pod["spec"]["containers"][0]["env"]).iter().any(|it| name_is(it, "STORAGE_S3_BUCKET_NAME"));
    let has_database = pod["metadata"]["labels"]["meitner.io/ledger"] == "postgresql";
    let losses = [
        (!has_bucket).then_some("all code that was built or is large"),
        (!has_database).then_some("all API tokens, queued calls, logs and usage"),
    ];
    Some(Vec::from_iter(losses.into_iter().flatten()).join(", and ")).filter(|losses| !losses.is_empty())
}

fn name_is(item: &Value, name: &str) -> bool {
    item["name"] == name
}

fn findings_of_pruning(record: &Record, report: &mut Report) {
    if let Some(mismatch) = &record.mismatch {
        report.fault(Failure, "Pruning has stopped, and the next start would be refused", mismatch);
    }
    report.none_of(
        Warning,
        "Data is set aside, because its objects are missing",
        record.set_aside.iter().flat_map(|text| text.lines()).map(String::from).collect(),
        "Restore the objects, and it comes back by itself. If it is not wanted: meitner tenant discard UID",
    );
}
