//! What each side of the seam says of itself, so that no caller needs to know which side it has.

/// The workloads that not every side can run. Each is `Ok`, or says why it is not.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Tenants' own images: as a runtime, as a builder, or as a container function.
    pub images: Result<(), Unsupported>,
    /// Cells that a Deployment keeps. Without them, the controller keeps those of a `newdeploy` function.
    pub deployments: Result<(), Unsupported>,
}

impl Capabilities {
    pub const ALL: Self = Self { images: Ok(()), deployments: Ok(()) };

    pub const fn built_in_only(reason: Unsupported) -> Self {
        Self { images: Err(reason), deployments: Err(reason) }
    }

    /// A container function is an image that a Deployment keeps.
    pub fn containers(self) -> Result<(), Unsupported> {
        self.images.and(self.deployments)
    }
}

/// Why a workload cannot run. It is worded to follow the workload's name, as in "a container needs ...".
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub &'static str);

/// How the controller holds one group to its tenant's quota of cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuotaRule {
    /// Its cells leave less room for the tenant's others.
    pub is_counted: bool,
    /// How many cells it may have even if the quota is used up, because something else sets the limit.
    pub assured_cells: usize,
    /// It does not grow into the room that a build would need.
    pub leaves_room_for_a_build: bool,
}

impl QuotaRule {
    /// Nothing but the controller enforces the quota.
    pub const STRICT: Self = Self { is_counted: true, assured_cells: 0, leaves_room_for_a_build: false };
    /// The controller leaves the quota to whatever runs the cells.
    pub const EXEMPT: Self = Self { is_counted: false, assured_cells: usize::MAX, leaves_room_for_a_build: false };
}
