//! How each function of a cell finds its own files at the same paths: those are links through a descriptor that its processes inherit.

use std::path::{Path, PathBuf};

/// Not a round number, which a script might choose for a file of its own, as in `exec 200>lock`.
pub const DESCRIPTOR: i32 = 237;
/// Each folder in a cell's root that is a function's own, and where it is in the function's home.
pub const FOLDERS: [(&str, &str); 3] = [("tmp", "tmp"), ("secrets", "mounts/secrets"), ("configs", "mounts/configs")];

/// Leads to this part of the home of whichever process follows it.
pub fn path(part: &str) -> PathBuf {
    format!("/proc/self/fd/{DESCRIPTOR}/{part}").into()
}

/// The links that a cell with this root needs, each with its target.
pub fn links(root: &Path) -> [(PathBuf, PathBuf); 3] {
    FOLDERS.map(|(name, part)| (root.join(name), path(part)))
}
