//! `meitner tenant usage`.

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use serde_json::Value;

use super::resolve;
use crate::Result;
use crate::connection::{AdminPort, Request};
use crate::output::{self, Output};

const COLUMNS: [&str; 11] = [
    "start",
    "namespace",
    "function",
    "calls",
    "errors",
    "cold_starts",
    "run_ms",
    "max_ms",
    "bytes_in",
    "bytes_out",
    "memory_mib_seconds",
];

#[derive(Args)]
#[group(id = "usage")]
pub struct Options {
    /// Only this tenant: its namespace, its subject or its UID
    #[arg(long)]
    tenant: Option<String>,
    /// Only the functions of this name
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The start, as a day in UTC or in RFC 3339 [default: 24 hours before the end]
    #[arg(long, value_parser = time, value_name = "TIME")]
    from: Option<Timestamp>,
    /// The end [default: now]
    #[arg(long, value_parser = time, value_name = "TIME")]
    to: Option<Timestamp>,
    /// What one row covers
    #[arg(long, default_value = "hour", value_parser = ["minute", "hour", "day", "month"])]
    period: String,
    /// How to print it
    #[arg(long = "output", short = 'o', default_value = "table", value_name = "FORMAT")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Yaml,
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let time = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    time.map_err(|_| "give a day such as 2026-11-01, or a time such as 2026-11-01T12:00:00Z")
}

impl Options {
    pub async fn run(self, server: &AdminPort) -> Result<()> {
        let tenant = match &self.tenant {
            Some(name) => Some(resolve::namespace(server, name).await?),
            None => None,
        };
        let request = Request::get("usage")
            .query("tenant", tenant)
            .query("function", self.function)
            .query("from", self.from)
            .query("to", self.to)
            .query("period", Some(self.period));
        let format = match self.format {
            Format::Csv => return output::content(&server.send(request.query("format", Some("csv"))).await?),
            Format::Json => Some(output::Format::Json),
            Format::Yaml => Some(output::Format::Yaml),
            Format::Table => None,
        };
        let usage: Value = server.json(request).await?;
        Output { format }.show(&usage, || table(&usage))
    }
}

fn table(usage: &Value) -> Result<()> {
    let cell = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    };
    let rows = usage["rows"].as_array().into_iter().flatten().map(|row| COLUMNS.map(|column| cell(&row[column])));
    let headings = COLUMNS.map(str::to_uppercase);
    output::table(&headings.each_ref().map(String::as_str), rows)
}
