//! What the values of fields may be. Each check names the field and says what it takes.

use std::collections::BTreeMap;

use crate::{Function, MAX_TIMEOUT_SECONDS, Object};

/// Leaves room for `-route` in a label of 63 characters.
pub const MAX_FUNCTION_NAME: usize = 57;
pub const MAX_LABEL: usize = 63;
const MAX_ROUTE: usize = 512;
const MAX_ENTRYPOINT: usize = 256;
const MAX_ENV_BYTES: usize = 16 * 1024;
const METHODS: [&str; 9] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];

#[derive(Debug, thiserror::Error)]
#[error("{field} {rule}")]
pub struct Invalid {
    field: &'static str,
    rule: String,
}

fn require(holds: bool, field: &'static str, rule: impl Into<String>) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid { field, rule: rule.into() }) }
}

/// Whether the text is a DNS-1123 label.
pub fn is_label(text: &str) -> bool {
    (1..=MAX_LABEL).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !text.starts_with('-')
        && !text.ends_with('-')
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

/// What must hold before a function runs, however it was written.
pub fn function(function: &Function) -> Result<(), Invalid> {
    let spec = &function.spec;
    let is_own = |namespace: &str| namespace.is_empty() || namespace == function.namespace();
    let package = spec.package.packageref.as_ref().and_then(|reference| reference.namespace.as_deref());
    require(is_own(&spec.environment.namespace), "environment", "must be in the function's own namespace")?;
    require(package.is_none_or(is_own), "package", "must be in the function's own namespace")?;
    require(is_label(spec.package_name()), "package", "must name a Package")?;
    entrypoint(spec.entrypoint().unwrap_or_default())?;
    env(&function
        .env()
        .map_err(|error| Invalid { field: "env", rule: format!("must be an object of text: {error}") })?)
}
