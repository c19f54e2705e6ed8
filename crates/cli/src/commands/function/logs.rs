use clap::Args;
use meitner_api::logs::LogLine;

use crate::connection::LogQuery;
use crate::output::{self, Format, Output};
use crate::{Global, Result};

#[derive(Args)]
pub struct Logs {
    /// The function's name
    #[arg(long)]
    name: String,
    /// Go on printing lines as they come
    #[arg(long, short)]
    follow: bool,
    /// Give each line's time, stream and request
    #[arg(long, short)]
    detail: bool,
    /// How many of the last lines
    #[arg(long, value_name = "COUNT", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    recordcount: u32,
    /// Print the newest first
    #[arg(long, short, conflicts_with = "follow")]
    reverse: bool,
    /// Only lines from this time on, in RFC 3339 or as an age such as 15m
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only the lines of this call
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    #[command(flatten)]
    output: Output,
    // These choose pods and a database in Fission. Here a function's lines are all in one log.
    #[arg(long, hide = true)]
    all_pods: bool,
    #[arg(long, hide = true)]
    pod: Option<String>,
    #[arg(long, hide = true)]
    pod_namespace: Option<String>,
    #[arg(long, hide = true, value_parser = ["kubernetes", "influxdb"])]
    dbtype: Option<String>,
}

impl Logs {
    pub async fn run(self, global: &Global) -> Result<()> {
        let connection = global.connect().await?;
        let limit = Some(self.recordcount.min(LogQuery::MAX_LIMIT));
        let query = LogQuery { since: self.since.clone(), limit, request_id: self.request_id.clone(), after: None };
        if self.follow {
            let mut follower = connection.follow_logs(&self.name, query).await?;
            loop {
                let line = follower.next_line().await?;
                match self.output.format {
                    Some(Format::Json) => output::line(serde_json::to_string(&line)?)?,
                    Some(Format::Yaml) => self.output.show(&[&line], || Ok(()))?,
                    None => self.print(&line)?,
                }
            }
        }
        let mut lines = connection.logs(&self.name, &query).await?.lines;
        if lines.is_empty() {
            output::note(format_args!("Function '{}' has no such lines. --follow waits for them", self.name));
        } else if self.reverse {
            lines.reverse();
        }
        self.output.show(&lines, || lines.iter().try_for_each(|line| self.print(line)))
    }

    fn print(&self, LogLine { time, stream, request_id, message }: &LogLine) -> Result<()> {
        if self.detail {
            let stream = output::variant_name(stream);
            output::line(format_args!("{time} {stream:8} {} {message}", request_id.as_deref().unwrap_or("-")))
        } else {
            output::line(message)
        }
    }
}
