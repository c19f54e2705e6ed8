//! Goes through a folder that a tenant's code has filled. It follows no link, even one that appears meanwhile.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};

/// It holds two descriptors for each level.
const MAX_DEPTH: usize = 130;

pub struct Entry<'a> {
    pub folder: BorrowedFd<'a>,
    pub name: &'a CStr,
    /// From the top of the walk.
    pub path: &'a Path,
    pub stat: &'a Stat,
}

type Visit<'a> = dyn FnMut(Entry<'_>) -> io::Result<()> + 'a;

impl Entry<'_> {
    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }
}

/// A folder is visited before what is in it. The top is not visited.
pub fn walk(top: &Path, visit: &mut Visit<'_>) -> io::Result<()> {
    walk_within(open_folder(CWD, top)?.as_fd(), Path::new(""), visit)
}

fn open_folder(within: BorrowedFd<'_>, name: impl rustix::path::Arg) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat(within, name, flags, Mode::empty())?)
}

fn walk_within(folder: BorrowedFd<'_>, its_path: &Path, visit: &mut Visit<'_>) -> io::Result<()> {
    if its_path.iter().count() > MAX_DEPTH {
        return Err(io::Error::other(format!("its folders are nested over {MAX_DEPTH} deep")));
    }
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let path = its_path.join(OsStr::from_bytes(name.to_bytes()));
        let at_path = |error: io::Error| io::Error::new(error.kind(), format!("{path:?}: {error}"));
        let stat = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map_err(|error| at_path(error.into()))?;
        visit(Entry { folder, name, path: &path, stat: &stat }).map_err(at_path)?;
        if FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
            walk_within(open_folder(folder, name).map_err(at_path)?.as_fd(), &path, visit)?;
        }
    }
    Ok(())
}
