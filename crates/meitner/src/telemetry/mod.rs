//! Where a process's log and spans go.

pub mod logs;
pub mod traces;

use clap::Args;

#[derive(Args, Clone)]
#[command(next_help_heading = "Logs and traces")]
#[group(id = "telemetry")]
pub struct Options {
    /// How the server's own log is written to stderr
    #[arg(long, env = "MEITNER_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: logs::Format,
    #[command(flatten)]
    pub traces: traces::Options,
}
