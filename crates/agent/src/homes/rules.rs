//! The Landlock rules of a home. Beyond files, they keep its processes from the memory, variables and descriptors of any
//! other process, and since Linux 6.12 from signalling one or reaching its abstract sockets.

use std::os::fd::{OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};

use crate::volume::Volume;

/// An older kernel enforces as much of it as it knows.
const LEVEL: ABI = ABI::V9;
/// Under the first version, no file could be moved from one folder to another.
const LEAST_LEVEL: ABI = ABI::V2;
/// Some of a process's files there can be written by any other of its user.
const PROCESSES: &str = "/proc";

/// What every function of the cell may open, as far as the cell itself may.
pub struct Rules {
    shared: Vec<PathBuf>,
    /// What they may read and delete from, and not add to.
    full: Option<PathBuf>,
}

/// Whether this kernel lets an agent keep functions apart.
pub fn has_landlock() -> bool {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    required.handle_access(AccessFs::from_all(LEAST_LEVEL)).and_then(Ruleset::create).is_ok()
}

impl Rules {
    /// A rule covers all that is beneath it, so a folder with something hidden in it is opened entry by entry.
    pub fn around(visible: &[PathBuf], hidden: &[PathBuf]) -> Self {
        let mut shared = Vec::new();
        let mut waiting = visible.to_vec();
        while let Some(path) = waiting.pop() {
            if hidden.contains(&path) || path == Path::new(PROCESSES) {
                continue;
            }
            if hidden.iter().any(|hidden| hidden.starts_with(&path)) {
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                // What a link leads to has its own rule, or is hidden.
                let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
                waiting.extend(entries.map(|entry| entry.path()));
            } else {
                shared.push(path);
            }
        }
        Self { shared, full: None }
    }

    pub fn with_volume(mut self, volume: Option<&Volume>) -> Self {
        match volume {
            Some(volume) if volume.is_full => self.full = Some(volume.folder.files()),
            Some(volume) => self.shared.push(volume.folder.files()),
            None => {}
        }
        self
    }

    pub fn ruleset(&self, readable: &[&Path], writable: &[PathBuf]) -> io::Result<OwnedFd> {
        let create = || -> Result<Option<OwnedFd>, RulesetError> {
            let ruleset = Ruleset::default()
                .handle_access(AccessFs::from_all(LEVEL))?
                .scope(Scope::from_all(LEVEL))?
                .create()?
                .add_rules(path_beneath_rules(
                    readable.iter().chain([&Path::new(PROCESSES)]),
                    AccessFs::from_read(LEVEL),
                ))?
                .add_rules(path_beneath_rules(
                    &self.full,
                    AccessFs::from_read(LEVEL) | AccessFs::RemoveFile | AccessFs::RemoveDir,
                ))?
                .add_rules(path_beneath_rules(self.shared.iter().chain(writable), AccessFs::from_all(LEVEL)))?;
            Ok(ruleset.into())
        };
        create().map_err(io::Error::other)?.ok_or_else(|| io::Error::other("Landlock has stopped working"))
    }
}

/// Binds the calling thread. Unlike the library's own, it allocates nothing, and so may run between `fork` and `exec`.
#[expect(unsafe_code)]
pub fn restrict_self(ruleset: RawFd) -> io::Result<()> {
    // SAFETY: the call takes two numbers, and touches no memory.
    match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_is_shared_but_what_is_hidden_and_the_folders_above_that() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        for folder in ["usr/lib", "run/meitner/token", "run/volume", "homes/a"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        std::os::unix::fs::symlink(at("homes"), at("link")).unwrap();
        let mut shared = Rules::around(&[root.path().into()], &[at("run/meitner"), at("homes")]).shared;
        shared.sort();
        assert_eq!(shared, [at("run/volume"), at("usr")]);
    }
}
