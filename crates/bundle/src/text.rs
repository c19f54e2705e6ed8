//! Source files as editors on Windows save them.

use std::borrow::Cow;

use meitner_resources::Language;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The text, if it is UTF-16 with a byte-order mark, as PowerShell's `>` writes it.
pub fn from_utf16(content: &[u8]) -> Option<String> {
    let ([mark, units @ ..], []) = content.as_chunks::<2>() else { return None };
    let unit = match mark {
        [0xFF, 0xFE] => u16::from_le_bytes,
        [0xFE, 0xFF] => u16::from_be_bytes,
        _ => return None,
    };
    char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

/// Mends what no interpreter would read: source in UTF-16, and scripts with a byte-order mark or CRLF. All else is
/// left as it is.
pub fn tidy<'a>(path: &str, content: &'a [u8]) -> Cow<'a, [u8]> {
    let is_source = Language::ALL.into_iter().any(|language| language.has_file(path) || path == language.manifest());
    let content =
        is_source.then(|| from_utf16(content)).flatten().map_or(content.into(), |text| Cow::from(text.into_bytes()));
    let unmarked = content.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&content);
    let is_script = unmarked.starts_with(b"#!") || Language::Binary.has_file(path);
    match is_script.then(|| str::from_utf8(unmarked).ok()).flatten() {
        Some(script) if script.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) => {
            script.replace("\r\n", "\n").into_bytes().into()
        }
        // PHP would print the mark.
        _ if unmarked.len() < content.len() && (is_script || Language::Php.has_file(path)) => unmarked.to_vec().into(),
        _ => content,
    }
}
