//! Checking the syntax of an archive's files.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct LintForm {
    /// A zip.
    #[schema(required, value_type = String, format = Binary)]
    pub archive: Option<()>,
    /// Its file and its function must exist.
    pub entrypoint: Option<String>,
    /// Files of this language must be present.
    pub language: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Lint {
    pub ok: bool,
    pub results: Vec<Finding>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// A path, or the entrypoint.
    pub file: String,
    pub ok: bool,
    /// What is wrong. The entrypoint's row always has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}
