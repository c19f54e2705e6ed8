//! Puts a backup into a cluster where the chart has just been installed. Each step can be made again, so a restore that
//! breaks off is finished by running it again.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use meitner_api::operator::RestoreState;
use meitner_archives::{Folder, StoredFile};
use meitner_data_folder::LEDGER_FILE;
use meitner_kubernetes::{Cluster, ClusterError, Reason};
use meitner_ledger::Ledger;
use meitner_resources::{PROGRESS_FIELDS, annotations, labels};
use serde_json::{Value, json};

use crate::console::Console;
use crate::objects::{self, metadata};
use crate::volumes::{self, VolumeId};
use crate::{Counts, Error, FORMAT, MANIFEST_FILE, Manifest, OBJECTS_FILE, Result};

const NAMESPACES: &str = "/api/v1/namespaces";
const WRITES_AT_ONCE: usize = 16;

pub async fn restore(cluster: &Cluster, folder: &Path) -> Result<Counts> {
    let manifest = read_manifest(folder)?;
    // Reading them all first finds damage before anything has been changed.
    let mut namespaces = Vec::new();
    let mut objects = 0;
    for object in read_objects(folder)? {
        match object? {
            namespace if namespace["kind"] == "Namespace" => namespaces.push(namespace),
            _ => objects += 1,
        }
    }
    if namespaces.len() + objects != manifest.objects {
        return Err(Error::Damaged(format!("{OBJECTS_FILE} lacks some objects")));
    }
    if let Some(volume) = manifest.volumes.iter().find(|volume| !volume.is_in(folder)) {
        return Err(Error::Damaged(format!("the volume {volume} is missing")));
    }

    // The data comes before the tenants, so that each finds its own as soon as it is one.
    let console = Console::of(cluster).await?;
    match console.restore_state(&manifest.id).await? {
        RestoreState::InUse => return Err(Error::InUse),
        RestoreState::LedgerLoaded => {}
        RestoreState::Possible => {
            restore_files(&console, folder, &manifest.files).await?;
            restore_ledger(&console, folder, &manifest.id).await?;
        }
    }

    let each_namespace = || stream::iter(&namespaces).map(Ok);
    each_namespace().try_for_each_concurrent(WRITES_AT_ONCE, |namespace| prepare_namespace(cluster, namespace)).await?;
    let mut refused = create_objects(cluster, folder, &manifest.volumes).await?;
    each_namespace().try_for_each_concurrent(WRITES_AT_ONCE, |namespace| patch_namespace(cluster, namespace)).await?;
    // Only a tenant can have the cell that fills a volume.
    for volume in &manifest.volumes {
        if let Err(error) = volume.restore(cluster, &console, folder).await {
            refused.push(format!("the files of the volume {volume}: {error}"));
        }
    }
    if !refused.is_empty() {
        return Err(Error::ObjectsRefused(refused));
    }
    Ok(Counts { tenants: namespaces.len(), objects, files: manifest.files.len(), volumes: manifest.volumes.len() })
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST_FILE);
    let content = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Error::NotABackup(folder.into())),
        content => content.map_err(Error::at(&path))?,
    };
    let damaged = |error| Error::Damaged(format!("{MANIFEST_FILE}: {error}"));
    let manifest: Value = serde_json::from_slice(&content).map_err(damaged)?;
    match manifest["format"].as_u64() {
        Some(format) if format > FORMAT => Err(Error::TooNew(format)),
        _ => serde_json::from_value(manifest).map_err(damaged),
    }
}

fn read_objects(folder: &Path) -> Result<impl Iterator<Item = Result<Value>>> {
    let path = folder.join(OBJECTS_FILE);
    let lines = BufReader::new(File::open(&path).map_err(Error::at(&path))?).lines();
    Ok(lines.zip(1..).map(move |(line, number)| {
        let object = serde_json::from_str::<serde_json::Map<_, _>>(&line.map_err(Error::at(&path))?);
        object.map(Value::from).map_err(|error| Error::Damaged(format!("{OBJECTS_FILE}, line {number}: {error}")))
    }))
}

async fn restore_files(console: &Console, folder: &Path, names: &[String]) -> Result<()> {
    let storage = Folder::inspect(folder);
    for name in names {
        let missing = || Error::Damaged(format!("the archive {name:?} is missing"));
        let file = StoredFile::parse(name).ok_or_else(missing)?;
        let content = file.read(&storage).await.map_err(Error::at(folder))?;
        console.write(&file, content.ok_or_else(missing)?).await?;
    }
    Ok(())
}

