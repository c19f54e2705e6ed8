//! Whether a data folder is whole: its parts belong together, none is damaged, and nothing is set aside.

use std::path::Path;

use meitner_archives::Folder;
use meitner_custody::installation::{Findings, Location, Record, tenants_among};
use meitner_data_folder::{LEDGER_FILE, STORE_FILE};
use meitner_ledger::Survey;
use meitner_resources::Namespace;
use meitner_resources::review::Rules;
use meitner_store::Store;
use meitner_store::sqlite::Sqlite;

use crate::health;
use crate::report::Level::{Failure, Warning};
use crate::report::Report;

pub const RESTORE: &str = "Restore it from a backup; see docs/backup.md";

/// What the check needs of the store.
#[derive(Default)]
struct Stored {
    record: Record,
    namespaces: Vec<Namespace>,
    faults: Vec<String>,
}

/// It changes nothing, and a server may be running.
pub async fn check_folder(folder: &Path, report: &mut Report) {
    let store_file = folder.join(STORE_FILE);
    let stored = read_store(&store_file).await;
    if let Err(error) = &stored {
        report.fault(Failure, format_args!("{} cannot be read: {error}", store_file.display()), RESTORE);
    }
    let ledger_file = folder.join(LEDGER_FILE);
    let ledger = if has_content(&ledger_file) { Survey::of(&ledger_file) } else { Ok(Survey::default()) };
    if let Err(error) = &ledger {
        report.fault(Failure, format_args!("{} cannot be read: {}", ledger_file.display(), error.cause()), RESTORE);
    }
    let Ok(Stored { record, namespaces, faults }) = stored else { return };
    let Ok(ledger) = ledger else { return };

    let mut parts = Vec::new();
    if is_kept_here(record.ledger.as_deref(), has_content(&ledger_file)) {
        parts.push(Location::DataFolder.ledger(&record, ledger));
    }
    match Location::DataFolder.archives(&record, &Folder::inspect(folder)).await {
        Ok(archives) if is_kept_here(record.archives.as_deref(), folder.join("archives").exists()) => {
            parts.push(archives);
        }
        Ok(_) => {}
        Err(error) => report.fault(Failure, format_args!("The archives cannot be read: {error}"), RESTORE),
    }
    let findings = Findings { id: record.id.clone(), tenants: tenants_among(&namespaces), parts };
    match findings.judge(None) {
        Ok(Some(id)) => report.ok(format_args!("The data folder holds installation {id}, and is undamaged")),
        Ok(None) => {}
        Err(mismatch) => report.fault(Failure, "A server would not start on this data folder", mismatch),
    }
    report_pruning(&record, report);
    health::report_faults(&faults, report);
}

/// What the server keeps in PostgreSQL or S3 is out of sight here. Where nothing is recorded, what exists decides.
fn is_kept_here(recorded_location: Option<&str>, exists: bool) -> bool {
    recorded_location.map_or(exists, |location| location == Location::DATA_FOLDER)
}

fn has_content(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.len() > 0)
}

async fn read_store(file: &Path) -> anyhow::Result<Stored> {
    if !has_content(file) {
        return Ok(Stored::default());
    }
    let store = Store::new(Sqlite::inspect(file)?);
    let mut faults = Vec::new();
    for Rules { kind, .. } in Rules::all() {
        let note = |id, json| {
            faults.extend(health::fault_of(&id, &json));
            Ok(())
        };
        store.scan_json(kind, note).await?;
    }
    Ok(Stored { record: Record::read(&store, "").await?, namespaces: store.list(None).await?, faults })
}

/// What the last pruning has left in the installation's record.
pub fn report_pruning(record: &Record, report: &mut Report) {
    if let Some(mismatch) = &record.mismatch {
        report.fault(Failure, "Pruning has stopped, and the next start would be refused", mismatch);
    }
    let set_aside: Vec<_> = record.set_aside.iter().flat_map(|text| text.lines()).map(String::from).collect();
    let advice = "Restore the objects, and it comes back by itself. If it is not wanted: meitner tenant discard UID";
    report.fault_if_any(Warning, "Data is set aside, because its objects are missing", &set_aside, advice);
}
