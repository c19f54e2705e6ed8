//! Text files with `#` comments, as any editor saves them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use meitner_resources::quantity::Size;

use crate::{Error, Result};

const MAX_BYTES: u64 = 16 << 20;

/// The text, with `\n` between lines and no byte-order mark.
pub fn decode(content: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    // Files that were joined have a mark each.
    text.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n")
}

pub fn read(file: &Path) -> Result<String> {
    let mut content = Vec::new();
    let read = File::open(file).and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut content));
    if read.map_err(Error::file("read", file))? as u64 > MAX_BYTES {
        return Err(Error::failed(format!("{} is over the limit of {}", file.display(), Size(MAX_BYTES))));
    }
    let text = decode(&content);
    // A comment may be in any encoding.
    let is_garbled = |line: &str| line.chars().take_while(|&it| it != '#').any(|it| matches!(it, '\0' | '\u{fffd}'));
    match text.lines().position(is_garbled) {
        Some(at) => {
            Err(Error::failed(format!("{}:{}: this is not UTF-8; save the file as UTF-8", file.display(), at + 1)))
        }
        None => Ok(text),
    }
}
