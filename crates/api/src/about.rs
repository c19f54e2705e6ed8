//! What runs: the platform's version, and the tenant's cells.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Version {
    pub version: String,
    /// By the platform's clock.
    pub time: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Cell {
    pub name: String,
    pub namespace: String,
    pub executor: String,
    /// Empty for a container function's.
    pub environment: String,
    /// The function that has it to itself.
    pub function: Option<String>,
    /// Null if it runs the tenant's own image.
    pub language: Option<String>,
}
