//! Checking a zip, and reading or unpacking its files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Cursor, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::{BundleError, MAX_ENTRIES, MAX_LINKS, is_zip, parallel, paths, tidy};

/// A larger file is no source file. It is copied as it is, and may be a program.
const MAX_TEXT_BYTES: u64 = 4 << 20;
const MAX_LINK_BYTES: u64 = 512;
/// More wrapping folders than people make. Each costs a pass over all names.
const MAX_WRAPPERS: usize = 8;

/// Which folder of an archive is the package.
#[derive(Clone, Copy)]
pub enum Root<'a> {
    /// Inside any folders that wrap all the files, unless this entrypoint finds its file through them.
    For(&'a str),
    /// As an earlier [`Bundle::root`] gave it.
    At(&'a str),
}

pub(crate) enum Entry {
    Folder,
    File { index: usize, is_executable: bool },
    Link(String),
}

/// A zip whose names, links and sizes have been checked.
pub struct Bundle<'a> {
    pub(crate) zip: ZipArchive<Cursor<&'a [u8]>>,
    /// By path from the root.
    pub(crate) entries: BTreeMap<String, Entry>,
    root: String,
}

/// A length and a checksum, which tell whether a file has changed.
pub fn stamp(content: &[u8]) -> (u64, u32) {
    (content.len() as u64, crc32fast::hash(content))
}

impl<'a> Bundle<'a> {
    pub fn open(content: &'a [u8], root: Root<'_>, max_bytes: u64) -> Result<Self, BundleError> {
        if !is_zip(content) {
            return Err(BundleError::not_zip(content));
        }
        let zip = ZipArchive::new(Cursor::new(content)).map_err(BundleError::damaged)?;
        let mut bundle = Self { zip, entries: BTreeMap::new(), root: String::new() };
        bundle.list(max_bytes)?;
        match root {
            Root::At("") => {}
            Root::At(folder) => bundle.enter(folder),
            Root::For(entrypoint) => {
                for _ in 0..MAX_WRAPPERS {
                    let Some(wrapper) = bundle.wrapper(entrypoint) else { break };
                    bundle.enter(&wrapper);
                }
            }
        }
        bundle.check_tree()?;
        Ok(bundle)
    }

