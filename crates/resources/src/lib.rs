//! The `fission.io/v1` types and their rules. Nothing here does I/O.
//!
//! Fission's CLI writes `""`, `0` or `null` for what is unset. Fields keep what was written, so that an object reads
//! back as it was stored; their accessors apply the defaults.

pub mod admission;
mod environment;
mod function;
mod language;
pub mod marks;
mod next;
mod object;
mod overrides;
mod package;
pub mod pass;
pub mod pattern;
pub mod quantity;
mod quota;
mod quota_overrides;
pub mod review;
mod route_rules;
pub mod rules;
pub mod schedule;
mod secret;
pub mod starter;
mod triggers;

pub use environment::*;
pub use function::*;
pub use k8s_openapi::ByteString;
pub use k8s_openapi::api::core::v1::{ConfigMap, Namespace, ResourceRequirements, Secret};
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
pub use language::Language;
pub use next::Next;
pub use object::{ApiVersion, Kind, Object, Reference, named};
pub use package::*;
pub use quota::{CellSize, MIN_CELL_BYTES, Quota, Sizing};
pub use quota_overrides::{QuotaName, QuotaOverrides, QuotaUnit};
pub use secret::is_for_tenants;
pub use triggers::*;

/// The text of a field, unless it is absent or empty.
fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}
