//! `meitner tenant usage`.

use clap::{Args, ValueEnum};
use http::Method;
use jiff::Timestamp;
use meitner_cli::Result;
use meitner_cli::output::{self, Output};
use serde_json::Value;

use super::server::Server;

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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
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
    pub async fn run(self, server: &Server) -> Result<()> {
        let tenant = match &self.tenant {
            Some(name) => Some(server.resolve(name).await?),
            None => None,
        };
        let pairs = [
            ("tenant", tenant),
            ("function", self.function),
            ("from", self.from.map(|time| time.to_string())),
            ("to", self.to.map(|time| time.to_string())),
            ("period", Some(self.period)),
            ("format", (self.format == Format::Csv).then(|| "csv".into())),
        ];
        let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let path =
            format!("usage?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish());
        let format = match self.format {
            Format::Csv => return output::content(&server.bytes(Method::GET, &path, None).await?),
            Format::Json => Some(output::Format::Json),
            Format::Yaml => Some(output::Format::Yaml),
            Format::Table => None,
        };
        let usage: Value = server.get(&path).await?;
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
    output::table(&COLUMNS.map(str::to_uppercase).each_ref().map(String::as_str), rows)
}
