//! The files of a cluster's volumes. Each is `volumes/<namespace>/<name>.tar.gz` in a backup.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use meitner_data_folder::VOLUMES_DIR;
use meitner_kubernetes::Cluster;
use meitner_resources::{Object, VolumeClaim, annotations, rules};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::console::Console;
use crate::objects::{metadata, path_of};
use crate::{Error, Result};

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct VolumeId {
    namespace: String,
    name: String,
}

impl std::fmt::Display for VolumeId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name)
    }
}

impl VolumeId {
    /// `None` for an object of another kind.
    pub fn of(object: &Value) -> Option<Self> {
        let id = Self { namespace: metadata(object, "namespace").into(), name: metadata(object, "name").into() };
        (object["kind"] == VolumeClaim::kind().name).then_some(id)
    }

    fn file_in(&self, backup: &Path) -> PathBuf {
        backup.join(VOLUMES_DIR).join(format!("{self}.tar.gz"))
    }

    pub fn is_in(&self, backup: &Path) -> bool {
        rules::is_label(&self.namespace) && rules::is_label(&self.name) && self.file_in(backup).is_file()
    }

    /// It leaves no file unless it succeeds.
    pub async fn save(&self, console: &Console, backup: &Path) -> Result<()> {
        let mut pieces = console.read_volume(self).await?.bytes_stream();
        let path = self.file_in(backup);
        let folder = path.parent().unwrap_or(backup);
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(Error::at(folder))?;
        while let Some(piece) = pieces.try_next().await? {
            draft.write_all(&piece).map_err(Error::at(&path))?;
        }
        draft.persist(&path).map_err(Into::into).and_then(|file| file.sync_all()).map_err(Error::at(&path))?;
        folder.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all()).map_err(Error::at(folder))
    }

    /// Fills it, unless an earlier attempt has, and hands it to its functions.
    pub async fn restore(&self, cluster: &Cluster, console: &Console, backup: &Path) -> Result<()> {
        let claim_path = format!("{}/{}", path_of(VolumeClaim::kind(), &self.namespace), self.name);
        let claim = cluster.read(&claim_path).await.map_err(|error| Error::Cluster("read its claim".into(), error))?;
        if claim["metadata"]["annotations"][annotations::RESTORING].is_null() {
            return Ok(());
        }
        let path = self.file_in(backup);
        console.write_volume(self, tokio::fs::File::open(&path).await.map_err(Error::at(&path))?).await?;
        let unmarked = json!({ "metadata": { "annotations": { annotations::RESTORING: null } } });
        let patched = cluster.patch_at(&claim_path, &unmarked).await;
        patched.map(drop).map_err(|error| Error::Cluster("unmark its claim".into(), error))
    }
}

/// A claim whose class this cluster lacks would wait for ever. It gets the default one.
pub async fn fit_class(cluster: &Cluster, claim: &mut Value) {
    let Some(class) = claim["spec"]["storageClassName"].as_str().filter(|name| !name.is_empty()) else { return };
    let found = cluster.read(&format!("/apis/storage.k8s.io/v1/storageclasses/{class}")).await;
    if found.is_err_and(|error| error.is_not_found()) {
        claim["spec"]["storageClassName"].take();
    }
}
