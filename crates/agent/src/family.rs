//! A *family* is the pools that can share a warm process: those with the same layer, interface and variables.
//!
//! A warm process runs libraries' code, so it is confined too. Landlock only ever narrows what a fork may open, so all the
//! homes of a family are in two folders that are open to it, and to no other family's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fs, io};

use meitner_wire::Warm;

use crate::homes::{files, random_name};
use crate::layers::Layer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FamilyId(pub u64);

/// Dropping it removes its folders.
#[derive(Default)]
pub struct Family {
    pub id: FamilyId,
    pub on_disk: PathBuf,
    pub in_memory: PathBuf,
    pub layer: Option<Arc<Layer>>,
    /// The variables, which name the layer too.
    pub traits: Warm,
    /// Its one pool has its libraries among its own files.
    pub has_own_libraries: bool,
    /// Its warm process is likely to suit any of its pools, even one that has never loaded.
    pub is_uniform: bool,
}

/// What makes pools one family.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kinship {
    pub traits: Warm,
    pub has_own_libraries: bool,
    /// For a pool that shares with no other, what tells it from them.
    pub only: Option<String>,
}

pub struct Families {
    code_dir: PathBuf,
    scratch_dir: PathBuf,
    known: HashMap<Kinship, Weak<Family>>,
    last_id: u64,
}

impl Families {
    pub fn new(code_dir: &Path, scratch_dir: &Path) -> Self {
        Self { code_dir: code_dir.into(), scratch_dir: scratch_dir.into(), known: HashMap::new(), last_id: 0 }
    }

    /// A family that is new gets `former_name` if that is free, so that paths in caches stay true.
    pub fn join(
        &mut self,
        kinship: Kinship,
        layer: Option<Arc<Layer>>,
        former_name: Option<&str>,
    ) -> io::Result<Arc<Family>> {
        if let Some(family) = self.known.get(&kinship).and_then(Weak::upgrade) {
            return Ok(family);
        }
        self.known.retain(|_, family| family.strong_count() > 0);
        let is_free = |name: &&str| [&self.code_dir, &self.scratch_dir].iter().all(|top| !top.join(name).exists());
        let name = former_name.filter(is_free).map_or_else(random_name, |name| Ok(name.into()))?;
        self.last_id += 1;
        let family = Arc::new(Family {
            id: FamilyId(self.last_id),
            on_disk: self.code_dir.join(&name),
            in_memory: self.scratch_dir.join(&name),
            has_own_libraries: kinship.has_own_libraries,
            is_uniform: layer.is_some() || kinship.only.is_some(),
            layer,
            traits: kinship.traits.clone(),
        });
        fs::create_dir(&family.on_disk)?;
        fs::create_dir(&family.in_memory)?;
        self.known.insert(kinship, Arc::downgrade(&family));
        Ok(family)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        for folder in [&self.on_disk, &self.in_memory] {
            if fs::remove_dir(folder).is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
                files::set_aside_and_remove(folder);
            }
        }
    }
}
