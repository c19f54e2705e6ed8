//! Making zips.

use std::fs::{self, File};
use std::io::{self, Cursor};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::{Bundle, BundleError, Root};

/// Fast, and within a tenth of the default level's size.
const LEVEL: i64 = 3;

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
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut total = 0;
    for (name, path) in paths {
        let unreadable = |error: io::Error| io::Error::new(error.kind(), format!("cannot read {name:?}: {error}"));
        let metadata = fs::symlink_metadata(&path).map_err(unreadable)?;
        let options = SimpleFileOptions::default().unix_permissions(metadata.permissions().mode());
        if metadata.is_dir() {
            zip.add_directory(name, options).map_err(io::Error::from)?;
        } else if metadata.is_symlink() {
            zip.add_symlink(name, fs::read_link(path)?.to_string_lossy(), options).map_err(io::Error::from)?;
        } else if metadata.is_file() {
            total += metadata.len();
            if total > max_bytes {
                return Err(BundleError::TooLarge(max_bytes));
            }
            let mut file = File::open(path).map_err(unreadable)?;
            zip.start_file(name, options.compression_level(Some(LEVEL))).map_err(io::Error::from)?;
            io::copy(&mut file, &mut zip)?;
        }
    }
    let content = zip.finish().map_err(io::Error::from)?.into_inner();
    Bundle::open(&content, Root::At(""), max_bytes)?;
    Ok(content)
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
