//! What the values of fields may be. Each check names the field and says what it takes.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;

use crate::MAX_TIMEOUT_SECONDS;

/// Leaves room for `-route` in a label of 63 characters.
pub const MAX_FUNCTION_NAME: usize = 57;
pub const MAX_LABEL: usize = 63;
const MAX_ROUTE: usize = 512;
const MAX_FOLDER: usize = 255;
const MAX_ENTRYPOINT: usize = 256;
const MAX_ENV_BYTES: usize = 16 * 1024;
const MAX_TTL_DAYS: i64 = 3650;
pub const METHODS: [&str; 9] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];

#[derive(Debug, thiserror::Error)]
#[error("{field} {rule}")]
pub struct Invalid {
    field: &'static str,
    rule: String,
}

impl Invalid {
    pub(crate) fn new(field: &'static str, rule: impl ToString) -> Self {
        Self { field, rule: rule.to_string() }
    }
}

pub(crate) fn require(holds: bool, field: &'static str, rule: impl Into<String>) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid { field, rule: rule.into() }) }
}

/// Whether the text is a DNS-1123 label.
pub fn is_label(text: &str) -> bool {
    text.len() <= MAX_LABEL && is_word(text)
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !text.starts_with('-')
        && !text.ends_with('-')
}

pub fn label(field: &'static str, text: &str) -> Result<(), Invalid> {
    let rule = format!("must be 1 to {MAX_LABEL} lower-case letters, digits and '-', with no '-' at either end");
    require(is_label(text), field, rule)
}

/// The name of a Secret or ConfigMap, or a host's.
pub fn subdomain(field: &'static str, text: &str) -> Result<(), Invalid> {
    let rule = "must be up to 253 lower-case letters, digits, '-' and '.', with a letter or digit at either end";
    require(text.len() <= 253 && text.split('.').all(is_word), field, rule)
}

/// A key of a Secret or ConfigMap, which becomes a file's name.
pub fn data_key(key: &str) -> Result<(), Invalid> {
    let is_key = (1..=253).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && key != "."
        && !key.starts_with("..");
    require(is_key, "data", format!("key {key:.64?} must be up to 253 letters, digits and -_. and not start with '..'"))
}

/// A folder within another.
pub fn folder(field: &'static str, path: &str) -> Result<(), Invalid> {
    let is_part = |part: &str| !matches!(part, "" | ".") && !part.starts_with("..");
    let is_inside = path.strip_suffix('/').unwrap_or(path).split('/').all(is_part);
    let is_plain = path.len() <= MAX_FOLDER && !path.contains(|letter: char| letter == '\\' || letter.is_control());
    let rule = format!("must be a relative path of at most {MAX_FOLDER} bytes, with no '..' and no backslash");
    require(is_inside && is_plain, field, rule)
}

/// Whether the text has only letters, digits and `-_.`, with a letter or digit at either end.
fn is_token(text: &str) -> bool {
    let is_end = |character: char| character.is_ascii_alphanumeric();
    let is_inner = |character: char| is_end(character) || "-_.".contains(character);
    text.starts_with(is_end) && text.ends_with(is_end) && text.chars().all(is_inner)
}

/// The name of a Kafka topic.
pub fn topic(field: &'static str, text: &str) -> Result<(), Invalid> {
    let rule = "must be 2 to 249 letters, digits and -_. with a letter or digit at either end";
    require((2..=249).contains(&text.len()) && is_token(text), field, rule)
}

/// The domain, if any, and the name in the key of a label or an annotation.
pub(crate) fn split_key(key: &str) -> (Option<&str>, &str) {
    match key.split_once('/') {
        Some((domain, name)) => (Some(domain), name),
        None => (None, key),
    }
}

/// A Kubernetes label.
pub fn label_pair(field: &'static str, key: &str, value: &str) -> Result<(), Invalid> {
    let (domain, name) = split_key(key);
    let is_part = |text: &str| text.len() <= MAX_LABEL && is_token(text);
    let is_key = is_part(name) && domain.is_none_or(|domain| subdomain(field, domain).is_ok());
    require(is_key && (value.is_empty() || is_part(value)), field, format!("entry {key:.64?} is not a valid label"))
}

