//! Keeps the functions of a cell from each other's files.
//!
//! A *home* is three folders with a random name, and the Landlock rules that open them and no other home:
//!
//! ```text
//! <code dir>/<family>/<name>/{code,cache}/                       the function's code, on disk
//! <scratch dir>/<family>/<name>.pool/mounts/{secrets,configs}/   read only, and never on disk
//! <scratch dir>/<family>/<name>/{tmp,shm}/
//!                              /mounts -> the second folder's
//! ```
//!
//! The rules also let it read its [family's](crate::family) layer. Rules hold for a folder wherever that is moved.
//!
//! A process is confined before it starts, because Landlock binds only the thread that asks for it. A spare has no function
//! yet, so it gets an empty home, and a pool's files are [moved in](Home::move_in) later. The pool's further instances join that
//! home, and it goes with the last of them.
//!
//! A pod may not mount anything, so `/tmp` and its like are [links](meitner_wire::home) through a descriptor of the third folder.

pub mod files;
mod filters;
mod rules;

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use filters::Filters;
use meitner_wire::{AgentConfig, Separation, home};
use parking_lot::Mutex;
use rules::Rules;
pub use rules::{has_landlock, restrict_self};

use crate::family::Family;
use crate::volume::Volume;

/// In a pool's folder in memory: what holds `secrets` and `configs`.
pub const MOUNTS: &str = "mounts";
/// In a pool's folder on disk.
pub const CODE: &str = "code";
/// Beside that: for what the runtime has compiled.
pub const CACHE: &str = "cache";
/// In `mounts`: a link to the code, for a function that has it at Fission's paths.
pub const CODE_LINK: &str = "mounts/code";
const FISSION_NAMES: [&str; 2] = ["deployarchive", "user"];

/// Makes the homes of one cell.
pub struct Homes {
    code_dir: PathBuf,
    separation: Separation,
    /// `None` without Landlock.
    rules: Option<Rules>,
    pub filters: Filters,
}

/// Dropping it removes what was written to its scratch folders.
pub struct Home {
    place: Mutex<Place>,
    descriptor: File,
    ruleset: Option<OwnedFd>,
}

/// What changes when a pool moves in.
struct Place {
    scratch: PathBuf,
    /// The empty folders for code and mounts, until then.
    placeholders: Option<PoolFolders>,
    /// Its folders must outlast the home's.
    _family: Option<Arc<Family>>,
}

/// Where a pool's files are, whether or not it has a home.
#[derive(Clone, Default)]
pub struct PoolFolders {
    pub on_disk: PathBuf,
    pub in_memory: PathBuf,
}

impl PoolFolders {
    /// They are not made.
    pub fn named(name: &str, code_dir: &Path, scratch_dir: &Path) -> Self {
        Self { on_disk: code_dir.join(name), in_memory: scratch_dir.join(name).with_extension("pool") }
    }
}

/// Landlock lets any process change the mode and times of a file that it can name, so folders' names are not ones to guess.
pub fn random_name() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

fn has_random_name(path: &Path) -> bool {
    let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
    name.len() == 32 && name.iter().all(u8::is_ascii_hexdigit)
}

impl Homes {
    pub fn new(config: &AgentConfig, separation: Separation, volume: Option<&Volume>) -> io::Result<Self> {
        for folder in [&config.code_dir, &separation.scratch_dir] {
            fs::create_dir_all(folder)?;
        }
        for (link, target) in home::links(&config.mounts_dir) {
            // A read-only root must have the link already.
            if symlink(&target, &link).is_err() && fs::read_link(&link).ok().as_ref() != Some(&target) {
                return Err(io::Error::other(format!("{} must be a link to {}", link.display(), target.display())));
            }
        }
        // A container that has been restarted finds what its last run left.
        for folder in [&config.code_dir, &separation.scratch_dir] {
            let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
            for leftover in paths.filter(|path| has_random_name(path)) {
                files::remove_now(&leftover);
            }
        }
        for name in FISSION_NAMES {
            let _ = symlink(home::path(CODE_LINK), config.code_dir.join(name));
        }
        let mut hidden = [&separation.hidden[..], &[config.code_dir.clone(), separation.scratch_dir.clone()]].concat();
        hidden.extend(volume.map(|volume| volume.folder.root.clone()));
        let rules = has_landlock().then(|| Rules::around(&separation.visible, &hidden).with_volume(volume));
        Ok(Self { code_dir: config.code_dir.clone(), separation, rules, filters: Filters::new(volume.is_some())? })
    }

    /// Holds all that functions write to memory.
    pub fn scratch_dir(&self) -> &Path {
        &self.separation.scratch_dir
    }

    /// Holds all that they write to disk.
    pub fn code_dir(&self) -> &Path {
        &self.code_dir
    }

