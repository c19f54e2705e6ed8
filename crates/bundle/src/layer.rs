//! Joins an unpacked layer to the code that runs on it.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

/// Gives the code's folder a link to each file and folder in the layer's root, unless it has something of that name.
pub fn link_layer(layer: &Path, code: &Path) -> io::Result<()> {
    for entry in fs::read_dir(layer)? {
        let entry = entry?;
        match symlink(entry.path(), code.join(entry.file_name())) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            linked => linked?,
        }
    }
    Ok(())
}

/// Takes those links away again.
pub fn unlink_layer(layer: &Path, code: &Path) -> io::Result<()> {
    for entry in fs::read_dir(code)? {
        let path = entry?.path();
        if fs::read_link(&path).is_ok_and(|target| target.parent() == Some(layer)) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
