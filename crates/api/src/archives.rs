//! The tenant's stored archives.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StoredArchive {
    /// Its SHA-256.
    pub id: String,
    /// How a Package names it.
    pub url: String,
    pub bytes: u64,
    pub stored_at: String,
    /// Those that name it.
    pub packages: Vec<String>,
    pub versions: Vec<String>,
    /// From when it may be pruned, while nothing names it.
    pub expires_at: Option<String>,
}
