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

/// A file with `#` comments, with `\n` between its lines.
///
/// Garbled text is refused, because it would be stored so, or an ignore file would match nothing.
pub fn read(file: &Path) -> Result<String> {
    let opened = File::open(file).map_err(Error::file("read", file))?;
    let mut content = Vec::new();
    opened.take(MAX_BYTES + 1).read_to_end(&mut content).map_err(Error::file("read", file))?;
    if content.len() as u64 > MAX_BYTES {
        fail!("{} is over the limit of {}", file.display(), Size(MAX_BYTES));
    }
    // Files that were joined have a byte-order mark each.
    let text = decode(&content).replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n");
    for (line, number) in text.lines().zip(1..) {
        let before_comment = line.split('#').next().unwrap_or_default();
        if before_comment.contains(['\0', char::REPLACEMENT_CHARACTER]) {
            fail!("{}:{number}: this is not UTF-8; save the file as UTF-8", file.display());
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(content: &[u8]) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        read(file.path())
    }

    #[test]
    fn only_a_comment_may_be_in_another_encoding() {
        assert_eq!(read_bytes(b"a: b\r\n# caf\xe9\r\n").unwrap(), "a: b\n# caf\u{fffd}\n");
        for garbled in [&b"# first\na: caf\xe9\n"[..], b"# first\n.\0e\0n\0v\0"] {
            assert!(read_bytes(garbled).unwrap_err().to_string().contains(":2: this is not UTF-8"));
        }
    }
}
