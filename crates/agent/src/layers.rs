//! Layers of dependencies, each unpacked once for all the functions that run on it. They can only read it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use meitner_bundle::{Bundle, BundleError, Root};
use serde::{Deserialize, Serialize};

use crate::homes::{files, random_name};

const FOLDER: &str = "layers";

/// Dropping it removes its files.
pub struct Layer {
    pub path: PathBuf,
    pub record: LayerRecord,
}

/// What the next cell must know of a layer that it finds unpacked.
#[derive(Clone, Serialize, Deserialize)]
pub struct LayerRecord {
    pub digest: String,
    /// Of its folder, which is random as a home's is.
    pub name: String,
    pub bytes: u64,
}

pub struct Layers {
    folder: PathBuf,
    by_digest: HashMap<String, Weak<Layer>>,
}

impl Layers {
    pub fn new(code_dir: &Path) -> Self {
        Self { folder: code_dir.join(FOLDER), by_digest: HashMap::new() }
    }

    pub fn get(&self, digest: &str) -> Option<Arc<Layer>> {
        self.by_digest.get(digest)?.upgrade()
    }

    pub fn bytes(&self) -> u64 {
        self.all().map(|layer| layer.record.bytes).sum()
    }

    fn all(&self) -> impl Iterator<Item = Arc<Layer>> {
        self.by_digest.values().filter_map(Weak::upgrade)
    }

    /// Takes charge of one that is on disk.
    pub fn adopt(&mut self, record: LayerRecord) -> Arc<Layer> {
        if let Some(layer) = self.get(&record.digest) {
            return layer;
        }
        self.by_digest.retain(|_, layer| layer.strong_count() > 0);
        let layer = Arc::new(Layer { path: self.folder.join(&record.name), record });
        self.by_digest.insert(layer.record.digest.clone(), Arc::downgrade(&layer));
        layer
    }

    /// Removes what an earlier cell has left, and this one has not adopted.
    pub fn remove_strays(&self) {
        for path in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if self.all().all(|layer| layer.path != path) {
                files::remove(path);
            }
        }
    }

    /// Gives the work of unpacking one, which takes seconds.
    pub fn unpacker(
        &self,
        digest: String,
    ) -> impl FnOnce(&[u8], u64) -> Result<LayerRecord, BundleError> + Clone + use<> {
        let folder = self.folder.clone();
        move |zip, room_bytes| {
            let bundle = Bundle::open(zip, Root::At(""), room_bytes)?;
            let name = random_name()?;
            let path = folder.join(&name);
            bundle.unpack(&path).inspect_err(|_| files::remove_now(&path))?;
            Ok(LayerRecord { digest, name, bytes: files::measure(&path, u64::from(u32::MAX)).bytes })
        }
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        files::remove(self.path.clone());
    }
}
