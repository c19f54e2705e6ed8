//! The seam between the platform and whatever runs its cells.
//!
//! A cell is the boundary around a tenant. It serves one environment, and its agent runs the instances. This crate
//! says which [`Group`] of cells a function belongs in, and what the platform may ask of [`Cells`].
//!
//! It must not know whether a cell is a sandbox or a pod. Nor must its callers: they ask for the [`Capabilities`] and
//! the [`QuotaRule`] of the side that they were given.

mod address;
mod capabilities;
mod error;
mod folders;
mod group;
mod known;
mod network;
mod plan;
mod secrets;
mod windows;

use std::io;
use std::time::Duration;

pub use address::{Address, ConnectError};
use async_trait::async_trait;
pub use capabilities::{Capabilities, QuotaRule, Unsupported};
pub use error::{CellError, NO_LANDLOCK};
pub use folders::{
    AGENT_DIR, CODE_DIR, HOMES_DIR, MAX_CODE_BYTES, MAX_CODE_DIR_BYTES, PACKAGES_DIR, RUNTIME_DIR, SCRATCH_DIR,
    VOLUME_DIR, folders_in_memory,
};
use futures::stream::BoxStream;
pub use group::{Group, GroupKind, JobKind, fingerprint};
pub use known::KnownCells;
use meitner_resources::Language;
pub use meitner_store::WatchError;
use meitner_wire::{CellIdentity, Key};
pub use network::{NETWORK_TAKEN_AWAY, NO_NETWORK_VARIABLE, NOT_PUBLIC};
pub use plan::{Bounds, Design, Lookup, Plan};
pub use secrets::{Scope, secrets_of};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;
pub use windows::follow_windows;

#[async_trait]
pub trait Cells: Send + Sync + 'static {
    /// What it can run besides the built-in runtimes. The answer never changes.
    fn capabilities(&self) -> Capabilities;

    /// How the controller is to hold this group to its tenant's quota of cells.
    fn quota_rule(&self, group: &Group) -> QuotaRule;

    /// Names what builds for a release line of a language, or else for its default one. What one has installed may not
    /// run under another.
    fn toolchain(&self, language: Language, line: Option<&str>) -> String;

    /// Finds room for one more cell. Idle cells give way only to one that a call or a deploy is waiting for.
    async fn reserve(&self, _is_awaited: bool) -> Result<Reservation, CellError> {
        Ok(Reservation::default())
    }

    /// Asks for a cell. The watch tells when it is up, or that it has gone.
    async fn start(&self, cell: &CellId, design: &Design, reservation: Reservation) -> Result<(), CellError>;

    /// Whether a cell that was asked for is held up because other cells leave it no room.
    fn lacks_room(&self, _cell: &CellId) -> bool {
        false
    }

    /// Moves a warm cell of an image's pool to the group of one function. It keeps its name.
    async fn claim(&self, _cell: &CellId, _design: &Design) -> Result<(), CellError> {
        Err(CellError::UnsupportedGroup)
    }

    /// Has a function's Deployment run at least one cell, or none.
    async fn scale(&self, _group: &Group, _design: &Design, _is_awake: bool) -> Result<(), CellError> {
        Err(CellError::UnsupportedGroup)
    }

    /// Lets running calls finish for up to `grace`, then ends the cell. The watch tells when it has gone.
    async fn stop(&self, cell: &CellId, grace: Duration) -> Result<(), CellError>;

    /// Takes a cell that is idle out of service. The watch says that it has gone, but where the host has room it may be
    /// kept asleep, or its code kept for the group's next cell. Gives false, and leaves the cell alone, if a call is
    /// on its way to it.
    async fn rest(&self, cell: &CellId, grace: Duration) -> Result<bool, CellError> {
        self.stop(cell, grace).await.map(|()| true)
    }

    /// Brings back a cell that is asleep, and gives its name. The watch says that it is up.
    fn wake(&self, _group: &Group) -> Option<String> {
        None
    }

    /// A tenant's groups of which a sleeping cell or code is kept.
    fn resting(&self, _namespace: &str) -> Vec<Group> {
        Vec::new()
    }

    /// Discards all that is kept of a group.
    fn forget(&self, _group: &Group) {}

    /// The cells that there are, then [`CellEvent::Listed`], then every change.
    fn watch(&self) -> BoxStream<'static, CellEvent>;

    /// The most memory that a cell may use, unless it is gone.
    fn memory_limit(&self, cell: &CellId) -> Option<u64>;

    /// Waits for the first listing, unless the watch is broken.
    async fn live(&self) -> Result<(), WatchError>;
}

/// The folders of volumes, where the platform keeps them itself. In a cluster a claim is all that a volume needs.
#[async_trait]
pub trait VolumeFolders: Send + Sync + 'static {
    /// One that is there already is kept: it is the same tenant's, from a later state of the store.
    async fn create(&self, tenant_uid: &str, name: &str) -> io::Result<()>;

    /// Has the cells that use it replaced, because its size has changed.
    fn renew_cells(&self, tenant_uid: &str, name: &str);

    /// Also stops the cells that use it. With no name, it removes all of the tenant's. Safe to repeat.
    async fn remove(&self, tenant_uid: &str, name: Option<&str>) -> io::Result<()>;

    /// The UIDs of the tenants that have any.
    async fn tenants(&self) -> io::Result<Vec<String>>;

    /// The bytes that its files take.
    async fn used_bytes(&self, tenant_uid: &str, name: &str) -> Option<u64>;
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

    /// Whether it has a call, or is about to get one.
    fn is_busy(&self, cell: &CellId) -> bool;

    /// Sees to it that a cell gets no more calls, unless it has one now. Says whether it did.
    fn withdraw(&self, cell: &CellId) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellId {
    pub group: Group,
    /// No other cell ever has it.
    pub name: String,
}

impl CellId {
    /// The key of this cell's links. It leaves the function out, so a cell keeps its key when it is claimed.
    pub fn key(&self, platform: &Key) -> Key {
        let Group { namespace, tenant_uid, .. } = &self.group;
        let environment = self.group.environment().unwrap_or_default();
        platform.derive(&["link", namespace, tenant_uid, environment, &self.name].map(str::as_bytes))
    }

    pub fn identity(&self, platform: &Key) -> CellIdentity {
        let Group { namespace, tenant_uid, .. } = &self.group;
        let package_token = Scope::of(&self.group).map(|scope| scope.token(platform, namespace, tenant_uid));
        CellIdentity {
            namespace: namespace.clone(),
            key: self.key(platform),
            package_token: package_token.unwrap_or_default(),
        }
    }
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "all events but the first are changes, so a box would save nothing")]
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
    /// It will not serve, and is waiting to be stopped.
    Failed(CellError),
    Stopping,
    /// With the cause, unless it was asked to stop.
    Gone(Option<CellError>),
}

impl CellState {
    /// Why the cell has ended, or cannot serve, without having been asked to stop.
    pub fn failure(&self) -> Option<&CellError> {
        match self {
            Self::Failed(cause) | Self::Gone(Some(cause)) => Some(cause),
            _ => None,
        }
    }
}

/// How a router asks the controller for a cell.
#[async_trait]
pub trait Demand: Send + Sync + 'static {
    /// Returns once the group has a cell that is up.
    async fn ask_for(&self, request: &CellRequest) -> Result<(), CellError>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellRequest {
    pub group: Group,
    /// How many cells the router has calls for, where each takes only so many.
    pub count: usize,
}
