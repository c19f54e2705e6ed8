//! Making zips.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Cursor};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::read::Entry;
use crate::{Bundle, BundleError, Root, parallel, paths};

/// Fast, and within a tenth of the default level's size.
pub(crate) const LEVEL: i64 = 3;
const READ_BYTES: usize = 128 * 1024;

/// Zips what is in a folder, with its modes and links. The result passes [`Bundle::open`] under the same limit.
pub fn pack(folder: &Path, max_bytes: u64) -> Result<Vec<u8>, BundleError> {
    let mut found = Vec::new();
    let mut unvisited = vec![String::new()];
    while let Some(parent) = unvisited.pop() {
        let mut entries = fs::read_dir(folder.join(&parent))?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = format!("{parent}{}", entry.file_name().display());
            if entry.file_type()?.is_dir() {
                unvisited.push(format!("{name}/"));
            }
            found.push((name, entry.path()));
        }
    }
    pack_paths(found, max_bytes)
}

/// Zips files, links and folders (without what is in them), each under the name that it is given. The same files
/// give the same bytes, whenever they were written.
pub fn pack_paths(paths: impl IntoIterator<Item = (String, PathBuf)>, max_bytes: u64) -> Result<Vec<u8>, BundleError> {
    let mut entries = Vec::new();
    let mut total = 0;
    for (name, path) in paths {
        let metadata = fs::symlink_metadata(&path).map_err(|error| unreadable(&name, &error))?;
        total += if metadata.is_file() { metadata.len() } else { 0 };
        if total > max_bytes {
            return Err(BundleError::TooLarge(max_bytes));
        }
        entries.push((name, path, metadata));
    }
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for part in parallel::map_batches(&entries, pack_batch)? {
        zip.merge_archive(part).map_err(io::Error::from)?;
    }
    let content = zip.finish().map_err(io::Error::from)?.into_inner();
    Bundle::open(&content, Root::At(""), max_bytes)?;
    Ok(content)
}

fn pack_batch(entries: &[(String, PathBuf, Metadata)]) -> Result<ZipArchive<Cursor<Vec<u8>>>, BundleError> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, path, metadata) in entries {
        let options = SimpleFileOptions::default().unix_permissions(metadata.permissions().mode());
        if metadata.is_dir() {
            zip.add_directory(name, options).map_err(io::Error::from)?;
        } else if metadata.is_symlink() {
            zip.add_symlink(name, fs::read_link(path)?.to_string_lossy(), options).map_err(io::Error::from)?;
        } else if metadata.is_file() {
            let file = File::open(path).map_err(|error| unreadable(name, &error))?;
            zip.start_file(name, options.compression_level(Some(LEVEL))).map_err(io::Error::from)?;
            io::copy(&mut BufReader::with_capacity(READ_BYTES, file), &mut zip)?;
        }
    }
    Ok(zip.finish_into_readable().map_err(io::Error::from)?)
}

fn unreadable(name: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {name:?}: {error}"))
}

impl Bundle<'_> {
    /// A zip of the paths that pass the test, as they are named from the root. Nothing is compressed again.
    pub fn repack(&mut self, keep: impl Fn(&str) -> bool) -> Result<Vec<u8>, BundleError> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        self.copy_into(&mut zip, keep)?;
        Ok(zip.finish().map_err(io::Error::from)?.into_inner())
    }

    fn copy_into(&mut self, zip: &mut ZipWriter<Cursor<Vec<u8>>>, keep: impl Fn(&str) -> bool) -> io::Result<()> {
        for (path, entry) in self.entries.iter().filter(|(path, _)| keep(path)) {
            match entry {
                Entry::Folder => zip.add_directory(path, SimpleFileOptions::default())?,
                Entry::Link(target) => zip.add_symlink(path, target, SimpleFileOptions::default())?,
                &Entry::File { index, .. } => zip.raw_copy_file_rename(self.zip.by_index_raw(index)?, path)?,
            }
        }
        Ok(())
    }
}

/// One zip with a build's code and its layer. Where both have a path, the code's stands.
pub fn flatten(code: &[u8], layer: &[u8]) -> Result<Vec<u8>, BundleError> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::with_capacity(code.len() + layer.len())));
    let mut code = Bundle::open(code, Root::At(""), u64::MAX)?;
    code.copy_into(&mut zip, |_| true)?;
    let folders: HashSet<_> = code.entries.keys().flat_map(|path| paths::parents(path)).collect();
    let is_taken = |path: &str| {
        code.entries.contains_key(path) || folders.contains(path) || paths::parents(path).any(|parent| code.has(parent))
    };
    Bundle::open(layer, Root::At(""), u64::MAX)?.copy_into(&mut zip, |path| !is_taken(path))?;
    Ok(zip.finish().map_err(io::Error::from)?.into_inner())
}

/// A zip with the entries of `top` that pass the test, and those of `base` that do not. None is compressed again.
pub fn overlay(base: &[u8], top: &[u8], is_from_top: impl Fn(&str) -> bool) -> Result<Vec<u8>, BundleError> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::with_capacity(base.len())));
    for (layer, is_top) in [(base, false), (top, true)] {
        let mut layer = ZipArchive::new(Cursor::new(layer)).map_err(BundleError::damaged)?;
        for index in 0..layer.len() {
            let file = layer.by_index_raw(index).map_err(BundleError::damaged)?;
            if !file.is_dir() && is_from_top(&String::from_utf8_lossy(file.name_raw())) == is_top {
                zip.raw_copy_file(file).map_err(io::Error::from)?;
            }
        }
    }
    Ok(zip.finish().map_err(io::Error::from)?.into_inner())
}