    /// A spare's has no family yet, and so can serve only a pool with no layer.
    pub fn create(&self, family: Option<&Arc<Family>>) -> io::Result<Home> {
        self.create_with(family, None, &[])
    }

    /// For a family's warm process. One that `forks` must have all that its forks need.
    pub fn create_warm(&self, family: &Arc<Family>, forks: bool) -> io::Result<Home> {
        let libraries = family.has_own_libraries.then_some(family.on_disk.as_path());
        let homes = if forks { vec![family.on_disk.clone(), family.in_memory.clone()] } else { Vec::new() };
        self.create_with(Some(family), libraries, &homes)
    }

    fn create_with(
        &self,
        family: Option<&Arc<Family>>,
        also_readable: Option<&Path>,
        also_writable: &[PathBuf],
    ) -> io::Result<Home> {
        let code_dir = family.map_or(&self.code_dir, |family| &family.on_disk);
        let scratch_dir = family.map_or(&self.separation.scratch_dir, |family| &family.in_memory);
        let name = random_name()?;
        let folders = PoolFolders::named(&name, code_dir, scratch_dir);
        let scratch = scratch_dir.join(name);
        fs::create_dir(&scratch)?;
        let descriptor = File::open(&scratch).inspect_err(|_| files::remove_now(&scratch))?;
        let mut writable = vec![folders.on_disk.clone(), scratch.join("tmp"), scratch.join("shm")];
        let place = Place { scratch, placeholders: Some(folders.clone()), _family: family.cloned() };
        let mut home = Home { place: place.into(), descriptor, ruleset: None };
        fs::create_dir(&folders.in_memory)?;
        for path in &writable {
            fs::create_dir(path)?;
        }
        writable.extend_from_slice(also_writable);
        let mut readable = vec![folders.in_memory.as_path()];
        readable.extend(also_readable);
        readable.extend(family.and_then(|family| family.layer.as_ref()).map(|layer| layer.path.as_path()));
        home.ruleset = self.rules.as_ref().map(|rules| rules.ruleset(&readable, &writable)).transpose()?;
        Ok(home)
    }

    /// Puts the Environment's volumes that belong in `/tmp`, `/secrets` or `/configs` there.
    pub fn link_volumes(&self, home: &Home) {
        for (path, volume) in &self.separation.volumes {
            let link = home.scratch().join(path);
            if let Some(parent) = link.parent() {
                let _ = fs::create_dir_all(parent);
            }
            let _ = symlink(volume, link);
        }
    }
}

impl Home {
    /// Moves a pool's files in, and takes the place of its folders, so that their paths stay the same.
    pub fn move_in(&self, pool: &PoolFolders, family: &Arc<Family>) -> io::Result<()> {
        let mut place = self.place.lock();
        let Some(own) = place.placeholders.as_ref() else { return Ok(()) };
        // Code that is a single file has none.
        let _ = fs::rename(pool.on_disk.join(CACHE), own.on_disk.join(CACHE));
        take_place(&own.on_disk, &pool.on_disk, CODE)?;
        take_place(&own.in_memory, &pool.in_memory, MOUNTS)?;
        place.placeholders = None;
        let scratch = family.in_memory.join(place.scratch.file_name().unwrap_or_default());
        fs::rename(&place.scratch, &scratch)?;
        *place = Place { scratch, placeholders: None, _family: Some(family.clone()) };
        symlink(pool.in_memory.join(MOUNTS), place.scratch.join(MOUNTS))
    }

    pub fn scratch(&self) -> PathBuf {
        self.place.lock().scratch.clone()
    }

    /// What its processes hold as [`home::DESCRIPTOR`].
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }

    /// `None` without Landlock.
    pub fn ruleset(&self) -> Option<BorrowedFd<'_>> {
        self.ruleset.as_ref().map(AsFd::as_fd)
    }
}

/// Moves one part of a pool's folder into a placeholder, which then gets that folder's name.
fn take_place(placeholder: &Path, folder: &Path, part: &str) -> io::Result<()> {
    fs::rename(folder.join(part), placeholder.join(part))?;
    // The pool's last instances may have left files beside their code.
    if fs::remove_dir(folder).is_err() {
        let old = placeholder.with_extension("old");
        fs::rename(folder, &old)?;
        files::remove(old);
    }
    fs::rename(placeholder, folder)
}

impl Drop for Home {
    fn drop(&mut self) {
        let Place { scratch, placeholders, .. } = self.place.get_mut();
        if let Some(folders) = placeholders.take() {
            files::remove_now(&folders.on_disk);
            files::remove_now(&folders.in_memory);
        }
        let is_unused = ["tmp", "shm"].iter().all(|part| fs::remove_dir(scratch.join(part)).is_ok());
        if is_unused { files::remove_now(scratch) } else { files::remove(scratch.clone()) }
    }
}
