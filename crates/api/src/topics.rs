//! A tenant's own topics.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::invocations::Content;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Published {
    /// Counts the tenant's events, in all its topics.
    pub seq: u64,
    /// How many triggers have had a call queued.
    pub subscribers: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TopicEvent)]
pub struct Event {
    pub seq: u64,
    pub published_at: String,
    pub content_type: Option<String>,
    #[serde(flatten)]
    pub content: Content,
    /// Only the start of the body is shown.
    pub truncated: bool,
}