/// A lifetime such as `30m`, `12h` or `7d`.
pub fn ttl(text: &str) -> Result<SignedDuration, Invalid> {
    let minutes = [("m", 1), ("h", 60), ("d", 24 * 60)].into_iter().find_map(|(unit, minutes)| {
        let digits = text.strip_suffix(unit).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        digits.parse::<i64>().ok()?.checked_mul(minutes)
    });
    let rule = format!("must be a positive whole number and m, h or d, such as 30m, and at most {MAX_TTL_DAYS}d");
    let minutes = minutes.filter(|minutes| (1..=MAX_TTL_DAYS * 24 * 60).contains(minutes));
    minutes.map(SignedDuration::from_mins).ok_or(Invalid::new("ttl", rule))
}

/// A time such as `500ms` or `1h30m`.
pub fn duration(text: &str) -> Option<Duration> {
    text.parse::<SignedDuration>().ok()?.try_into().ok()
}

/// The same with `d` for 24 hours, such as `7d`. It may be 0.
pub fn span(field: &'static str, text: &str) -> Result<Duration, Invalid> {
    let span = if text == "0" { Ok(jiff::Span::new()) } else { text.parse::<jiff::Span>() };
    let time = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let time = time.ok().filter(|time| time.as_hours() <= MAX_TTL_DAYS * 24).and_then(|time| time.try_into().ok());
    time.ok_or_else(|| {
        Invalid::new(field, format!("must be a time such as 90s, 1h30m or 7d, and at most {MAX_TTL_DAYS}d"))
    })
}

pub fn method(method: &str) -> Result<(), Invalid> {
    require(METHODS.contains(&method), "method", format!("must be one of {}", METHODS.join(", ")))
}

pub fn subpath(subpath: &str) -> Result<(), Invalid> {
    let is_url = subpath.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~:@+=,?&%!$'()*;".contains(&byte));
    let rule = format!("must be a path and query of at most {MAX_ROUTE} characters, percent-encoded");
    require(is_url && subpath.len() <= MAX_ROUTE, "subpath", rule)
}

pub fn function_name(name: &str) -> Result<(), Invalid> {
    require(
        is_label(name) && name.len() <= MAX_FUNCTION_NAME,
        "name",
        format!("must be 1 to {MAX_FUNCTION_NAME} lower-case letters, digits and '-', with no '-' at either end"),
    )
}

pub fn route(route: &str) -> Result<(), Invalid> {
    require(route.starts_with('/'), "route", "must start with '/'")?;
    require(route.len() <= MAX_ROUTE, "route", format!("must be at most {MAX_ROUTE} characters"))?;
    require(
        route.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~:@+=,".contains(&byte)),
        "route",
        "may hold only letters, digits and /-._~:@+=,",
    )?;
    require(
        !route.contains("//") && !route.split('/').any(|segment| matches!(segment, "." | "..")),
        "route",
        "must have no empty, '.' or '..' segment",
    )
}

pub fn methods(methods: &[String]) -> Result<(), Invalid> {
    require(
        !methods.is_empty() && methods.iter().all(|method| METHODS.contains(&method.as_str())),
        "methods",
        format!("must list one or more of {}", METHODS.join(", ")),
    )
}

pub fn timeout(seconds: i64) -> Result<(), Invalid> {
    require(
        (1..=MAX_TIMEOUT_SECONDS.into()).contains(&seconds),
        "timeout",
        format!("must be from 1 to {MAX_TIMEOUT_SECONDS} seconds"),
    )
}

pub fn entrypoint(entrypoint: &str) -> Result<(), Invalid> {
    require(
        entrypoint.len() <= MAX_ENTRYPOINT && !entrypoint.chars().any(|c| c.is_control() || c.is_whitespace()),
        "entrypoint",
        format!("must be at most {MAX_ENTRYPOINT} characters, with no spaces"),
    )
}

pub fn env(variables: &BTreeMap<String, String>) -> Result<(), Invalid> {
    for (name, value) in variables {
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && name.starts_with(|first: char| !first.is_ascii_digit());
        require(is_name, "env", format!("name {name:.64?} must be letters, digits and '_', not led by a digit"))?;
        require(!value.contains('\0'), "env", format!("value of {name:.64} must have no NUL character"))?;
    }
    let size = serde_json::to_vec(variables).map_or(usize::MAX, |json| json.len());
    require(size <= MAX_ENV_BYTES, "env", format!("must be at most {} KiB as JSON", MAX_ENV_BYTES / 1024))
}
