//! Unpacked code that no pool has. A cell that ends in good order puts all its code here, for whichever cell gets its
//! disk next. Each entry is a folder, and a record beside it that is there only while the folder is whole.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use meitner_wire::Revision;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::homes::files::{self, Usage};
use crate::layers::{Layer, LayerRecord, Layers};

const FOLDER: &str = "shelf";
const RECORD_EXTENSION: &str = "json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// A digest of the revision.
    pub revision: String,
    pub function_uid: String,
    pub version: String,
    /// Of the pool's folder, and of its family's.
    pub name: String,
    pub family_name: String,
    pub is_zip: bool,
    pub usage: Usage,
    pub layer: Option<LayerRecord>,
}

pub struct Shelved {
    pub record: Record,
    pub folder: PathBuf,
    pub layer: Option<Arc<Layer>>,
}

pub struct Shelf {
    folder: PathBuf,
    entries: Vec<Shelved>,
}

pub fn digest_of(revision: &Revision) -> String {
    hex::encode(Sha256::digest(serde_json::json!(revision).to_string()))
}

impl Shelf {
    pub fn open(code_dir: &Path, layers: &mut Layers) -> Self {
        let folder = code_dir.join(FOLDER);
        let paths: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let mut entries = Vec::new();
        for path in paths.into_iter().filter(|path| path.is_dir()) {
            let text = fs::read(path.with_extension(RECORD_EXTENSION)).unwrap_or_default();
            match serde_json::from_slice::<Record>(&text) {
                Ok(record) => {
                    let layer = record.layer.clone().map(|layer| layers.adopt(layer));
                    entries.push(Shelved { record, folder: path, layer });
                }
                Err(_) => files::remove(path),
            }
        }
        layers.remove_strays();
        Self { folder, entries }
    }

    /// Without their layers.
    pub fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.record.usage.bytes).sum()
    }

    pub fn put(&mut self, record: Record, code: &Path, layer: Option<Arc<Layer>>) -> io::Result<()> {
        let folder = self.folder.join(&record.name);
        fs::create_dir_all(&self.folder)?;
        fs::rename(code, &folder)?;
        let text = serde_json::to_vec(&record)?;
        let file = folder.with_extension(RECORD_EXTENSION);
        self.entries.push(Shelved { record, folder, layer });
        fs::write(file, text)
    }

    /// The caller moves its folder away.
    pub fn take(&mut self, revision_digest: &str) -> Option<Shelved> {
        let index = self.entries.iter().position(|entry| entry.record.revision == revision_digest)?;
        let entry = self.entries.swap_remove(index);
        let _ = fs::remove_file(entry.folder.with_extension(RECORD_EXTENSION));
        Some(entry)
    }

    /// Says whether there was any.
    pub fn discard(&mut self, is_unwanted: impl Fn(&Record) -> bool) -> bool {
        let before = self.entries.len();
        for entry in self.entries.extract_if(.., |entry| is_unwanted(&entry.record)) {
            let _ = fs::remove_file(entry.folder.with_extension(RECORD_EXTENSION));
            files::remove(entry.folder);
        }
        self.entries.len() < before
    }

    /// Leaves the layers on disk, which dropping it would not.
    pub fn leave(self) {
        std::mem::forget(self.entries);
    }
}
