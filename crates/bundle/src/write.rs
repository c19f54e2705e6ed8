use std::fs::{self, File};
use std::io::{self, Cursor};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{Bundle, BundleError, Root};

/// Fast, and within a tenth of the default level's size.
const LEVEL: i64 = 3;

/// Zips what is in a folder, with its modes and links. The result passes [`Bundle::open`] under the same limit.
pub fn pack(folder: &Path, max_bytes: u64) -> Result<Vec<u8>, BundleError> {
    let (mut zip, mut total) = (ZipWriter::new(Cursor::new(Vec::new())), 0);
    let mut ahead = vec![String::new()];
    while let Some(parent) = ahead.pop() {
        let mut entries = fs::read_dir(folder.join(&parent))?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, metadata) = (format!("{parent}{}", entry.file_name().display()), entry.metadata()?);
            let options = SimpleFileOptions::default().unix_permissions(metadata.permissions().mode());
            if metadata.is_dir() {
                zip.add_directory(&path, options).map_err(io::Error::from)?;
                ahead.push(path + "/");
            } else if metadata.is_symlink() {
                zip.add_symlink(path, fs::read_link(entry.path())?.to_string_lossy(), options)
                    .map_err(io::Error::from)?;
            } else if metadata.is_file() {
                total += metadata.len();
                if total > max_bytes {
                    return Err(BundleError::TooLarge(max_bytes));
                }
                zip.start_file(path, options.compression_level(Some(LEVEL))).map_err(io::Error::from)?;
                io::copy(&mut File::open(entry.path())?, &mut zip)?;
            }
        }
    }
    let content = zip.finish().map_err(io::Error::from)?.into_inner();
    Bundle::open(&content, Root::At(""), max_bytes)?;
    Ok(content)
}
