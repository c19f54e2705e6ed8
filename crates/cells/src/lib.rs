//! The seam between the platform and whatever runs its cells.
//!
//! A cell is the boundary around a tenant. It serves one environment, and its agent runs the instances.

mod address;

use std::time::Duration;

pub use address::{Address, ConnectError};
use async_trait::async_trait;
use futures::stream::BoxStream;
use meitner_resources::Language;
use meitner_wire::Key;
use serde::{Deserialize, Serialize};

#[async_trait]
pub trait Cells: Send + Sync + 'static {
    /// Asks for a cell. The watch tells when it is up, or that it has gone.
    async fn start(&self, cell: &CellId) -> Result<(), CellError>;

    /// Lets running calls finish for up to `grace`, then ends the cell. The watch tells when it has gone.
    async fn stop(&self, cell: &CellId, grace: Duration) -> Result<(), CellError>;

    /// The cells that there are, then [`CellEvent::Listed`], then every change.
    fn watch(&self) -> BoxStream<'static, CellEvent>;
}

/// Cells that can stand in for each other: those of one environment of one tenant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Group {
    pub namespace: String,
    pub tenant_uid: String,
    pub environment: String,
    pub language: Language,
}

impl Group {
    pub fn of(namespace: &str, tenant_uid: &str, environment: &str, language: Language) -> Self {
        Self { namespace: namespace.into(), tenant_uid: tenant_uid.into(), environment: environment.into(), language }
    }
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
}

#[derive(Clone, Debug)]
pub enum CellEvent {
    Changed(CellId, CellState),
    Listed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CellState {
    Starting,
    Up(Address),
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
    async fn ensure_cell(&self, group: &Group) -> Result<(), CellError>;
}
