//! Where there are no namespaces, Landlock keeps a cell to the files that a mount namespace would have shown it.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};

use super::files::DEVICES;
use crate::error::{Result, Step};

/// An older kernel enforces as much of it as it knows.
const LEVEL: ABI = ABI::V6;
const SYSTEM_PATHS: [&str; 5] = ["/proc", "/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf", "/etc/localtime"];

pub fn has_landlock() -> bool {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    required.handle_access(AccessFs::from_all(ABI::V1)).and_then(Ruleset::create).is_ok()
}

/// All that a cell with these readable files can open, but for its own folder.
pub fn visible(readable: &[PathBuf]) -> Vec<PathBuf> {
    readable.iter().cloned().chain(SYSTEM_PATHS.into_iter().chain(DEVICES).map(PathBuf::from)).collect()
}

pub fn restrict(readable: &[PathBuf], writable: &Path, volume: Option<&Path>) -> Result<()> {
    let restrict = || -> Result<_, RulesetError> {
        let readable = readable.iter().map(PathBuf::as_path).chain(SYSTEM_PATHS.map(Path::new));
        let writable = DEVICES.map(Path::new).into_iter().chain([writable]).chain(volume);
        Ruleset::default()
            .handle_access(AccessFs::from_all(LEVEL))?
            .scope(Scope::from_all(LEVEL))?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(LEVEL)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(LEVEL)))?
            .restrict_self()
    };
    restrict().map_err(io::Error::other).step("apply Landlock")?;
    Ok(())
}
