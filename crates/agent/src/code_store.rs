//! The code that a cell has on its disk: that of its pools, their layers, and what is on the shelf.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;
use meitner_bundle::{BundleError, is_zip};
use meitner_wire::{
    AgentConfig, CODE_PART, Failure, FailureKind, LAYER_HEADER, LAYER_PART, PACKAGES_PATH, Revision, Warm,
};
use tokio::task::spawn_blocking;

use crate::ConsoleClient;
use crate::code::{self, unpacking_failure};
use crate::event::PoolId;
use crate::family::{Families, Family, Kinship};
use crate::homes::files::{self, Usage};
use crate::homes::{PoolFolders, random_name};
use crate::layers::{Layer, Layers};
use crate::shelf::{self, Record, Shelf, Shelved};
use crate::variables::Variables;

const LAYER_VARIABLE: &str = "MEITNER_LAYER";

pub struct CodeStore {
    config: Arc<AgentConfig>,
    console: ConsoleClient,
    families: Families,
    layers: Layers,
    shelf: Shelf,
    pools: HashMap<PoolId, Placed>,
    /// Those whose code must not go on the shelf.
    disowned: HashSet<PoolId>,
}

/// A pool's code, in its family's folder.
#[derive(Clone)]
pub struct Placed {
    pub family: Arc<Family>,
    pub folders: PoolFolders,
    pub record: Record,
}

