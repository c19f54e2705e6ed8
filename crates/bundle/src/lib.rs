//! A function's files, in and out of zips. A zip as people make it on any system reads like a clean one.

mod error;
mod image;
mod layer;
mod parallel;
mod paths;
mod read;
#[cfg(test)]
mod tests;
mod text;
mod write;

pub use error::BundleError;
pub use image::{ImageLayer, flatten_image};
pub use layer::{link_layer, unlink_layer};
pub use read::{Bundle, Root, stamp};
pub use text::tidy;
pub use write::{flatten, overlay, pack, pack_paths};

/// The most files, folders and links in one archive.
pub const MAX_ENTRIES: usize = 60_000;
const MAX_LINKS: usize = 2000;

/// What tells a package's [root](Root::For): its entrypoint, or else the first path in its command.
pub fn root_hint<'a>(entrypoint: &'a str, command: Option<&'a str>) -> &'a str {
    let path = command.and_then(|command| command.split_whitespace().find(|word| word.contains('/')));
    path.filter(|_| entrypoint.is_empty()).unwrap_or(entrypoint)
}

pub fn is_zip(content: &[u8]) -> bool {
    // With entries; with none; and the mark that a tool puts before an archive that it might have split.
    [b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08"].iter().any(|magic| content.starts_with(*magic))
}
