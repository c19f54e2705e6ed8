//! `Set-Cookie`, split as a browser splits it. What is not changed stays byte for byte as it was.

use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderValue};

/// Splits at the first `=`, and trims both sides.
pub fn name_and_value(part: &[u8]) -> (&[u8], &[u8]) {
    let mut halves = part.splitn(2, |&byte| byte == b'=');
    let name = halves.next().unwrap_or_default();
    let value = halves.next().unwrap_or_default();
    (name.trim_ascii(), value.trim_ascii())
}

pub fn parts(header: &[u8]) -> impl Iterator<Item = &[u8]> {
    header.split(|&byte| byte == b';')
}

pub fn is_named(part: &[u8], names: &[&str]) -> bool {
    names.iter().any(|name| name_and_value(part).0.eq_ignore_ascii_case(name.as_bytes()))
}

/// Each value that the cookie gives this attribute. The last counts.
pub fn attribute<'a>(cookie: &'a [u8], name: &'static str) -> impl Iterator<Item = &'a [u8]> {
    parts(cookie).skip(1).filter(move |part| is_named(part, &[name])).map(|part| name_and_value(part).1)
}

pub fn without(cookie: &[u8], attributes: &[&str]) -> Vec<u8> {
    let kept = parts(cookie).enumerate().filter(|&(index, part)| index == 0 || !is_named(part, attributes));
    kept.map(|(_, part)| part).collect::<Vec<_>>().join(&b';')
}

pub fn rewrite(headers: &mut HeaderMap, change: impl Fn(&[u8]) -> Vec<u8>) {
    if !headers.contains_key(SET_COOKIE) {
        return;
    }
    for (_, cookie) in headers.iter_mut().filter(|(name, _)| *name == SET_COOKIE) {
        *cookie = HeaderValue::from_bytes(&change(cookie.as_bytes())).unwrap_or(HeaderValue::from_static(""));
    }
}