fn unavailable(error: impl ToString) -> Failure {
    FailureKind::Unavailable.because(error)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

impl CodeStore {
    pub fn open(config: Arc<AgentConfig>, scratch_dir: &Path, console: ConsoleClient) -> Self {
        let mut layers = Layers::new(&config.code_dir);
        let shelf = Shelf::open(&config.code_dir, &mut layers);
        let families = Families::new(&config.code_dir, scratch_dir);
        Self { config, console, families, layers, shelf, pools: HashMap::new(), disowned: HashSet::new() }
    }

    /// From the shelf, or else from the console. `env` is all the function's variables.
    pub async fn place(&mut self, pool: PoolId, revision: &Revision, env: Variables) -> Result<Placed, Failure> {
        let digest = shelf::digest_of(revision);
        let placed = match self.shelf.take(&digest) {
            Some(shelved) => self.take_back(shelved, revision, env).map_err(unavailable)?,
            None => self.download(digest, revision, env).await?,
        };
        // Only now, because those may have held the layer.
        self.shelf.discard(|other| other.function_uid == revision.uid && other.version == revision.version);
        self.pools.insert(pool, placed.clone());
        Ok(placed)
    }

    pub fn disown(&mut self, pool: PoolId) {
        self.disowned.insert(pool);
    }

    pub fn discard(&mut self, pool: PoolId) {
        self.disowned.remove(&pool);
        if let Some(Placed { folders, .. }) = &self.pools.remove(&pool) {
            files::remove_now(&folders.in_memory);
            files::remove(folders.on_disk.clone());
        }
    }

    pub fn discard_shelved(&mut self, function_uid: &str) {
        self.shelf.discard(|record| record.function_uid == function_uid);
    }

    /// The pool must have no instances. What cannot be shelved is downloaded again.
    pub fn shelve(&mut self, pool: PoolId) {
        if let Some(Placed { family, folders, record }) = self.pools.get(&pool) {
            if !self.disowned.contains(&pool) {
                let _ = self.shelf.put(record.clone(), &folders.on_disk, family.layer.clone());
            }
            files::remove_now(&folders.in_memory);
            files::remove_now(&folders.on_disk);
            self.pools.remove(&pool);
        }
    }

    /// Leaves all code for the next cell.
    pub fn close(mut self) {
        for pool in self.pools.keys().copied().collect::<Vec<_>>() {
            self.shelve(pool);
        }
        self.shelf.leave();
    }

    fn take_back(&mut self, shelved: Shelved, revision: &Revision, env: Variables) -> io::Result<Placed> {
        let Shelved { mut record, folder, layer } = shelved;
        let kinship = kinship(revision, env, layer.as_deref(), &record);
        let family = self.families.join(kinship, layer, Some(&record.family_name))?;
        let folders = PoolFolders::named(&record.name, &family.on_disk, &family.in_memory);
        fs::rename(&folder, &folders.on_disk).inspect_err(|_| files::remove(folder.clone()))?;
        record.family_name = name_of(&family.on_disk);
        Ok(Placed { family, folders, record })
    }

    async fn download(&mut self, digest: String, revision: &Revision, env: Variables) -> Result<Placed, Failure> {
        let (content, layer_digest) = self.get(revision, CODE_PART).await?;
        let layer = match layer_digest {
            Some(digest) => Some(self.layer(digest, revision).await?),
            None => None,
        };
        let mut record = Record {
            revision: digest,
            function_uid: revision.uid.clone(),
            version: revision.version.clone(),
            name: random_name().map_err(unavailable)?,
            family_name: String::new(),
            is_zip: is_zip(&content),
            usage: Usage::default(),
            layer: layer.as_ref().map(|layer| layer.record.clone()),
        };
        let kinship = kinship(revision, env, layer.as_deref(), &record);
        let family = self.families.join(kinship, layer, None).map_err(unavailable)?;
        record.family_name = name_of(&family.on_disk);
        let folders = PoolFolders::named(&record.name, &family.on_disk, &family.in_memory);

        let write = {
            let (config, family, revision) = (self.config.clone(), family.clone(), revision.clone());
            let on_disk = folders.on_disk.clone();
            move |room_bytes| {
                let layer = family.layer.as_ref().map(|layer| layer.path.as_path());
                code::write(&config, &on_disk, &content, layer, &revision, room_bytes)
                    .inspect_err(|_| files::remove_now(&on_disk))
            }
        };
        // A thread would slow the cold start of one small file.
        record.usage = if record.is_zip { self.unpack(write).await? } else { write(0).map_err(unpacking_failure)? };
        Ok(Placed { family, folders, record })
    }

    /// Gives one part of a revision's code, and the digest of its layer if it has one.
    async fn get(&self, revision: &Revision, part: &str) -> Result<(Bytes, Option<String>), Failure> {
        let url = format!("{PACKAGES_PATH}{}?{part}", revision.package);
        let answer = self.console.get_with_headers(&url, &self.config.identity.package_token).await?;
        let layer = answer.headers().get(LAYER_HEADER).and_then(|digest| digest.to_str().ok()).map(String::from);
        Ok((answer.into_body(), layer))
    }

    async fn layer(&mut self, digest: String, revision: &Revision) -> Result<Arc<Layer>, Failure> {
        if let Some(layer) = self.layers.get(&digest) {
            return Ok(layer);
        }
        let (zip, sent) = self.get(revision, LAYER_PART).await?;
        if sent.as_ref() != Some(&digest) {
            return Err(unavailable("its package was built again while the cell fetched it"));
        }
        let unpack = self.layers.unpacker(digest);
        let record = self.unpack(move |room_bytes| unpack(&zip, room_bytes)).await?;
        Ok(self.layers.adopt(record))
    }

    /// Runs `work` on a thread, with the bytes that are free. The shelf is cleared if those are too few.
    async fn unpack<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(u64) -> Result<T, BundleError> + Clone + Send + 'static,
    ) -> Result<T, Failure> {
        loop {
            let of_pools: u64 = self.pools.values().map(|placed| placed.record.usage.bytes).sum();
            let room_bytes = self.config.code_bytes.saturating_sub(of_pools + self.layers.bytes() + self.shelf.bytes());
            let work = work.clone();
            match spawn_blocking(move || work(room_bytes)).await.map_err(unavailable)? {
                Err(BundleError::TooLarge(_)) if self.shelf.discard(|_| true) => {}
                done => return done.map_err(unpacking_failure),
            }
        }
    }
}

fn kinship(revision: &Revision, mut env: Variables, layer: Option<&Layer>, record: &Record) -> Kinship {
    env.remove(LAYER_VARIABLE);
    env.extend(layer.map(|layer| (LAYER_VARIABLE.into(), layer.path.display().to_string())));
    let has_own_libraries = record.is_zip && layer.is_none();
    // What others have had imported would count against its limit.
    let has_own_limit = revision.memory_bytes.is_some();
    Kinship {
        traits: Warm { interface: revision.interface.clone().unwrap_or_else(|| "handler".into()), env, path: None },
        has_own_libraries,
        only: (has_own_libraries || has_own_limit).then(|| record.name.clone()),
    }
}
