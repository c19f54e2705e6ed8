//! Takes a cluster's backup.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use meitner_archives::Folder;
use meitner_data_folder::{BackupError, Draft, LEDGER_FILE};
use meitner_kubernetes::Cluster;
use meitner_ledger::Ledger;
use meitner_resources::review::is_optional;
use serde_json::Value;

use crate::console::Console;
use crate::objects::{self, metadata};
use crate::volumes::VolumeId;
use crate::{Counts, Error, FORMAT, MANIFEST_FILE, Manifest, OBJECTS_FILE, Result};

pub async fn save(cluster: &Cluster, target: &Path) -> Result<Counts> {
    let draft = Draft::of(target)?;
    let folder = draft.path();
    let console = Console::of(cluster).await?;

    // An archive is stored before the object that names it, and pruned after. The first pass takes the time, so that the
    // second ends before an archive that the objects name can be pruned.
    let mut files = BTreeSet::new();
    save_new_files(&console, folder, &mut files).await?;
    let taken_at = jiff::Timestamp::now();
    let (tenants, objects, claims) = save_objects(cluster, &folder.join(OBJECTS_FILE)).await?;
    save_new_files(&console, folder, &mut files).await?;

    let ledger = Ledger::sqlite(&folder.join(LEDGER_FILE))?;
    console.copy_ledger_to(&ledger).await?;
    ledger.close().await?;

    // What one tenant has put in a volume must not cost the others their backup.
    let (mut volumes, mut left_out) = (Vec::new(), Vec::new());
    for volume in claims {
        match volume.save(&console, folder).await {
            Ok(()) => volumes.push(volume),
            Err(error @ Error::File(..)) => return Err(error),
            Err(error) => left_out.push(format!("{volume}: {error}")),
        }
    }

    let counts = Counts { tenants, objects, files: files.len(), volumes: volumes.len() };
    let id = uuid::Uuid::new_v4().to_string();
    let release = env!("CARGO_PKG_VERSION").into();
    let manifest = Manifest {
        format: FORMAT,
        id,
        taken_at,
        release,
        objects: tenants + objects,
        files: files.into_iter().collect(),
        volumes,
    };
    let path = folder.join(MANIFEST_FILE);
    let write = || {
        let file = File::create(&path)?;
        (&file).write_all(&serde_json::to_vec_pretty(&manifest)?)?;
        file.sync_all()
    };
    write().map_err(Error::at(&path))?;
    draft.finish()?;
    if left_out.is_empty() { Ok(counts) } else { Err(BackupError::VolumesLeftOut(left_out).into()) }
}

async fn save_new_files(console: &Console, folder: &Path, saved: &mut BTreeSet<String>) -> Result<()> {
    let storage = Folder::inspect(folder);
    for file in console.files().await? {
        if !saved.contains(&file.to_string())
            && let Some(content) = console.read(&file).await?
        {
            file.write(&storage, content).await.map_err(Error::at(folder))?;
            saved.insert(file.to_string());
        }
    }
    Ok(())
}

/// All kinds are read as they were at one moment. Gives the numbers of tenants and of their objects, and the volumes.
async fn save_objects(cluster: &Cluster, path: &Path) -> Result<(usize, usize, Vec<VolumeId>)> {
    let mut out =
        ObjectFile { writer: BufWriter::new(File::create(path).map_err(Error::at(path))?), count: 0, error: None };
    let mut tenants = HashSet::new();
    let version = cluster.read_pages("/api/v1/namespaces?", None, |page| {
        for namespace in page.into_iter().filter_map(objects::of_namespace) {
            tenants.insert(metadata(&namespace, "name").to_owned());
            out.add(&namespace);
        }
    });
    let version = version.await.map_err(|error| Error::Cluster("list the namespaces".into(), error))?;
    let mut volumes = Vec::new();
    for kind in objects::kinds() {
        let all = format!("{}?", objects::path_of(kind, ""));
        let listing = cluster.read_pages(&all, Some(&version), |page| {
            let of_tenants = page.into_iter().filter(|object| tenants.contains(metadata(object, "namespace")));
            for object in of_tenants.filter_map(|object| objects::of_tenant(kind, object)) {
                volumes.extend(VolumeId::of(&object));
                out.add(&object);
            }
        });
        match listing.await {
            Err(error) if !(error.is_not_found() && is_optional(kind)) => {
                return Err(Error::Cluster(format!("list the {}", kind.plural), error));
            }
            _ => {}
        }
    }
    let count = out.finish().map_err(Error::at(path))?;
    Ok((tenants.len(), count - tenants.len(), volumes))
}

/// It has one object on each line.
struct ObjectFile {
    writer: BufWriter<File>,
    count: usize,
    error: Option<io::Error>,
}

impl ObjectFile {
    fn add(&mut self, object: &Value) {
        self.count += 1;
        if let Err(error) = writeln!(self.writer, "{object}") {
            self.error.get_or_insert(error);
        }
    }

    /// Gives the number of objects.
    fn finish(self) -> io::Result<usize> {
        self.error.map_or(Ok(()), Err)?;
        self.writer.into_inner()?.sync_all()?;
        Ok(self.count)
    }
}
