//! A volume as a folder, on whichever host has it.
//!
//! ```text
//! <root>/files/     what its functions see
//!       /writers    each agent holds a shared lock on it while its instances can run
//!       /pause      whoever copies the volume holds a lock on it, and then one on `writers`
//! ```
//!
//! All who use a volume are on one host, so file locks are all that they need to agree. One who dies lets go.
//!
//! This crate must not know whose a volume is, or how processes are paused.

mod copy;
mod gate;
mod walk;

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub use copy::CopyError;
pub use gate::Gate;
use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Uid};

/// In a standalone server's data folder: `volumes/<the tenant's UID>/<the volume's name>`.
pub const VOLUMES_DIR: &str = "volumes";
const FILES: &str = "files";
const WRITERS: &str = "writers";
const PAUSE: &str = "pause";

/// The tenant's UID and the name of each volume in a [`VOLUMES_DIR`]. A running server may delete any meanwhile.
pub fn all_in(folder: &Path) -> io::Result<Vec<(String, String)>> {
    let mut volumes = Vec::new();
    for tenant in folders_in(folder)? {
        volumes.extend(folders_in(&folder.join(&tenant))?.into_iter().map(|name| (tenant.clone(), name)));
    }
    Ok(volumes)
}

/// The folder may be a disk of its own, with a `lost+found`.
fn folders_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let folders = entries.into_iter().filter(|entry| entry.path().is_dir());
    let is_ours = |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    Ok(folders.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_ours).collect())
}

#[derive(Clone, Debug)]
pub struct VolumeFolder {
    pub root: PathBuf,
}

impl VolumeFolder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn files(&self) -> PathBuf {
        self.root.join(FILES)
    }

    /// Makes what is missing in the root, which must exist.
    pub fn prepare(&self) -> io::Result<()> {
        match fs::create_dir(self.files()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made.and_then(|()| File::open(&self.root)?.sync_all())?,
        }
        self.lock_file(WRITERS).and_then(|_| self.lock_file(PAUSE)).map(drop)
    }

    /// Makes all of it this user's, unless its root is already. Nothing may be using it otherwise.
    pub fn give_to(&self, user: u32) -> io::Result<()> {
        if fs::symlink_metadata(&self.root)?.uid() == user {
            return Ok(());
        }
        let (owner, group) = (Some(Uid::from_raw(user)), Some(Gid::from_raw(user)));
        walk::walk(&self.root, &mut |entry| {
            Ok(rustix::fs::chownat(entry.folder, entry.name, owner, group, AtFlags::SYMLINK_NOFOLLOW)?)
        })?;
        // The root comes last, so that work which breaks off is done again.
        fs::set_permissions(&self.root, Permissions::from_mode(0o700))?;
        std::os::unix::fs::chown(&self.root, Some(user), Some(user))
    }

    /// Also what is in folders that their owner has made read-only. Nothing may be writing there.
    pub fn remove_files(&self) -> io::Result<()> {
        walk::walk(&self.files(), &mut |entry| match entry.kind() {
            FileType::Directory => Ok(rustix::fs::chmodat(entry.folder, entry.name, Mode::RWXU, AtFlags::empty())?),
            _ => Ok(()),
        })?;
        fs::remove_dir_all(self.files())
    }

    /// A cell can put anything in its place, and the caller may be root.
    fn lock_file(&self, name: &str) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(self.root.join(name), flags, Mode::from_raw_mode(0o660))?.into())
    }
}
