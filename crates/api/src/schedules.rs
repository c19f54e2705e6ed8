//! Time triggers, and their runs.

use meitner_resources::TimeTrigger;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// To create one, the first three are required.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleFields {
    pub name: Option<String>,
    #[serde(rename = "functionName")]
    pub function_name: Option<String>,
    /// Five fields, six with the seconds first, or a descriptor such as `@hourly` or `@every 90s`.
    pub cron: Option<String>,
    /// Default `POST`.
    pub method: Option<String>,
    /// The path and query that the function sees.
    pub subpath: Option<String>,
    /// An IANA name. Default UTC.
    pub timezone: Option<String>,
    /// How often a tick that fails is tried again. Default 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    /// An alias to call instead of the latest code. An empty one is none.
    pub alias: Option<String>,
    /// Or a version.
    pub version: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Schedule {
    pub name: String,
    pub namespace: String,
    pub cron: String,
    pub method: String,
    pub subpath: String,
    pub function: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub timezone: String,
    #[serde(default)]
    pub retries: u32,
    pub next_run: Option<String>,
    pub last_run: Option<Run>,
    #[schema(value_type = Object)]
    pub raw: TimeTrigger,
}

/// With neither a status nor an error, it is still running.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    /// When it was due.
    pub time: String,
    /// The function's own.
    pub status: Option<u16>,
    /// Why the function gave none.
    pub error: Option<String>,
    pub duration_ms: Option<u32>,
    /// The queued call by which it is tried again, for as long as that is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Retry {
    pub id: String,
    pub state: crate::invocations::InvocationState,
    pub attempts: u32,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UpdatedSchedule {
    pub updated: bool,
    pub trigger: Schedule,
}
