//! The seam between the platform and whatever runs its cells.
//!
//! A cell is the boundary around a tenant. It serves one environment, and its agent runs the instances.

mod address;
mod group;
mod plan;
mod roster;
mod secrets;

use std::net::Ipv4Addr;
use std::time::Duration;

pub use address::{Address, ConnectError};
use async_trait::async_trait;
use futures::stream::BoxStream;
pub use group::{Group, fingerprint};
use ipnet::Ipv4Net;
pub use meitner_store::WatchError;
use meitner_wire::{CellIdentity, Key};
pub use plan::{Bounds, Design, NEEDS_A_CLUSTER, Plan};
pub use roster::Roster;
pub use secrets::{NO_LANDLOCK, Scope, secrets_of};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

/// Where things are in a cell that has a file system of its own.
pub const SCRATCH_DIR: &str = "/tmp";
/// What holds each function's own [`SCRATCH_DIR`].
pub const HOMES_DIR: &str = "/meitner-scratch";
/// For what is the agent's alone.
pub const AGENT_DIR: &str = "/run/meitner";
pub const CODE_DIR: &str = "/userfunc";
pub const RUNTIME_DIR: &str = "/opt/meitner/runtime";
pub const PACKAGES_DIR: &str = "/opt/meitner/packages";

/// The folders that a cell can write to, each with the most that it may hold. They are in the cell's memory.
pub fn writable_folders(is_job: bool, memory_bytes: u64) -> [(&'static str, u64); 2] {
    let shares = if is_job { [(SCRATCH_DIR, 28), (CODE_DIR, 1)] } else { [(HOMES_DIR, 16), (CODE_DIR, 16)] };
    shares.map(|(folder, share)| (folder, memory_bytes / 32 * share))
}

const fn net(a: u8, b: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, 0, 0), prefix)
}

/// What cells must not reach: this host, private and carrier networks, link-local, protocol and benchmark ranges,
/// multicast and reserved.
pub const NOT_PUBLIC: [Ipv4Net; 11] = [
    net(0, 0, 8),
    net(10, 0, 8),
    net(100, 64, 10),
    net(127, 0, 8),
    // Where Azure serves its hosts' own configuration.
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
    net(169, 254, 16),
    net(172, 16, 12),
    net(192, 0, 24),
    net(192, 168, 16),
    net(198, 18, 15),
    net(224, 0, 3),
];

#[async_trait]
pub trait Cells: Send + Sync + 'static {
    /// Whether it can run tenants' images, and Deployments.
    fn is_cluster(&self) -> bool;

    /// Finds room for one more cell. Idle cells give way only to one that a call or a deploy is waiting for.
    async fn reserve(&self, _is_awaited: bool) -> Result<Reservation, CellError> {
        Ok(Reservation::default())
    }

    /// Asks for a cell. The watch tells when it is up, or that it has gone.
    async fn start(&self, cell: &CellId, design: &Design, place: Reservation) -> Result<(), CellError>;

    /// Whether a cell that was asked for is held up because other cells leave it no room.
    fn lacks_room(&self, _cell: &CellId) -> bool {
        false
    }

    /// Moves a warm cell of an image's pool to the group of one function. It keeps its name.
    async fn claim(&self, _cell: &CellId, _design: &Design) -> Result<(), CellError> {
        Err(CellError(NEEDS_A_CLUSTER.into()))
    }

    /// Has a function's Deployment run at least one cell, or none.
    async fn scale(&self, _group: &Group, _design: &Design, _is_awake: bool) -> Result<(), CellError> {
        Err(CellError(NEEDS_A_CLUSTER.into()))
    }

    /// Lets running calls finish for up to `grace`, then ends the cell. The watch tells when it has gone.
    async fn stop(&self, cell: &CellId, grace: Duration) -> Result<(), CellError>;

    /// The cells that there are, then [`CellEvent::Listed`], then every change.
    fn watch(&self) -> BoxStream<'static, CellEvent>;

    /// The most memory that a cell may use, unless it is gone.
    fn memory_limit(&self, cell: &CellId) -> Option<u64>;

    /// Waits for the first listing, unless the watch is broken.
    async fn live(&self) -> Result<(), WatchError>;
}

/// Room for one cell, until it is dropped. It holds nothing where a scheduler places the cells.
#[derive(Default)]
pub struct Reservation {
    _permit: Option<OwnedSemaphorePermit>,
}

impl From<OwnedSemaphorePermit> for Reservation {
    fn from(permit: OwnedSemaphorePermit) -> Self {
        Self { _permit: Some(permit) }
    }
}

/// Which cells have calls, as the one router of a host knows it. An agent's word for that cannot be trusted.
pub trait Activity: Send + Sync + 'static {
    /// The cells that have no call, the longest idle first.
    fn idle_cells(&self) -> Vec<CellId>;

    /// Sees to it that a cell gets no more calls, unless it has one now. Says whether it did.
    fn withdraw(&self, cell: &CellId) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellId {
    pub group: Group,
    /// Never used twice.
    pub name: String,
}

impl CellId {
    /// The key of this cell's links.
    pub fn key(&self, platform: &Key) -> Key {
        let Group { namespace, tenant_uid, environment, .. } = &self.group;
        platform.derive(&["link", namespace, tenant_uid, environment, &self.name].map(str::as_bytes))
    }

    pub fn identity(&self, platform: &Key) -> CellIdentity {
        let Group { namespace, tenant_uid, is_job, .. } = &self.group;
        // A build runs the scripts of a tenant's dependencies, which have no business with its secrets.
        let package_token =
            if *is_job { String::new() } else { Scope::of(&self.group).token(platform, namespace, tenant_uid) };
        CellIdentity { namespace: namespace.clone(), key: self.key(platform), package_token }
    }
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "all events but the first are changes, so a box would save nothing")]
pub enum CellEvent {
    Changed(CellId, CellState),
    Listed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CellState {
    Starting,
    /// Starting, and held up for this reason.
    Delayed(String),
    Up(Address),
    /// It will not serve, for this reason, and is waiting to be stopped.
    Failed(String),
    Stopping,
    /// With the cause, unless it was asked to stop.
    Gone(Option<String>),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct CellError(pub String);

/// How a router asks the controller for a cell.
#[async_trait]
pub trait Demand: Send + Sync + 'static {
    /// Returns once the group has a cell that is up.
    async fn ask_for(&self, request: &CellRequest) -> Result<(), CellError>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellRequest {
    #[serde(flatten)]
    pub group: Group,
    /// How many cells the router has calls for, where each takes only so many.
    #[serde(default)]
    pub count: usize,
}