async fn restore_ledger(console: &Console, folder: &Path, id: &str) -> Result<()> {
    // Opening it migrates an earlier release's, and the backup must stay as it is.
    let scratch = tempfile::tempdir().map_err(Error::at(&std::env::temp_dir()))?;
    let original = folder.join(LEDGER_FILE);
    let copy = scratch.path().join(LEDGER_FILE);
    let copied = File::open(&original).and_then(|mut original| io::copy(&mut original, &mut File::create(&copy)?));
    if copied.map_err(Error::at(&original))? == 0 {
        return Err(Error::Damaged(format!("{LEDGER_FILE} is empty")));
    }
    console.load_ledger(id, Ledger::sqlite(&copy)?.into()).await
}

/// It is no tenant yet, so that nothing runs before all its objects are there. A suspension would keep those out.
async fn prepare_namespace(cluster: &Cluster, namespace: &Value) -> Result<()> {
    let mut early = namespace.clone();
    for (map, name) in [("labels", labels::MANAGED), ("annotations", annotations::SUSPENDED_AT)] {
        early["metadata"].get_mut(map).and_then(Value::as_object_mut).map(|map| map.remove(name));
    }
    match cluster.create_at(NAMESPACES, &early).await {
        Ok(_) => Ok(()),
        Err(error) if exists(&error) => patch_namespace(cluster, &early).await,
        Err(error) => Err(Error::Cluster(format!("create the namespace {}", metadata(namespace, "name")), error)),
    }
}

async fn patch_namespace(cluster: &Cluster, namespace: &Value) -> Result<()> {
    let name = metadata(namespace, "name");
    let patched = cluster.patch_at(&format!("{NAMESPACES}/{name}"), namespace).await;
    patched.map(drop).map_err(|error| Error::Cluster(format!("label the namespace {name}"), error))
}

/// Those that exist are left as they are. Gives those that the cluster has refused, each with the reason.
async fn create_objects(cluster: &Cluster, folder: &Path, saved_volumes: &[VolumeId]) -> Result<Vec<String>> {
    let create = async |mut object: Value| {
        match VolumeId::of(&object) {
            Some(volume) if saved_volumes.contains(&volume) => volumes::fit_class(cluster, &mut object).await,
            // An empty one would pass for the real one.
            Some(volume) => return Ok(Some(format!("the volume {volume}: the backup lacks its files"))),
            None => {}
        }
        let Some(kind) = objects::kinds().find(|kind| object["kind"] == kind.name) else { return Ok(None) };
        let namespace = metadata(&object, "namespace");
        let name = metadata(&object, "name");
        let title = format!("{} {namespace}/{name}", kind.name);
        let path = objects::path_of(kind, namespace);
        let refusal = match cluster.create_at(&path, &object).await {
            Err(error @ ClusterError::Unreachable(_)) => {
                return Err(Error::Cluster(format!("create the {title}"), error));
            }
            Err(error) if !exists(&error) => error,
            Err(_) => return Ok(None),
            Ok(_) => {
                let restored = restore_progress(cluster, &format!("{path}/{name}"), &object["status"]).await;
                return restored.map(|()| None).map_err(|error| Error::Cluster(format!("create the {title}"), error));
            }
        };
        // A quota or a suspension refuses an object before the cluster finds that it has it.
        let is_there = cluster.read(&format!("{path}/{name}")).await.is_ok();
        Ok((!is_there).then(|| format!("{title}: {}", refusal.to_string().replace(char::is_control, " "))))
    };
    let outcomes = stream::iter(read_objects(folder)?).map_ok(create).try_buffered(WRITES_AT_ONCE);
    outcomes.try_filter_map(async |refusal| Ok(refusal)).try_collect().await
}

/// The API server ignores the status of a new object. Without it a Package would be built, and a canary run, again.
async fn restore_progress(cluster: &Cluster, path: &str, status: &Value) -> Result<(), ClusterError> {
    let mut progress = status.as_object().cloned().unwrap_or_default();
    progress.retain(|field, _| PROGRESS_FIELDS.contains(&field.as_str()));
    if progress.is_empty() {
        return Ok(());
    }
    match cluster.patch_at(&format!("{path}/status"), &json!({ "status": progress })).await {
        // This CRD has no such subresource, so the status has come with the object.
        Err(error) if error.reason() == Some(Reason::NotFound) => Ok(()),
        patched => patched.map(drop),
    }
}

fn exists(error: &ClusterError) -> bool {
    error.reason() == Some(Reason::AlreadyExists)
}
