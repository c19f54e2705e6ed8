use std::io::stdout;

use clap::Args;
use clap::builder::styling::Style;
use meitner_api::logs::LogLine;
use meitner_wire::logs::Stream;

use crate::connection::LogQuery;
use crate::output::{self, DIM, Format, Output, RED, YELLOW, paint};
use crate::{Global, Result};

#[derive(Args)]
pub struct Logs {
    /// The function
    name: String,
    /// Go on with new lines as they come
    #[arg(long, short)]
    follow: bool,
    /// Only those since a time in RFC 3339, or of the last while, such as 15m
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// How many of the last lines
    #[arg(long, visible_alias = "tail", default_value_t = 200, value_name = "COUNT",
        value_parser = clap::value_parser!(u32).range(1..=LogQuery::MAX_LIMIT.into()))]
    limit: u32,
    /// Only those of one call
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Logs {
    pub async fn run(self, global: &Global) -> Result<()> {
        let query = LogQuery { since: self.since, limit: Some(self.limit), request_id: self.request_id, after: None };
        let connection = global.connect().await?;
        if !self.follow {
            let lines = connection.logs(&self.name, &query).await?.lines;
            if lines.is_empty() {
                output::note(format_args!("Function '{}' has no such lines; --follow waits for some", self.name));
            }
            return self.output.show(&lines, || lines.iter().try_for_each(|line| print(&line.time, line)));
        }
        let mut follower = connection.follow_logs(&self.name, query).await?;
        loop {
            let line = follower.next_line().await?;
            match self.output.format {
                Some(Format::Json) => output::line(serde_json::to_string(&line)?),
                Some(Format::Yaml) => output::line(format_args!("---\n{}", output::yaml(&line)?.trim_end())),
                None => print(&line.time, &line),
            }?;
        }
    }
}

/// `lead` comes before it, dimmed.
pub fn print(lead: &str, LogLine { stream, message, .. }: &LogLine) -> Result<()> {
    let (style, label) = match stream {
        Stream::Stdout => (Style::new(), String::new()),
        Stream::Stderr => (RED.effects(Default::default()), String::new()),
        other => (YELLOW.effects(Default::default()), format!("[{}] ", output::variant_name(other))),
    };
    let lead = paint(&stdout(), DIM, lead);
    let text = paint(&stdout(), style, &(label + message));
    output::raw(format!("{lead} {text}\n").as_bytes())
}
