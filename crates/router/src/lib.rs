//! Matches a request to a function, and carries it to a cell.
//!
//! A warm call reads only memory: the [`table`] of routes and functions, and the [`directory`] of cells. Watches keep
//! both current. The console uses the same router for `/fn` and `invoke`.
//!
//! It must not know which mode is running, how cells are started, or where queued calls and versions are kept.

mod attempts;
mod browser;
mod call;
pub mod cors;
mod directory;
mod error;
mod exposition;
mod link;
mod login;
mod metrics;
mod place;
mod public;
mod registrar;
mod table;
mod witness;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use attempts::{Attempts, TOO_MANY_ATTEMPTS};
pub use browser::{confine, host_of};
pub use call::{
    Accepted, Answered, DEPTH, Delivery, FromTrigger, GivenUp, Job, KeptRequest, Lineage, Log, MAX_QUEUED_BODY_BYTES,
    MayDelay, Peer, QueuedCall, Terms, TooDeep, VolumeJob, read_body, read_body_within,
};
use directory::Directory;
pub use error::{HttpError, PlatformFault};
pub use exposition::Metrics;
pub use login::Login;
use meitner_cells::{Activity, Cells, Demand};
use meitner_records::Records;
use meitner_store::Catalog;
use meitner_tenancy::Hostnames;
use meitner_wire::Keyring;
pub use place::TrustedProxies;
pub use public::Port;
pub use registrar::{Deploy, Registrar};
use table::TargetSettings;
pub use table::{Matched, Miss, Table, Target, relative_route, split_prefix};
pub use witness::{SIGHTING_INTERVAL, Sighting, Witness};

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long an instance may be idle, unless its function says otherwise.
    pub idle_timeout: Duration,
    pub max_body_bytes: u64,
    /// In flight, for each tenant.
    pub max_calls: u32,
    /// Open WebSockets, of all tenants together.
    pub max_sockets: usize,
    /// The most series of metrics that all functions have together.
    pub max_series: usize,
    pub hostnames: Hostnames,
    pub trusted_proxies: TrustedProxies,
}

pub struct Router {
    /// It is also the `router` part of tenancy.
    pub table: Arc<Table>,
    /// The usage and log lines of this process, until they are stored.
    pub records: Arc<Records>,
    pub trusted_proxies: TrustedProxies,
    directory: Arc<Directory>,
    registrar: OnceLock<Arc<dyn Registrar>>,
    sightings: witness::Sightings,
    sockets: call::Sockets,
    max_body_bytes: u64,
    max_series: usize,
}

impl Router {
    /// A tenant's cells that are up.
    pub fn cells_of(&self, tenant_uid: &str) -> Vec<meitner_cells::CellId> {
        self.directory.of_tenant(tenant_uid)
    }

    pub fn new(
        catalog: &Catalog,
        cells: &dyn Cells,
        demand: Arc<dyn Demand>,
        keys: Keyring,
        settings: Settings,
    ) -> Self {
        let records = Arc::<Records>::default();
        let target_settings = TargetSettings {
            idle_timeout: settings.idle_timeout,
            capabilities: cells.capabilities(),
            meter: records.meter.clone(),
            max_calls: settings.max_calls,
        };
        Self {
            table: Table::follow(catalog, target_settings, settings.hostnames),
            records,
            trusted_proxies: settings.trusted_proxies,
            directory: Directory::follow(cells, demand, keys),
            registrar: OnceLock::new(),
            sightings: Default::default(),
            sockets: call::Sockets::new(settings.max_sockets),
            max_body_bytes: settings.max_body_bytes,
            max_series: settings.max_series,
        }
    }

    /// How many of a tenant's cells are up.
    pub fn cells_up(&self, tenant_uid: &str) -> usize {
        self.directory.count(tenant_uid)
    }

    pub fn activity(&self) -> Arc<dyn Activity> {
        self.directory.clone()
    }

    pub fn metrics(&self) -> Metrics {
        Metrics { table: self.table.clone(), max_series: self.max_series }
    }
}
