use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Cursor, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::{BundleError, MAX_ENTRIES, MAX_LINKS, is_zip, paths, tidy};

/// A larger file is no source file. It is copied as it is, and may be a program.
const MAX_TEXT_BYTES: u64 = 4 << 20;
const MAX_LINK_BYTES: u64 = 512;

/// Which folder of an archive is the package.
#[derive(Clone, Copy)]
pub enum Root<'a> {
    /// Inside any folders that wrap all the files, unless this entrypoint finds its file through them.
    For(&'a str),
    /// As an earlier [`Bundle::root`] gave it.
    At(&'a str),
}

enum Entry {
    Folder,
    File { index: usize, is_executable: bool },
    Link(String),
}

/// A zip whose names, links and sizes have been checked.
pub struct Bundle<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// By path from the root.
    entries: BTreeMap<String, Entry>,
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
                // More than people make, and each costs a pass over all names.
                for _ in 0..8 {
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
        let &Entry::File { index, .. } = self.entries.get(path)? else { return None };
        let mut content = Vec::new();
        self.zip.by_index(index).ok()?.take(MAX_TEXT_BYTES).read_to_end(&mut content).ok()?;
        Some(content)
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
    pub fn unpack(&mut self, folder: &Path) -> Result<(), BundleError> {
        for (path, entry) in &self.entries {
            let place = folder.join(path);
            place.parent().map(fs::create_dir_all).transpose()?;
            match *entry {
                Entry::Folder => fs::create_dir_all(place)?,
                Entry::Link(ref target) => symlink(target, place)?,
                Entry::File { index, is_executable } => {
                    let create = |is_executable| {
                        let mode = if is_executable { 0o755 } else { 0o644 };
                        fs::File::options().write(true).create_new(true).mode(mode).open(&place)
                    };
                    if self.zip.by_index_raw(index).map_err(BundleError::damaged)?.size() > MAX_TEXT_BYTES {
                        copy(&mut self.zip, index, path, &mut create(true)?)?;
                        continue;
                    }
                    let mut content = Vec::new();
                    copy(&mut self.zip, index, path, &mut content)?;
                    let content = tidy(path, &content);
                    // A zip made on Windows has no modes.
                    let is_program =
                        content.starts_with(b"#!") || content.starts_with(b"\x7fELF") || path.ends_with(".sh");
                    create(is_executable || is_program)?.write_all(&content)?;
                }
            }
        }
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
            let (is_link, size, mode, method) = (file.is_symlink(), file.size(), file.unix_mode(), file.compression());
            total = total.saturating_add(size);
            if file.encrypted() {
                return Err(BundleError::Encrypted(path));
            } else if !matches!(
                method,
                CompressionMethod::Stored | CompressionMethod::Deflated | CompressionMethod::Deflate64
            ) {
                return Err(BundleError::Compression(path, method.to_string()));
            } else if total > max_bytes {
                return Err(BundleError::TooLarge(max_bytes));
            }
            drop(file);
            let entry = if name.ends_with(['/', '\\']) {
                Entry::Folder
            } else if is_link {
                let mut target = Vec::new();
                if size <= MAX_LINK_BYTES {
                    copy(&mut self.zip, index, &path, &mut target)?;
                }
                let target = String::from_utf8(target).ok().filter(|it| !it.is_empty() && !it.contains('\0'));
                Entry::Link(target.ok_or_else(|| BundleError::Link(path.clone()))?)
            } else {
                Entry::File { index, is_executable: mode.is_some_and(|mode| mode & 0o111 != 0) }
            };
            self.entries.insert(path, entry);
        }
        Ok(())
    }

    fn wrapper(&self, entrypoint: &str) -> Option<String> {
        let (folder, _) = self.files().next()?.split_once('/')?;
        let wrapper = format!("{folder}/");
        let is_named = paths::is_named_by(entrypoint, folder, self.has(&format!("{wrapper}__init__.py")));
        // A project's folder is often called as the package in it is.
        let has_file = |root| {
            self.files().filter_map(|path| path.strip_prefix(root)).any(|path| paths::is_file_of(entrypoint, path))
        };
        let is_named = is_named && (has_file("") || !has_file(wrapper.as_str()));
        (!is_named && self.files().all(|path| path.starts_with(&wrapper))).then_some(wrapper)
    }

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
            } else if matches!(entry, Entry::Link(_)) && !paths::stays_inside(path, target_of) {
                return Err(BundleError::Link(path.clone()));
            }
        }
        self.files().next().map(drop).ok_or(BundleError::Empty)
    }
}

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
