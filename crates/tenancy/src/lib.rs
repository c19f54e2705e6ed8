//! How a namespace becomes a tenant and stops being one.
//!
//! The [`Registry`] follows Namespaces and keeps a [`Record`] for each tenant. What serving a tenant means is up to
//! its [`Part`]s, which the registry runs side by side and retries.
//!
//! It must not know what any part does, which mode is running, or who is calling.

mod claims;
mod domains;
mod driver;
mod hosts;
mod metrics;
mod part;
mod phase;
mod policy;
mod record;
mod registry;
mod status;
mod tenant;

pub use claims::{RouteClaims, Since, keeps_its_age};
pub use domains::{NoDomainName, OwnDomain, domain_name};
pub use hosts::{Entrance, FunctionDomain, Hostnames, InvalidDomain, granted_hosts};
pub use part::{NoWork, Part, PartError, PartName, Parts};
pub use phase::{Lifecycle, PartState, Phase, Step};
pub use policy::{Policy, Routing};
pub use record::{PartRecord, Record, Summary};
pub use registry::{Registry, Removal, Settings};
pub use status::TenantStatus;
pub use tenant::{SUSPENDED, Source, Tenant, console_namespace, is_barred, is_prefix, is_suspended, route_prefix};
