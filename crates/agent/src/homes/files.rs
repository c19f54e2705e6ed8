//! Measures and removes folders that a function has written to, and may still be changing. No link is followed.

use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use meitner_tasks::Backoff;
use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::path::Arg;

/// How many files and folders a function may make. A walk stops there.
pub const MAX_FILES: u64 = 65_536;
/// A walk holds two descriptors for each level.
pub const MAX_DEPTH: usize = 128;
const BLOCK_BYTES: u64 = 512;
/// A removal is repeated, because a process that is being killed may still add a file.
const ATTEMPTS: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(60);

static REMOVALS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Usage {
    pub bytes: u64,
    pub files: u64,
}

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), files: self.files.saturating_add(other.files) }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_sub(other.bytes), files: self.files.saturating_sub(other.files) }
    }

    pub fn most(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), files: self.files.max(other.files) }
    }

    /// Of the whole file system that the path is on.
    pub fn of_volume(path: &Path) -> Self {
        let Ok(volume) = fs::statvfs(path) else { return Self::default() };
        Self {
            bytes: volume.f_blocks.saturating_sub(volume.f_bfree).saturating_mul(volume.f_frsize),
            files: volume.f_files.saturating_sub(volume.f_ffree),
        }
    }
}

/// What is in a folder. It stops at more than `most_files`. Folders that are nested too deep count as more than that.
pub fn measure(folder: &Path, most_files: u64) -> Usage {
    let mut usage = Usage::default();
    if let Ok(folder) = open(CWD, folder) {
        add_up(folder.as_fd(), MAX_DEPTH, most_files, &mut usage);
    }
    usage
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
fn add_up(folder: BorrowedFd<'_>, levels: usize, most_files: u64, usage: &mut Usage) {
    for name in names(folder) {
        let Ok(stat) = fs::statat(folder, &*name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        // Each of a file's names has its share.
        usage.bytes += stat.st_blocks as u64 * BLOCK_BYTES / (stat.st_nlink as u64).max(1);
        usage.files = if levels == 0 { most_files + 1 } else { usage.files + 1 };
        if usage.files > most_files {
            return;
        }
        if FileType::from_raw_mode(stat.st_mode) == FileType::Directory
            && let Ok(inner) = open(folder, &*name)
        {
            add_up(inner.as_fd(), levels - 1, most_files, usage);
        }
    }
}

/// On a thread, because freeing much takes long.
pub fn remove(path: PathBuf) {
    let folder = path.clone();
    let removal = move || {
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        for _ in 0..ATTEMPTS {
            remove_now(&folder);
            if folder.symlink_metadata().is_err() {
                break;
            }
            std::thread::sleep(backoff.next_pause());
        }
        REMOVALS.fetch_sub(1, Ordering::Relaxed);
    };
    REMOVALS.fetch_add(1, Ordering::Relaxed);
    // The cell may be at its limit of threads.
    if std::thread::Builder::new().spawn(removal).is_err() {
        remove_now(&path);
        REMOVALS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The same, and its name is free at once.
pub fn set_aside_and_remove(path: &Path) {
    let aside = super::random_name().map(|name| path.with_file_name(name));
    remove(aside.and_then(|aside| std::fs::rename(path, &aside).map(|()| aside)).unwrap_or_else(|_| path.into()));
}

/// Whether some folder's memory is about to be free.
pub fn is_removing() -> bool {
    REMOVALS.load(Ordering::Relaxed) > 0
}

/// However deep it is: the folders within each folder are moved up to the top, and wait their turn there.
pub fn remove_now(path: &Path) {
    let Ok(top) = open(CWD, path) else {
        let _ = std::fs::remove_file(path);
        return;
    };
    let _ = fs::fchmod(&top, Mode::RWXU);
    let mut waiting: Vec<_> = names(top.as_fd()).collect();
    let mut moved = 0_u64;
    while let Some(name) = waiting.pop() {
        if fs::unlinkat(&top, &*name, AtFlags::empty()) != Err(Errno::ISDIR) {
            continue;
        }
        let Ok(folder) = open(top.as_fd(), &*name) else { continue };
        let _ = fs::fchmod(&folder, Mode::RWXU);
        let inner_names: Vec<_> = names(folder.as_fd()).collect();
        for inner in inner_names {
            if fs::unlinkat(&folder, &*inner, AtFlags::empty()) == Err(Errno::ISDIR) {
                moved += 1;
                let Ok(new_name) = CString::new(format!(".moved-{moved}")) else { continue };
                // A folder that moves must be writable itself.
                let _ = open(folder.as_fd(), &*inner).and_then(|inner| fs::fchmod(inner, Mode::RWXU));
                if fs::renameat(&folder, &*inner, &top, &*new_name).is_ok() {
                    waiting.push(new_name);
                }
            }
        }
        let _ = fs::unlinkat(&top, &*name, AtFlags::REMOVEDIR);
    }
    let _ = std::fs::remove_dir(path);
}

/// A function may have taken its own rights to a folder away.
fn open(parent: BorrowedFd<'_>, name: impl Arg + Copy) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let open = || fs::openat(parent, name, flags, Mode::empty());
    let searchable = open().and_then(|folder| fs::statat(&folder, c".", AtFlags::empty()).map(|_| folder));
    match searchable {
        Err(Errno::ACCESS) => give_back_rights(parent, name).and_then(|()| open()),
        opened => opened,
    }
}

/// By its descriptor, because `chmod` would follow a link that has since taken the folder's name.
fn give_back_rights(parent: BorrowedFd<'_>, name: impl Arg) -> rustix::io::Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = fs::openat(parent, name, flags, Mode::empty())?;
    fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), Mode::RWXU)
}

fn names(folder: BorrowedFd<'_>) -> impl Iterator<Item = CString> {
    let entries = Dir::read_from(folder).into_iter().flatten().map_while(Result::ok);
    let is_inside = |name: &CStr| name != c"." && name != c"..";
    entries.map(|entry| entry.file_name().to_owned()).filter(move |name| is_inside(name))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_file_counts_once_and_no_link_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let other = tempfile::tempdir().unwrap();
        for parent in [&folder, &other] {
            std::fs::write(parent.path().join("file"), vec![1; 1 << 20]).unwrap();
        }
        std::fs::hard_link(folder.path().join("file"), folder.path().join("again")).unwrap();
        symlink(other.path(), folder.path().join("link")).unwrap();
        let usage = measure(folder.path(), MAX_FILES);
        assert_eq!((usage.bytes >> 20, usage.files), (1, 3));
        remove_now(folder.path());
        assert!(!folder.path().exists() && other.path().join("file").exists());
    }

    #[test]
    fn a_nest_of_locked_folders_that_is_deeper_than_any_path_is_too_much_and_is_removed() {
        let top = tempfile::tempdir().unwrap();
        let mut folder = open(CWD, top.path()).unwrap();
        for _ in 0..3000 {
            fs::mkdirat(&folder, "deeper", Mode::RWXU).unwrap();
            let inner = open(folder.as_fd(), "deeper").unwrap();
            fs::fchmod(std::mem::replace(&mut folder, inner), Mode::empty()).unwrap();
        }
        std::fs::set_permissions(top.path(), PermissionsExt::from_mode(0o700)).unwrap();
        assert!(measure(top.path(), MAX_FILES).files > MAX_FILES);
        remove_now(top.path());
        assert!(!top.path().exists());
    }
}
