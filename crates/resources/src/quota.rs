use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde::{Deserialize, Serialize};

use crate::{ResourceRequirements, quantity};

pub const MIN_CELL_BYTES: u64 = 64 << 20;

/// What one tenant may have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quota {
    pub functions: u64,
    pub packages: u64,
    pub http_triggers: u64,
    pub time_triggers: u64,
    pub secrets: u64,
    pub tokens: u64,
    /// Of each kind that has no number of its own.
    pub other_objects: u64,
    /// In archives.
    pub stored_bytes: u64,
    pub log_bytes: u64,
    /// In keys and their values.
    pub state_bytes: u64,
    /// The sizes of all its volumes.
    pub volume_bytes: u64,
    pub pods: u64,
    pub requested_millicores: u64,
    pub max_millicores: u64,
    pub requested_bytes: u64,
    pub max_bytes: u64,
}

/// What one cell asks for, and the most that it may use.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CellSize {
    pub requested_millicores: u64,
    pub max_millicores: u64,
    pub requested_bytes: u64,
    pub max_bytes: u64,
}

/// What an Environment or a Function asks for. Zero is the same as nothing.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sizing {
    pub requested_millicores: Option<u64>,
    pub max_millicores: Option<u64>,
    pub requested_bytes: Option<u64>,
    pub max_bytes: Option<u64>,
}

impl Sizing {
    /// Each value from the first that has it.
    pub fn of(layers: [Option<&ResourceRequirements>; 2]) -> Self {
        let requests = layers.map(|layer| layer?.requests.as_ref());
        let limits = layers.map(|layer| layer?.limits.as_ref());
        Self {
            requested_millicores: first_positive(requests, "cpu", quantity::millicores),
            max_millicores: first_positive(limits, "cpu", quantity::millicores),
            requested_bytes: first_positive(requests, "memory", quantity::bytes),
            max_bytes: first_positive(limits, "memory", quantity::bytes),
        }
    }
}

fn first_positive(
    layers: [Option<&BTreeMap<String, Quantity>>; 2],
    resource: &str,
    parse: fn(&str) -> Result<u64, quantity::NotAQuantity>,
) -> Option<u64> {
    let written = layers.into_iter().filter_map(|layer| layer?.get(resource));
    written.filter_map(|Quantity(text)| parse(text).ok()).find(|&amount| amount > 0)
}

impl From<CellSize> for Sizing {
    fn from(size: CellSize) -> Self {
        Self {
            requested_millicores: Some(size.requested_millicores),
            max_millicores: Some(size.max_millicores),
            requested_bytes: Some(size.requested_bytes),
            max_bytes: Some(size.max_bytes),
        }
    }
}

impl CellSize {
    /// This size, with what is asked for. A limit is raised to a request above it.
    pub fn with(self, sizing: Sizing) -> Self {
        let limit = |asked: Option<u64>, default: u64, requested: Option<u64>| {
            asked.unwrap_or(default).max(requested.unwrap_or(0))
        };
        let max_millicores = limit(sizing.max_millicores, self.max_millicores, sizing.requested_millicores);
        let max_bytes = limit(sizing.max_bytes, self.max_bytes, sizing.requested_bytes).max(MIN_CELL_BYTES);
        Self {
            requested_millicores: sizing.requested_millicores.unwrap_or(self.requested_millicores).min(max_millicores),
            max_millicores,
            requested_bytes: sizing.requested_bytes.unwrap_or(self.requested_bytes).min(max_bytes),
            max_bytes,
        }
    }

    pub fn at_most(self, other: Self) -> Self {
        Self {
            requested_millicores: self.requested_millicores.min(other.max_millicores),
            max_millicores: self.max_millicores.min(other.max_millicores),
            requested_bytes: self.requested_bytes.min(other.max_bytes),
            max_bytes: self.max_bytes.min(other.max_bytes),
        }
    }
}

impl Quota {
    /// How many cells of this size fit.
    pub fn cells(&self, size: &CellSize) -> u64 {
        [
            (self.requested_millicores, size.requested_millicores),
            (self.max_millicores, size.max_millicores),
            (self.requested_bytes, size.requested_bytes),
            (self.max_bytes, size.max_bytes),
        ]
        .into_iter()
        .filter_map(|(allowed, each)| allowed.checked_div(each))
        .fold(self.pods, u64::min)
    }
}
