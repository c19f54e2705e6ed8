//! A function's log.

use meitner_wire::logs::{Line, Stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Log {
    /// The oldest first.
    pub lines: Vec<LogLine>,
    /// Give it as `after` to get only newer lines.
    pub cursor: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    pub time: String,
    /// `stdout`, `stderr`, `build` or `platform`.
    #[schema(value_type = String)]
    pub stream: Stream,
    pub request_id: Option<String>,
    pub message: String,
}

impl From<Line> for LogLine {
    fn from(line: Line) -> Self {
        Self {
            time: format!("{:.6}", line.time),
            stream: line.stream,
            request_id: line.request_id,
            message: line.message,
        }
    }
}
