//! Copies of a volume's files as they are at one moment. To a program such a copy looks as if it had crashed then, and
//! databases are made to recover from that.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{FileType, Mode, OFlags};
use tar::{Archive, Builder, EntryType, Header};

use crate::walk::{Entry, walk};
use crate::{PAUSE, VolumeFolder, WRITERS};

const OTHER_COPY_WAIT: Duration = Duration::from_secs(600);
const WRITERS_WAIT: Duration = Duration::from_secs(30);
const LOCK_INTERVAL: Duration = Duration::from_millis(5);
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("another copy of it is still being made")]
    OtherCopy,
    #[error("its functions did not pause within {} s", WRITERS_WAIT.as_secs())]
    StillWritten,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl VolumeFolder {
    /// Writes its files as a tar. Its functions are paused meanwhile, so `out` should be fast.
    pub fn snapshot(&self, out: impl Write) -> Result<(), CopyError> {
        let _paused = self.pause_writers()?;
        let mut tar = Builder::new(BufWriter::with_capacity(BUFFER_BYTES, out));
        let mut first_names = HashMap::new();
        walk(&self.files(), &mut |entry| append(&mut tar, &entry, &mut first_names))?;
        Ok(tar.into_inner()?.flush()?)
    }

    /// Puts the files of such a tar in place of its own.
    pub fn replace(&self, tar: impl Read) -> Result<(), CopyError> {
        let _paused = self.pause_writers()?;
        self.remove_files()?;
        self.prepare()?;
        let mut archive = Archive::new(tar);
        archive.unpack(self.files())?;
        // A checksum may follow, and the sender must not find the reader gone.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        Ok(rustix::fs::syncfs(File::open(&self.root)?).map_err(io::Error::from)?)
    }

    /// Makes a new volume at `root`.
    pub fn copy_to(&self, root: &Path) -> Result<(), CopyError> {
        fs::create_dir_all(root)?;
        let (reader, writer) = io::pipe()?;
        thread::scope(|scope| {
            let unpacking = scope.spawn(|| Self::new(root).replace(reader));
            let packed = self.snapshot(writer);
            let unpacked = unpacking.join().unwrap_or_else(|_| Err(io::Error::other("the copy was abandoned").into()));
            let is_broken_off =
                matches!(&packed, Err(CopyError::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe);
            if is_broken_off { unpacked.and(packed) } else { packed.and(unpacked) }
        })
    }

    /// No instance runs until the files are dropped.
    fn pause_writers(&self) -> Result<[File; 2], CopyError> {
        self.prepare()?;
        let pause = lock(self.lock_file(PAUSE)?, OTHER_COPY_WAIT)?.ok_or(CopyError::OtherCopy)?;
        let writers = lock(self.lock_file(WRITERS)?, WRITERS_WAIT)?.ok_or(CopyError::StillWritten)?;
        Ok([writers, pause])
    }
}

/// `None` if another has it for all that time.
fn lock(file: File, patience: Duration) -> io::Result<Option<File>> {
    let started = Instant::now();
    while started.elapsed() < patience {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_INTERVAL),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}

/// Holes stay holes and hard links stay links, so the tar is hardly larger than what the files take on disk.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between architectures")]
fn append(tar: &mut Builder<impl Write>, entry: &Entry<'_>, first_names: &mut HashMap<u64, PathBuf>) -> io::Result<()> {
    let header = |kind| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mode(entry.stat.st_mode & 0o777);
        header.set_mtime((entry.stat.st_mtime as i64).try_into().unwrap_or(0));
        header
    };
    match entry.kind() {
        FileType::Directory => tar.append_data(&mut header(EntryType::Directory), entry.path, io::empty()),
        FileType::Symlink => {
            let target = rustix::fs::readlinkat(entry.folder, entry.name, Vec::new())?;
            tar.append_link(&mut header(EntryType::Symlink), entry.path, OsStr::from_bytes(target.as_bytes()))
        }
        FileType::RegularFile => {
            if entry.stat.st_nlink > 1 {
                match first_names.entry(entry.stat.st_ino as u64) {
                    Slot::Occupied(first) => {
                        return tar.append_link(&mut header(EntryType::Link), entry.path, first.get());
                    }
                    Slot::Vacant(slot) => drop(slot.insert(entry.path.into())),
                }
            }
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            tar.append_file(entry.path, &mut rustix::fs::openat(entry.folder, entry.name, flags, Mode::empty())?.into())
        }
        // Sockets and pipes hold nothing.
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{FileExt, MetadataExt, symlink};

    use super::*;

    fn volume(folder: &tempfile::TempDir) -> VolumeFolder {
        let volume = VolumeFolder::new(folder.path());
        volume.prepare().unwrap();
        volume
    }

    #[test]
    fn a_copy_follows_no_link_and_is_no_larger_than_its_original() {
        let [from, to, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        fs::write(outside.path().join("secret"), "not the tenant's").unwrap();
        let files = volume(&from).files();
        let long_name = "é".repeat(100);
        fs::create_dir(files.join(&long_name)).unwrap();
        fs::write(files.join(&long_name).join("a"), "text").unwrap();
        fs::hard_link(files.join(&long_name).join("a"), files.join("b")).unwrap();
        symlink(outside.path(), files.join("out")).unwrap();
        File::create(files.join("sparse")).unwrap().write_all_at(b"end", 1 << 30).unwrap();

        let mut tar = Vec::new();
        volume(&from).snapshot(&mut tar).unwrap();
        assert!(tar.len() < 1 << 20);
        assert!(!String::from_utf8_lossy(&tar).contains("not the tenant's"));

        volume(&from).copy_to(to.path()).unwrap();
        let copy = volume(&to).files();
        assert_eq!(fs::read_to_string(copy.join("b")).unwrap(), "text");
        assert_eq!(fs::metadata(copy.join(&long_name).join("a")).unwrap().nlink(), 2);
        assert_eq!(fs::read_link(copy.join("out")).unwrap(), outside.path());
        let sparse = fs::metadata(copy.join("sparse")).unwrap();
        assert!(sparse.len() == (1 << 30) + 3 && sparse.blocks() < 1024);
    }

    #[test]
    fn a_copy_waits_for_writers_and_lets_no_new_one_in() {
        let folder = tempfile::tempdir().unwrap();
        let volume = volume(&folder);
        let (early, late) = (volume.gate().unwrap(), volume.gate().unwrap());
        assert!(early.try_enter());
        let mut tar = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| volume.snapshot(&mut tar).unwrap());
            while !early.is_pause_asked() {
                thread::yield_now();
            }
            assert!(!late.try_enter());
            fs::write(volume.files().join("last"), "the last write").unwrap();
            early.leave();
        });
        assert!(String::from_utf8_lossy(&tar).contains("the last write"));
        assert!(late.try_enter());
    }
}
