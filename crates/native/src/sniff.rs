//! A content type for output that comes with none.

const SIGNATURES: [(&[u8], &str); 6] = [
    (b"\x89PNG\r\n", "image/png"),
    (b"\xFF\xD8\xFF", "image/jpeg"),
    (b"GIF8", "image/gif"),
    (b"%PDF-", "application/pdf"),
    (b"PK\x03\x04", "application/zip"),
    (b"\x1F\x8B\x08", "application/x-gzip"),
];
const HTML_TAGS: [&str; 13] =
    ["!doctype html", "html", "head", "body", "title", "script", "style", "div", "table", "h1", "p", "a", "!--"];

pub fn content_type(content: &[u8]) -> &'static str {
    let start = content[..content.len().min(512)].trim_ascii_start().to_ascii_lowercase();
    let opens = |tag: &&str| {
        let rest = start.strip_prefix(b"<").and_then(|rest| rest.strip_prefix(tag.as_bytes()));
        matches!(rest, Some([b' ' | b'>', ..]))
    };
    if let Some((_, kind)) = SIGNATURES.iter().find(|(signature, _)| content.starts_with(signature)) {
        kind
    } else if HTML_TAGS.iter().any(opens) {
        "text/html; charset=utf-8"
    } else if start.starts_with(b"<?xml") {
        "text/xml; charset=utf-8"
    } else if start.iter().any(|&byte| byte < b' ' && !byte.is_ascii_whitespace() && byte != 0x1B) {
        "application/octet-stream"
    } else {
        "text/plain; charset=utf-8"
    }
}
