//! Folders that outlast deploys.

use meitner_resources::{Object, VolumeClaim, volume};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Volume {
    pub name: String,
    pub size_bytes: u64,
    /// Null where the console cannot tell.
    pub used_bytes: Option<u64>,
    /// Those that have it.
    pub functions: Vec<String>,
    pub created_at: Option<String>,
}

impl Volume {
    pub fn of(claim: &VolumeClaim, functions: Vec<String>) -> Self {
        let created_at = claim.created_at().map(crate::stamp);
        Self { name: claim.name().into(), size_bytes: volume::bytes(claim), used_bytes: None, functions, created_at }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewVolume {
    #[schema(required, value_type = String)]
    pub name: Option<String>,
    #[schema(required, value_type = String)]
    pub size: Option<VolumeSize>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSize {
    #[schema(required, value_type = String)]
    pub size: Option<VolumeSize>,
}

/// Such as `500Mi` or `2Gi`, or a number of bytes.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a size such as \"500Mi\", or a number of bytes")]
pub enum VolumeSize {
    Text(String),
    Bytes(u64),
}
