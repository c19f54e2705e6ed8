use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use meitner_resources::{Namespace, Object, QuotaOverrides, annotations};
use serde::{Deserialize, Serialize};

use crate::Policy;

/// What a suspended tenant's calls and changes are told.
pub const SUSPENDED: &str = "the tenant is suspended; only the platform's operator can resume it";

const NAMESPACE_START: &str = "fission-";
const NAMESPACE_DIGITS: usize = 16;
const PREFIX_DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tenant {
    pub name: String,
    /// What a tenant is known by: a new namespace with an old name is a new tenant.
    pub uid: String,
    pub source: Source,
    pub labels: BTreeMap<String, String>,
    pub quotas: QuotaOverrides,
    /// It keeps its objects, its routes and what is provisioned, and nothing of it runs.
    #[serde(rename = "suspended")]
    pub is_suspended: bool,
    pub resumed_at: Option<Timestamp>,
    /// Its Namespace says that it had another UID before.
    #[serde(rename = "restored", default)]
    pub is_restored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Listed by the operator.
    Env,
    /// Labelled before the process started.
    Backfill,
    /// Labelled while it runs.
    Watcher,
}

impl Tenant {
    pub fn of(namespace: &Namespace, source: Source) -> Self {
        let labels = namespace.metadata.labels.clone().unwrap_or_default();
        Self {
            name: namespace.name().into(),
            uid: namespace.uid().into(),
            source,
            labels,
            quotas: QuotaOverrides::of(namespace),
            is_suspended: is_suspended(namespace),
            resumed_at: parse_annotation(namespace, annotations::RESUMED_AT, str::parse),
            is_restored: namespace.annotation(annotations::TENANT_ID).is_some_and(|first| first != namespace.uid()),
        }
    }

    pub fn policy(&self) -> Policy {
        Policy::of_labels(&self.labels)
    }
}

/// Reads an annotation that the platform wrote. One that is malformed is logged and left out, because the tenant must
/// still be served.
pub(crate) fn parse_annotation<'a, T, E: Display>(
    namespace: &'a Namespace,
    key: &str,
    parse: impl FnOnce(&'a str) -> Result<T, E>,
) -> Option<T> {
    parse(namespace.annotation(key)?)
        .inspect_err(|error| tracing::warn!(tenant = namespace.name(), "the annotation {key} is malformed: {error}"))
        .ok()
}

pub fn is_suspended(namespace: &Namespace) -> bool {
    namespace.annotation(annotations::SUSPENDED_AT).is_some()
}

/// Whether the operator has deleted the tenant that this namespace was, and left the namespace.
pub fn is_barred(namespace: &Namespace) -> bool {
    namespace.annotation(annotations::BARRED_AT).is_some()
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The namespace of the subject that has this SHA-256, in hex.
pub fn console_namespace(subject_hash: &str) -> String {
    [NAMESPACE_START, subject_hash.get(..NAMESPACE_DIGITS).unwrap_or(subject_hash)].concat()
}

/// The path segment under which a console tenant's routes are.
pub fn route_prefix(namespace: &str) -> Option<&str> {
    namespace.strip_prefix(NAMESPACE_START).filter(|digits| is_hex(digits, NAMESPACE_DIGITS))?.get(..PREFIX_DIGITS)
}

/// Whether a path segment could be some tenant's prefix.
pub fn is_prefix(segment: &str) -> bool {
    is_hex(segment, PREFIX_DIGITS)
}