    /// Empty, or a folder with a slash at its end.
    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|(_, entry)| !matches!(entry, Entry::Folder)).map(|(path, _)| path.as_str())
    }

    pub fn has(&self, path: &str) -> bool {
        self.entries.get(path).is_some_and(|entry| !matches!(entry, Entry::Folder))
    }

    /// The content of a small file.
    pub fn read(&mut self, path: &str) -> Option<Vec<u8>> {
        self.read_start(path, MAX_TEXT_BYTES)
    }

    /// At most so many bytes of a file.
    pub fn read_start(&mut self, path: &str, max_bytes: u64) -> Option<Vec<u8>> {
        let &Entry::File { index, .. } = self.entries.get(path)? else { return None };
        let mut content = Vec::new();
        self.zip.by_index(index).ok()?.take(max_bytes).read_to_end(&mut content).ok()?;
        Some(content)
    }

    /// The names of the files and folders in the root.
    pub fn top_level(&self) -> BTreeSet<&str> {
        self.entries.keys().filter_map(|path| path.split('/').next()).collect()
    }

    /// A file's [`stamp`], without decompressing it.
    pub fn stamp(&mut self, path: &str) -> Option<(u64, u32)> {
        match self.entries.get(path)? {
            Entry::File { index, .. } => self.zip.by_index_raw(*index).ok().map(|file| (file.size(), file.crc32())),
            Entry::Link(target) => Some(stamp(target.as_bytes())),
            Entry::Folder => None,
        }
    }

    /// Decompresses every file, to learn that it is whole and no larger than it claims.
    pub fn verify(&mut self) -> Result<(), BundleError> {
        for (path, entry) in &self.entries {
            if let Entry::File { index, .. } = *entry {
                copy(&mut self.zip, index, path, &mut io::sink())?;
            }
        }
        Ok(())
    }

    /// `folder` must be new.
    pub fn unpack(&self, folder: &Path) -> Result<(), BundleError> {
        fs::create_dir_all(folder)?;
        let listed = self.entries.iter().filter(|(_, entry)| matches!(entry, Entry::Folder));
        let mut folders: BTreeSet<_> = listed.map(|(path, _)| path.as_str()).collect();
        folders.extend(self.entries.keys().flat_map(|path| paths::parents(path)));
        // In order, so each comes before those in it.
        for path in folders {
            fs::create_dir(folder.join(path))?;
        }
        let entries: Vec<_> = self.entries.iter().collect();
        parallel::map_batches(&entries, |batch| {
            let mut zip = self.zip.clone();
            for (path, entry) in batch {
                let destination = folder.join(path);
                match entry {
                    Entry::Folder => {}
                    Entry::Link(target) => symlink(target, destination)?,
                    &&Entry::File { index, is_executable } => {
                        unpack_file(&mut zip, index, path, is_executable, &destination)?;
                    }
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    fn list(&mut self, max_bytes: u64) -> Result<(), BundleError> {
        // macOS adds a shadow of each file.
        if self.zip.len() > 2 * MAX_ENTRIES {
            return Err(BundleError::TooMany);
        }
        let mut total = 0u64;
        for index in 0..self.zip.len() {
            let file = self.zip.by_index_raw(index).map_err(BundleError::damaged)?;
            // macOS writes UTF-8 without saying so.
            let name = match str::from_utf8(file.name_raw()) {
                Ok(name) => name.to_owned(),
                Err(_) => file.name().map_err(BundleError::damaged)?.into(),
            };
            let Some(path) = paths::clean(&name)? else { continue };
            if file.encrypted() {
                return Err(BundleError::Encrypted(path));
            }
            let method = file.compression();
            if !matches!(method, CompressionMethod::Stored | CompressionMethod::Deflated | CompressionMethod::Deflate64)
            {
                return Err(BundleError::Compression(path, method.to_string()));
            }
            let size = file.size();
            total = total.saturating_add(size);
            if total > max_bytes {
                return Err(BundleError::TooLarge(max_bytes));
            }
            let is_link = file.is_symlink();
            let is_executable = file.unix_mode().is_some_and(|mode| mode & 0o111 != 0);
            // It borrows the zip, which reading a link needs.
            drop(file);
            let entry = if name.ends_with(['/', '\\']) {
                Entry::Folder
            } else if is_link {
                Entry::Link(self.link_target(index, &path, size)?)
            } else {
                Entry::File { index, is_executable }
            };
            self.entries.insert(path, entry);
        }
        Ok(())
    }

    fn link_target(&mut self, index: usize, path: &str, size: u64) -> Result<String, BundleError> {
        if size > MAX_LINK_BYTES {
            return Err(BundleError::Link(path.into()));
        }
        let mut target = Vec::new();
        copy(&mut self.zip, index, path, &mut target)?;
        match String::from_utf8(target) {
            Ok(target) if !target.is_empty() && !target.contains('\0') => Ok(target),
            _ => Err(BundleError::Link(path.into())),
        }
    }

    /// The folder that holds all the files, unless the entrypoint finds its file through it.
    fn wrapper(&self, entrypoint: &str) -> Option<String> {
        let (folder, _) = self.files().next()?.split_once('/')?;
        let wrapper = format!("{folder}/");
        let is_named = paths::is_named_by(entrypoint, folder, self.has(&format!("{wrapper}__init__.py")));
        // A project's folder often has the name of the package in it, and then the entrypoint means the inner one.
        let has_file = |root| {
            self.files().filter_map(|path| path.strip_prefix(root)).any(|path| paths::is_file_of(entrypoint, path))
        };
        let is_named = is_named && (has_file("") || !has_file(wrapper.as_str()));
        (!is_named && self.files().all(|path| path.starts_with(&wrapper))).then_some(wrapper)
    }

    /// Makes a folder the root.
    fn enter(&mut self, folder: &str) {
        let entries = std::mem::take(&mut self.entries).into_iter();
        self.entries =
            entries.filter_map(|(path, entry)| Some((path.strip_prefix(folder)?.to_owned(), entry))).collect();
        self.root += folder;
    }

    fn check_tree(&self) -> Result<(), BundleError> {
        let target_of = |path: &str| match self.entries.get(path) {
            Some(Entry::Link(target)) => Some(target.as_str()),
            _ => None,
        };
        let links = self.entries.values().filter(|entry| matches!(entry, Entry::Link(_))).count();
        if self.entries.len() > MAX_ENTRIES || links > MAX_LINKS {
            return Err(BundleError::TooMany);
        }
        for (path, entry) in &self.entries {
            if let Some(parent) = paths::parents(path).find(|parent| self.has(parent)) {
                return Err(BundleError::Clash(parent.into()));
            }
            if matches!(entry, Entry::Link(_)) && !paths::stays_inside(path, target_of) {
                return Err(BundleError::Link(path.clone()));
            }
        }
        if self.files().next().is_none() {
            return Err(BundleError::Empty);
        }
        Ok(())
    }
}

fn unpack_file(
    zip: &mut ZipArchive<Cursor<&[u8]>>,
    index: usize,
    path: &str,
    is_executable: bool,
    destination: &Path,
) -> Result<(), BundleError> {
    let create = |is_executable| {
        let mode = if is_executable { 0o755 } else { 0o644 };
        fs::File::options().write(true).create_new(true).mode(mode).open(destination)
    };
    if zip.by_index_raw(index).map_err(BundleError::damaged)?.size() > MAX_TEXT_BYTES {
        return copy(zip, index, path, &mut create(true)?);
    }
    let mut content = Vec::new();
    copy(zip, index, path, &mut content)?;
    let content = tidy(path, &content);
    // A zip made on Windows has no modes.
    let is_program = content.starts_with(b"#!") || content.starts_with(b"\x7fELF") || path.ends_with(".sh");
    Ok(create(is_executable || is_program)?.write_all(&content)?)
}

/// Decompresses one file, and no more of it than the zip claims that it has.
fn copy(zip: &mut ZipArchive<Cursor<&[u8]>>, index: usize, path: &str, to: &mut impl Write) -> Result<(), BundleError> {
    let damaged = |cause: &dyn std::fmt::Display| BundleError::damaged(format_args!("{path:?}: {cause}"));
    let file = zip.by_index(index).map_err(|error: ZipError| damaged(&error))?;
    let size = file.size();
    match io::copy(&mut file.take(size.saturating_add(1)), to) {
        Ok(copied) if copied == size => Ok(()),
        Ok(_) => Err(damaged(&"it is not of the size that the zip claims")),
        Err(error) if error.raw_os_error().is_some() => Err(error.into()),
        Err(error) => Err(damaged(&error)),
    }
}
