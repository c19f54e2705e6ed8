//! The cache's folders. Each is named for its content and appears whole, so servers can share a cache.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, File};
use sha2::{Digest, Sha256};

pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), Digest::chain_update).finalize();
    hex::encode(&hash[..6])
}

fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    let sources = folder.dirs().filter(|folder| !folder.path().ends_with("__pycache__"));
    folder.files().chain(sources.flat_map(files)).collect()
}

pub fn unpack(embedded: &Dir<'_>, cache: &Path, name: &str) -> io::Result<PathBuf> {
    let files = files(embedded);
    let content = files.iter().flat_map(|file| [file.path().as_os_str().as_encoded_bytes(), file.contents()]);
    let folder = cache.join(format!("{name}-{}", fingerprint(content)));
    if !folder.exists() {
        fs::create_dir_all(cache)?;
        let staging = tempfile::tempdir_in(cache)?;
        for file in files {
            let path = staging.path().join(file.path());
            if let Some(parent) = path.parent() {
                fs::create_dir_all(parent)?;
            }
            fs::write(&path, file.contents())?;
            if file.path().starts_with("bin") {
                fs::set_permissions(path, Permissions::from_mode(0o755))?;
            }
        }
        publish(staging.path(), &folder)?;
    }
    Ok(folder)
}

/// Moves a finished folder into place, unless another server was quicker.
pub fn publish(staging: &Path, folder: &Path) -> io::Result<()> {
    make_readable(staging)?;
    match fs::rename(staging, folder) {
        Err(_) if folder.exists() => Ok(()),
        renamed => renamed,
    }
}

pub fn create_readable(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let_all_read(folder)?;
    Ok(())
}

/// Cells run as other users, whatever the server's umask.
pub fn make_readable(path: &Path) -> io::Result<()> {
    if let_all_read(path)? {
        for entry in fs::read_dir(path)? {
            match make_readable(&entry?.path()) {
                // It was another server's temporary file.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                done => done?,
            }
        }
    }
    Ok(())
}

/// Says whether the path is a folder.
fn let_all_read(path: &Path) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(path)?;
    let mode = metadata.permissions().mode();
    let needed = if metadata.is_dir() { 0o555 } else { 0o444 };
    if mode & needed != needed {
        fs::set_permissions(path, Permissions::from_mode(mode | needed))?;
    }
    Ok(metadata.is_dir())
}
