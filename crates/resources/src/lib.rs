//! The `fission.io/v1` types and their rules. This crate must do no I/O, and must not know how objects are stored or run.
//!
//! Fission's CLI writes `""`, `0` or `null` for what is unset. Fields keep what was written, so that an object reads
//! back as it was stored; their accessors apply the defaults.

pub mod admission;
pub mod annotations;
mod authorship;
mod build_status;
pub mod cors;
mod dropped;
mod environment;
mod features;
mod function;
mod interface;
mod invocation;
pub mod labels;
mod language;
mod layer;
mod mounts;
mod next;
mod object;
mod oci;
mod overrides;
mod package;
pub mod pass;
pub mod pattern;
mod provisioned;
pub mod quantity;
mod quota;
mod quota_overrides;
mod release;
pub mod review;
mod route_config;
mod route_rules;
pub mod rules;
pub mod schedule;
mod secret;
mod secret_variables;
pub mod starter;
mod state;
mod status;
mod streaming;
mod tenant;
mod tool;
mod triggers;
mod variables;
mod version;
pub mod volume;

pub use authorship::Authorship;
pub use build_status::{BuildStatus, PackageStatus};
pub use cors::CorsConfig;
pub use dropped::{dropped_field, says_something};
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
pub use mounts::Mount;
pub use next::{Next, NextRoute, RouteChange};
pub use object::{ApiVersion, Kind, Object, Reference, named};
pub use oci::*;
pub use package::*;
pub use provisioned::*;
pub use quota::{CellSize, MIN_CELL_BYTES, Quota, Sizing};
pub use quota_overrides::{QuotaName, QuotaOverrides, QuotaUnit};
pub use release::{RELEASE_TIMEOUT, Release};
pub use route_config::*;
pub use secret::is_for_tenants;
pub use secret_variables::VariableSource;
pub use state::{KeyLimits, MAX_VALUE_BYTES, StateConfig, Sticky, check_keyspace};
pub use status::*;
pub use streaming::*;
pub use tenant::*;
pub use tool::{ToolConfig, offered_tools};
pub use triggers::*;
pub use variables::*;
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
