//! The files of an OCI image, as a zip.

use std::collections::HashSet;
use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use tar::{Archive, Entry, EntryType};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::write::LEVEL;
use crate::{Bundle, BundleError, MAX_ENTRIES, Root, paths};

/// A file with this before its name deletes that name from the layers below.
const WHITEOUT: &str = ".wh.";
/// And one with this name empties its folder.
const OPAQUE: &str = ".wh..wh..opq";
/// Of all layers, in the folder or not.
const MAX_NAMES: usize = 4 * MAX_ENTRIES;

/// A tar, which may be compressed with gzip.
pub struct ImageLayer<B> {
    pub content: B,
    pub is_compressed: bool,
}

/// What the layers above have settled.
#[derive(Default)]
struct Cover {
    /// Each of these paths is taken or deleted.
    taken: HashSet<String>,
    /// Nothing below these is to be seen.
    closed: HashSet<String>,
}

impl Cover {
    fn hides(&self, path: &str) -> bool {
        self.taken.contains(path) || paths::parents(path).chain([""]).any(|parent| self.closed.contains(parent))
    }
}

/// Zips what the layers, lowest first, make of a folder. An empty one is the root. They may unpack to `max_bytes`.
pub fn flatten_image(
    layers: &[ImageLayer<impl AsRef<[u8]>>],
    folder: &str,
    max_bytes: u64,
) -> Result<Vec<u8>, BundleError> {
    let folder = paths::clean(folder)?.map(|folder| folder + "/").unwrap_or_default();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut cover = Cover::default();
    let mut room = max_bytes;
    for layer in layers.iter().rev() {
        let content = layer.content.as_ref();
        let tar: Box<dyn Read> =
            if layer.is_compressed { Box::new(MultiGzDecoder::new(content)) } else { Box::new(content) };
        let mut tar = tar.take(room);
        let added = add_layer(&mut zip, &mut tar, &folder, &mut cover);
        room = tar.limit();
        if room == 0 {
            return Err(BundleError::TooLarge(max_bytes));
        }
        added?;
    }
    let content = zip.finish().map_err(io::Error::from)?.into_inner();
    Bundle::open(&content, Root::At(""), max_bytes)?;
    Ok(content)
}

type Zip = ZipWriter<Cursor<Vec<u8>>>;

fn add_layer(zip: &mut Zip, tar: impl Read, folder: &str, cover: &mut Cover) -> Result<(), BundleError> {
    // A layer's whiteouts hide nothing of its own.
    let mut own = Cover::default();
    for entry in Archive::new(tar).entries()? {
        let mut entry = entry?;
        let Some(path) = path_of(&entry.path_bytes())? else { continue };
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", &path));
        if cover.taken.len() + own.taken.len() + cover.closed.len() + own.closed.len() > MAX_NAMES {
            return Err(BundleError::TooMany);
        } else if name == OPAQUE {
            own.closed.insert(parent.into());
        } else if let Some(deleted) = name.strip_prefix(WHITEOUT) {
            let deleted = if parent.is_empty() { deleted.into() } else { format!("{parent}/{deleted}") };
            own.taken.insert(deleted.clone());
            own.closed.insert(deleted);
        } else if !cover.hides(&path) {
            if let Some(name) = path.strip_prefix(folder) {
                add_entry(zip, &mut entry, name, folder)?;
            }
            if !entry.header().entry_type().is_dir() {
                own.closed.insert(path.clone());
            }
            own.taken.insert(path);
        }
    }
    cover.taken.extend(own.taken);
    cover.closed.extend(own.closed);
    Ok(())
}

/// Some tools write an image's paths from its root.
fn path_of(name: &[u8]) -> Result<Option<String>, BundleError> {
    paths::clean(String::from_utf8_lossy(name).trim_start_matches('/'))
}

fn add_entry(zip: &mut Zip, entry: &mut Entry<'_, impl Read>, name: &str, folder: &str) -> Result<(), BundleError> {
    let options = SimpleFileOptions::default().unix_permissions(entry.header().mode()?);
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    let added = match entry.header().entry_type() {
        EntryType::Directory => zip.add_directory(name, options),
        EntryType::Symlink => zip.add_symlink(name, String::from_utf8_lossy(&target), options),
        EntryType::Link => {
            let original = path_of(&target)?.unwrap_or_default();
            let original = original.strip_prefix(folder).ok_or_else(|| BundleError::Link(name.into()))?;
            // Not a copy, of which a small layer could ask for very many.
            zip.add_symlink(name, "../".repeat(name.matches('/').count()) + original, options)
        }
        EntryType::Regular | EntryType::Continuous => {
            zip.start_file(name, options.compression_level(Some(LEVEL))).map_err(io::Error::from)?;
            io::copy(entry, zip)?;
            Ok(())
        }
        // Devices and pipes are no code.
        _ => Ok(()),
    };
    Ok(added.map_err(io::Error::from)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A content that starts with `->` makes a link.
    fn layer(files: &[(&str, &str)]) -> ImageLayer<Vec<u8>> {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(0);
            if let Some(target) = content.strip_prefix("->") {
                header.set_entry_type(EntryType::Symlink);
                tar.append_link(&mut header, path, target).unwrap();
            } else {
                header.set_size(content.len() as u64);
                tar.append_data(&mut header, path, content.as_bytes()).unwrap();
            }
        }
        ImageLayer { content: tar.into_inner().unwrap(), is_compressed: false }
    }

    #[test]
    fn upper_layers_replace_and_delete_what_is_below_and_only_the_folder_is_kept() {
        let layers = [
            layer(&[("app/a", "old"), ("app/gone/b", "b"), ("app/lib/c", "c"), ("app/d", "d"), ("bin/sh", "->/x")]),
            layer(&[("./app/a", "new"), ("app/.wh.gone", ""), ("app/lib/.wh..wh..opq", ""), ("app/lib/e", "e")]),
        ];
        let zip = flatten_image(&layers, "app", 1 << 20).unwrap();
        let mut bundle = Bundle::open(&zip, Root::At(""), u64::MAX).unwrap();
        assert_eq!(bundle.files().collect::<Vec<_>>(), ["a", "d", "lib/e"]);
        assert_eq!(bundle.read("a").unwrap(), b"new");
    }

    #[test]
    fn a_link_that_leads_outside_an_empty_folder_and_too_much_are_refused() {
        let layers = [layer(&[("a", &"a".repeat(4096)), ("b", "->/etc/passwd")])];
        assert!(matches!(flatten_image(&layers, "", 1 << 20), Err(BundleError::Link(_))));
        assert!(matches!(flatten_image(&layers, "app", 1 << 20), Err(BundleError::Empty)));
        assert!(matches!(flatten_image(&layers, "", 4096), Err(BundleError::TooLarge(_))));
    }
}
