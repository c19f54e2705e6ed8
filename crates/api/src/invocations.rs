//! Asynchronous calls, and the dead letters among them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Invocation {
    pub id: String,
    pub function: String,
    pub state: InvocationState,
    pub attempts: u32,
    pub accepted_at: String,
    pub next_attempt_at: Option<String>,
    pub ended_at: Option<String>,
    /// Why it is a dead letter: `refused`, `exhausted` or `expired`.
    pub reason: Option<String>,
    /// Of the last attempt. Lists leave out this and the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Reply>,
    /// Until it has succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<SentRequest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum InvocationState {
    Queued,
    Running,
    Succeeded,
    /// A dead letter.
    Failed,
}

/// How an attempt ended.
// The ledger stores this as JSON, so no field may be renamed.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Reply {
    /// The function's own.
    pub status: Option<u16>,
    /// Why the function gave no whole answer.
    pub error: Option<String>,
    pub content_type: Option<String>,
    #[serde(flatten)]
    pub content: Content,
    /// Only the start of the body was kept.
    pub truncated: bool,
    /// What the attempt is logged under, if not the call's own id: that of the call which it has come from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SentRequest {
    pub method: String,
    pub url: String,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Content {
    /// The body, if it is text.
    pub body: Option<String>,
    pub body_base64: Option<String>,
}

/// With neither, all of the tenant's.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeadLetters {
    pub id: Option<String>,
    pub function: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Count {
    pub count: usize,
}
