use meitner_resources::Function;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::CurrentSettings;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Description {
    pub name: String,
    pub namespace: String,
    pub environment: String,
    pub package: String,
    pub entrypoint: String,
    #[serde(default)]
    pub interface: String,
    /// Of a server.
    pub command: Option<String>,
    pub timeout: u64,
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
    /// Empty for an archive.
    pub code: Option<String>,
    /// `code` or `archive`.
    #[schema(value_type = String)]
    pub source_type: SourceType,
    pub archive_filename: String,
    /// Where it answers on its own host. Null unless it is public, and the platform has a function domain.
    pub url: Option<String>,
    #[serde(flatten)]
    pub settings: CurrentSettings,
    /// Of the latest code that was sent, which may not be what answers.
    pub state: State,
    pub error: Option<String>,
    pub build_log: String,
    #[schema(value_type = Object)]
    pub raw: Function,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceType {
    Code,
    Archive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Building,
    Ready,
    Failed,
}
