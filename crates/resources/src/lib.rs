//! The `fission.io/v1` types and their rules. This crate must do no I/O, and must not know how objects are stored or run.
//!
//! Fission's CLI writes `""`, `0` or `null` for what is unset. Fields keep what was written, so that an object reads
//! back as it was stored; their accessors apply the defaults.

pub mod admission;
pub mod annotations;
mod authorship;
pub mod cors;
mod environment;
mod features;
mod function;
mod interface;
mod invocation;
pub mod labels;
mod language;
mod layer;
mod next;
mod object;
mod overrides;
mod package;
pub mod pass;
pub mod pattern;
pub mod quantity;
mod quota;
mod quota_overrides;
mod release;
pub mod review;
mod route_rules;
pub mod rules;
pub mod schedule;
mod secret;
mod secret_variables;
pub mod starter;
mod state;
mod tool;
mod triggers;
mod version;
pub mod volume;

pub use authorship::Authorship;
pub use cors::CorsConfig;
pub use environment::*;
pub use features::{DEFAULT_NETWORK, FeatureChange, NO_NETWORK};
pub use function::*;
pub use interface::{Interface, Startup};
pub use invocation::*;
pub use k8s_openapi::ByteString;
pub use k8s_openapi::api::core::v1::{ConfigMap, Namespace, ResourceRequirements, Secret};
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
pub use language::Language;
pub use layer::Layered;
pub use next::{Next, NextRoute, RouteChange};
pub use object::{ApiVersion, Kind, Object, Reference, named};
pub use package::*;
pub use quota::{CellSize, MIN_CELL_BYTES, Quota, Sizing};
pub use quota_overrides::{QuotaName, QuotaOverrides, QuotaUnit};
pub use release::{RELEASE_TIMEOUT, Release};
pub use secret::is_for_tenants;
pub use secret_variables::VariableSource;
pub use state::{KeyLimits, MAX_VALUE_BYTES, StateConfig, Sticky, check_keyspace};
pub use tool::ToolConfig;
pub use triggers::*;
pub use version::*;
pub use volume::VolumeClaim;

/// The release whose resources, images and commands these are.
pub const FISSION_VERSION: &str = "v1.22.0";
/// The oldest minor version of Kubernetes 1 that the platform runs on.
pub const OLDEST_MINOR: u32 = 28;

/// The text of a field, unless it is absent or empty.
fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

/// Says which field was lost in storing an object. The CRDs of Fission v1.22 drop these without a word.
pub fn dropped_field(sent: &serde_json::Value, stored: &serde_json::Value) -> Option<String> {
    let fields = [
        "/spec/functionref/alias",
        "/spec/functionref/version",
        "/spec/invocationMode",
        "/spec/invocation",
        "/spec/invocation/onSuccess",
        "/spec/invocation/onFailure",
        "/spec/corsConfig",
        "/spec/state",
        "/spec/tool",
    ];
    let is_sent = |field: &str| sent.pointer(field).is_some_and(|value| !value.is_null() && value != "");
    let field = fields.into_iter().find(|field| is_sent(field) && stored.pointer(field).is_none())?;
    let field = field.trim_start_matches('/').replace('/', ".");
    Some(format!(
        "it was stored without {field}, which this cluster's CRDs lack; the operator can apply `meitner crds`"
    ))
}
