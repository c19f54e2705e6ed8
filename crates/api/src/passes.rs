//! Trading a right in a namespace for a pass to the console.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct PassRequest {
    pub namespace: String,
    /// A new Package in the namespace is named after it.
    pub secret: String,
}

#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub pass: String,
}
