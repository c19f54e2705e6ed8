//! The Kubernetes side of each seam, and what the roles need only because they are apart.
//!
//! Every watch but a watch trigger's is cluster-wide, so their number does not grow with tenants.
//!
//! It must not know about the standalone mode, who is calling, or how a call is carried out.

mod any_path;
mod api;
mod cells;
pub mod crds;
pub mod enrolment;
mod events;
mod history;
pub mod lease;
mod namespace;
mod observer;
mod own_secrets;
pub mod ports;
mod provisioning;
mod publisher;
mod raw;
mod replicas;
mod selector;
mod store;
#[cfg(test)]
mod testing;
mod tunnel;
pub mod webhook;
mod workloads;

pub use api::{Cluster, ClusterError, Reason};
pub use cells::{
    BUILD_DIR, CONSOLE_TOKEN_FILE, CellTemplate, IdentifyError, LINK_PORT, LogPods, LoggedFunction, MOVED_VOLUMES_DIR,
    PodNamespaces, Pods, SIDECAR_HOOK_PORT, SIDECAR_LINK_PORT, VersionImages, is_ready,
};
pub use k8s_openapi::api::core::v1::PodSpec;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
pub use own_secrets::{KeyError, OwnSecrets};
pub use provisioning::{Blueprint, Fence, Provisioner};
pub use publisher::publish_records;
pub use replicas::{Replica, Replicas};
pub use tunnel::{ConsolePod, TunnelError};
pub use workloads::{DomainSettings, RELAY_PORT, RELAY_URL, WorkloadSettings, Workloads};
