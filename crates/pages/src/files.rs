//! The embedded files. Each is hashed and compressed when it is first asked for.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{LazyLock, OnceLock};

use flate2::Compression;
use flate2::bufread::GzEncoder;
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

static SRC: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../web/src");
static VENDOR: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../web/vendor");

pub struct File {
    pub content: &'static [u8],
    pub media_type: &'static str,
    tag: OnceLock<String>,
    gzipped: OnceLock<Option<Vec<u8>>>,
}

impl File {
    /// Its ETag, which is weak because it stands for both encodings.
    pub fn tag(&self) -> &str {
        self.tag.get_or_init(|| format!("W/\"{}\"", hex::encode(&Sha256::digest(self.content)[..12])))
    }

    /// `None` if that is no smaller.
    pub fn gzipped(&self) -> Option<&[u8]> {
        let compress = || {
            let mut packed = Vec::new();
            GzEncoder::new(self.content, Compression::default()).read_to_end(&mut packed).ok()?;
            (packed.len() < self.content.len()).then_some(packed)
        };
        self.gzipped.get_or_init(compress).as_deref()
    }
}

/// By its path in `web/`.
pub fn find(path: &str) -> Option<&'static File> {
    static FILES: LazyLock<HashMap<String, File>> = LazyLock::new(|| {
        let mut files = HashMap::new();
        add(&mut files, "src", &SRC);
        add(&mut files, "vendor", &VENDOR);
        files
    });
    FILES.get(path)
}

fn add(files: &mut HashMap<String, File>, root: &str, folder: &'static Dir) {
    for inner in folder.dirs() {
        add(files, root, inner);
    }
    for file in folder.files() {
        let extension = file.path().extension().and_then(|extension| extension.to_str());
        let Some(media_type) = extension.and_then(media_type) else { continue };
        let served = File { content: file.contents(), media_type, tag: OnceLock::new(), gzipped: OnceLock::new() };
        files.insert(format!("{root}/{}", file.path().display()), served);
    }
}

/// Files of any other kind are not served.
fn media_type(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "txt" => "text/plain; charset=utf-8",
        "svg" => "image/svg+xml",
        "woff2" => "font/woff2",
        _ => return None,
    })
}
