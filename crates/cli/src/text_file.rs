//! The one place where bytes become text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use meitner_resources::quantity::Size;

use crate::{Error, Result, fail};

const MAX_BYTES: u64 = 16 << 20;

/// UTF-8, or what a byte-order mark says.
pub fn decode(content: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    text.into_owned()
}

pub fn read(file: &Path) -> Result<String> {
    let opened = File::open(file).map_err(Error::file("read", file))?;
    let mut content = Vec::new();
    opened.take(MAX_BYTES + 1).read_to_end(&mut content).map_err(Error::file("read", file))?;
    if content.len() as u64 > MAX_BYTES {
        fail!("{} is over the limit of {}", file.display(), Size(MAX_BYTES));
    }
    Ok(decode(&content))
}
