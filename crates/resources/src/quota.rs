use serde::{Deserialize, Serialize};

/// What one tenant may have.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub functions: usize,
    pub packages: usize,
    pub http_triggers: usize,
    pub time_triggers: usize,
    pub secrets: usize,
    pub tokens: usize,
    /// Of each kind that has no number of its own.
    pub other_objects: usize,
    /// In archives.
    pub stored_bytes: u64,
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
