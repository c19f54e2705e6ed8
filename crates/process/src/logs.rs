//! The process's own log, as text or as JSON. A line has the id of the request that it was written for.

use std::fmt::{self, Debug, Display};

use meitner_telemetry::RequestId;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

const BACKLOG_LINES: usize = 4096;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    /// One object on each line
    Json,
}

/// What is still to be written is flushed when the guard is dropped.
pub fn start(format: Format) -> WorkerGuard {
    // On a thread of its own, and lossy: a reader that falls behind must not hold up calls.
    let (log, flush) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG_LINES).finish(std::io::stderr());
    let subscriber = tracing_subscriber::fmt().with_writer(log).with_target(false);
    match format {
        Format::Text => subscriber.fmt_fields(TextFields).finish().with(levels(LevelFilter::INFO)).init(),
        Format::Json => subscriber.event_format(JsonLines).finish().with(levels(LevelFilter::INFO)).init(),
    }
    flush
}

/// For a command whose own output matters more: only warnings and errors, written at once.
pub fn start_quietly() {
    let subscriber = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
    subscriber.finish().with(levels(LevelFilter::WARN)).init();
}

fn levels(default: LevelFilter) -> Targets {
    Targets::new()
        .with_default(default)
        // What goes wrong with Kafka is told to the trigger's owner, and its client would log each attempt.
        .with_target("krafka", LevelFilter::OFF)
        // It would log what tenants send to their tools.
        .with_target("rmcp", LevelFilter::OFF)
}

/// The line that says why the process ends. The caller writes it, because the log's thread may be gone or behind.
pub fn fatal_line(format: Format, error: impl Display) -> String {
    match format {
        Format::Text => format!("error: {error}"),
        Format::Json => {
            let mut line = Line::new("ERROR");
            line.set("message", error.to_string());
            line.into_json()
        }
    }
}

/// The library's usual fields, and the request's id.
struct TextFields;

impl<'a> FormatFields<'a> for TextFields {
    fn format_fields<R: RecordFields>(&self, mut out: Writer<'a>, fields: R) -> fmt::Result {
        DefaultFields::new().format_fields(out.by_ref(), fields)?;
        if let Some(id) = RequestId::current() {
            write!(out, " request_id={id}")?;
        }
        Ok(())
    }
}

/// The library's own JSON has no way to add a field that the event lacks.
struct JsonLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonLines {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Line::new(event.metadata().level().as_str());
        event.record(&mut line);
        if let Some(id) = RequestId::current().or_else(|| line.message().and_then(RequestId::of_output)) {
            line.set("request_id", id.to_string());
        }
        writeln!(out, "{}", line.into_json())
    }
}

/// The fields of one line of JSON. An event chooses their names.
struct Line(Map<String, Value>);

impl Line {
    fn new(level: &str) -> Self {
        let mut line = Self(Map::new());
        line.set("time", format!("{:.6}", jiff::Timestamp::now()));
        line.set("level", level);
        line
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }

    fn message(&self) -> Option<&str> {
        self.0.get("message")?.as_str()
    }

    fn into_json(self) -> String {
        Value::from(self.0).to_string()
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
