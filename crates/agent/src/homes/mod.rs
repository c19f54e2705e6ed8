//! Keeps the functions of a cell from each other's files.
//!
//! A *home* is three folders with a random name, and the Landlock rules that open them and no other home:
//!
//! ```text
//! <code dir>/<name>/code/                               the function's code, on disk
//! <scratch dir>/<name>.pool/mounts/{secrets,configs}/   read only, and never on disk
//! <scratch dir>/<name>/{tmp,shm}/
//!                     /mounts -> the second folder's
//! ```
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

pub use filters::Filters;
use meitner_wire::{AgentConfig, Separation, home};
use rules::Rules;
pub use rules::{has_landlock, restrict_self};

/// In a pool's folder in memory: what holds `secrets` and `configs`.
pub const MOUNTS: &str = "mounts";
/// In a pool's folder on disk.
pub const CODE: &str = "code";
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
    scratch: PathBuf,
    /// The empty folders for code and mounts, until a pool has moved in.
    placeholders: parking_lot::Mutex<Option<PoolFolders>>,
    descriptor: File,
    ruleset: Option<OwnedFd>,
}

/// Where a pool's files are, whether or not it has a home.
#[derive(Clone, Default)]
pub struct PoolFolders {
    pub on_disk: PathBuf,
    pub in_memory: PathBuf,
}

impl PoolFolders {
    /// They are not made.
    pub fn new(config: &AgentConfig) -> io::Result<Self> {
        let scratch_dir = config.separation.as_ref().map_or(&config.code_dir, |separation| &separation.scratch_dir);
        Ok(Self::named(&random_name()?, &config.code_dir, scratch_dir))
    }

    fn named(name: &str, code_dir: &Path, scratch_dir: &Path) -> Self {
        Self { on_disk: code_dir.join(name), in_memory: scratch_dir.join(name).with_extension("pool") }
    }
}

/// Landlock lets any process change the mode and times of a file that it can name, so folders' names are not ones to guess.
fn random_name() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

fn has_random_name(path: &Path) -> bool {
    let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
    name.len() == 32 && name.iter().all(u8::is_ascii_hexdigit)
}

impl Homes {
    pub fn new(config: &AgentConfig, separation: Separation) -> io::Result<Self> {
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
        let hidden = [&separation.hidden[..], &[config.code_dir.clone(), separation.scratch_dir.clone()]].concat();
        let rules = has_landlock().then(|| Rules::around(&separation.visible, &hidden));
        Ok(Self { code_dir: config.code_dir.clone(), separation, rules, filters: Filters::new()? })
    }

    /// Holds all that functions write to memory.
    pub fn scratch_dir(&self) -> &Path {
        &self.separation.scratch_dir
    }

    /// Holds all that they write to disk.
    pub fn code_dir(&self) -> &Path {
        &self.code_dir
    }

    pub fn create(&self) -> io::Result<Home> {
        let name = random_name()?;
        let folders = PoolFolders::named(&name, &self.code_dir, &self.separation.scratch_dir);
        let scratch = self.separation.scratch_dir.join(name);
        fs::create_dir(&scratch)?;
        let descriptor = File::open(&scratch).inspect_err(|_| files::remove_now(&scratch))?;
        let mut home = Home { scratch, placeholders: Some(folders.clone()).into(), descriptor, ruleset: None };
        let writable = [folders.on_disk, home.scratch.join("tmp"), home.scratch.join("shm")];
        fs::create_dir(&folders.in_memory)?;
        for path in &writable {
            fs::create_dir(path)?;
        }
        home.ruleset = self.rules.as_ref().map(|rules| rules.ruleset(&folders.in_memory, &writable)).transpose()?;
        Ok(home)
    }

    /// Puts the Environment's volumes that belong in `/tmp`, `/secrets` or `/configs` there.
    pub fn link_volumes(&self, home: &Home) {
        for (path, volume) in &self.separation.volumes {
            let link = home.scratch.join(path);
            if let Some(parent) = link.parent() {
                let _ = fs::create_dir_all(parent);
            }
            let _ = symlink(volume, link);
        }
    }
}

impl Home {
    /// Moves a pool's files in, and takes the place of its folders, so that their paths stay the same.
    pub fn move_in(&self, pool: &PoolFolders) -> io::Result<()> {
        let mut placeholders = self.placeholders.lock();
        let Some(own) = placeholders.as_ref() else { return Ok(()) };
        take_place(&own.on_disk, &pool.on_disk, CODE)?;
        take_place(&own.in_memory, &pool.in_memory, MOUNTS)?;
        *placeholders = None;
        symlink(pool.in_memory.join(MOUNTS), self.scratch.join(MOUNTS))
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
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
        if let Some(folders) = self.placeholders.get_mut().take() {
            files::remove_now(&folders.on_disk);
            files::remove_now(&folders.in_memory);
        }
        let is_unused = ["tmp", "shm"].iter().all(|part| fs::remove_dir(self.scratch.join(part)).is_ok());
        if is_unused { files::remove_now(&self.scratch) } else { files::remove(self.scratch.clone()) }
    }
}
