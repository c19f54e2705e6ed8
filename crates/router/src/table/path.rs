//! A request's path. Routes match it decoded, and the function gets its part as it was sent.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Decoded<'a> {
    sent: &'a str,
    bytes: Cow<'a, [u8]>,
}

/// A path, or the end of one.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    sent: &'a str,
    pub bytes: &'a [u8],
}

impl<'a> Decoded<'a> {
    pub fn new(sent: &'a str) -> Self {
        Self { sent, bytes: percent_decode_str(sent).into() }
    }

    pub fn path(&self) -> Path<'_> {
        Path { sent: self.sent, bytes: &self.bytes }
    }
}

impl<'a> Path<'a> {
    /// What follows the first `length` decoded bytes, or else `/`.
    pub fn after(self, length: usize) -> Self {
        let Some(bytes @ [_, ..]) = self.bytes.get(length..) else { return Self { sent: "/", bytes: b"/" } };
        let mut start = 0;
        for _ in 0..length {
            start += match self.sent.as_bytes().get(start..) {
                Some([b'%', high, low, ..]) if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => 3,
                _ => 1,
            };
        }
        Self { sent: self.sent.get(start..).unwrap_or("/"), bytes }
    }

    /// Splits `/first/rest` into `first` and `/rest`.
    pub fn split_first(self) -> Option<(&'a str, Self)> {
        let first = self.bytes.strip_prefix(b"/")?.split(|&byte| byte == b'/').next()?;
        Some((str::from_utf8(first).ok()?, self.after(1 + first.len())))
    }

    /// This path below a route's, as it would be sent.
    pub fn below(self, route: &str) -> String {
        if self.bytes == b"/" {
            return percent_encode(route.as_bytes(), ESCAPED).to_string();
        }
        format!("{}{}", percent_encode(route.trim_end_matches('/').as_bytes(), ESCAPED), self.sent)
    }

    pub fn for_function(self) -> String {
        match self.sent.get(3..) {
            // It was split at a slash that was sent as `%2F`.
            Some(rest) if self.sent.starts_with('%') => format!("/{rest}"),
            _ => self.sent.into(),
        }
    }

    /// The path without empty, `.` and `..` segments, if it has any.
    pub fn cleaned(self) -> Option<String> {
        let inner = self.bytes.strip_prefix(b"/").filter(|inner| !inner.is_empty())?;
        let (inner, end) = inner.strip_suffix(b"/").map_or((inner, ""), |inner| (inner, "/"));
        let segments = inner.split(|&byte| byte == b'/');
        if !segments.clone().any(|segment| matches!(segment, b"" | b"." | b"..")) {
            return None;
        }
        let mut kept = Vec::new();
        for segment in segments {
            match segment {
                b"" | b"." => {}
                b".." => {
                    kept.pop();
                }
                name => kept.push(percent_encode(name, ESCAPED).to_string()),
            }
        }
        Some(if kept.is_empty() { "/".into() } else { format!("/{}{end}", kept.join("/")) })
    }
}
