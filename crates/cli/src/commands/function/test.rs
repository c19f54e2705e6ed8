use std::time::Duration;

use clap::Args;
use url::form_urlencoded::Serializer;

use crate::commands::flags::{self, Pair};
use crate::connection::{Call, Connection, LogQuery, Mode, body_of};
use crate::output::{self, Output};
use crate::{Error, Global, Result, fail};

const LINES_ON_FAILURE: u32 = 20;
const LINE_WAIT: Duration = Duration::from_millis(700);

#[derive(Args)]
pub struct Test {
    /// The function's name
    #[arg(long)]
    name: String,
    /// The request's method
    #[arg(long, default_value = "GET", value_parser = flags::method)]
    method: String,
    /// Its body
    #[arg(long, short, allow_hyphen_values = true)]
    body: Option<String>,
    /// One of its headers
    #[arg(long, short = 'H', value_name = "NAME:VALUE", value_parser = flags::header)]
    header: Vec<Pair>,
    /// A parameter of its query
    #[arg(long, short, value_name = "NAME=VALUE")]
    query: Vec<String>,
    /// The path that the function sees
    #[arg(long, value_name = "PATH", default_value = "/")]
    subpath: String,
    /// How long to wait, as 90s [default: until the function's own timeout]
    #[arg(long, short, value_name = "TIME", value_parser = flags::duration)]
    timeout: Option<Duration>,
    #[arg(long, hide = true)]
    dbtype: Option<String>,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    output: Output,
}

impl Test {
    pub async fn run(self, global: &Global) -> Result<()> {
        let pairs = self.query.iter().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
        let separator = if query.is_empty() {
            ""
        } else if self.subpath.contains('?') {
            "&"
        } else {
            "?"
        };
        let call = Call {
            method: self.method.parse().map_err(Error::failed)?,
            path: format!("{}{separator}{query}", self.subpath.replace(' ', "%20")),
            headers: self.header,
            body: self.body.unwrap_or_default().into(),
            timeout: self.timeout.filter(|time| !time.is_zero()),
            mode: self.mode,
        };
        let connection = global.connect().await?;
        let answer = connection.call(&self.name, call).await?;
        if answer.status < 400 {
            return self.output.show(&answer, || output::content(&body_of(&answer)));
        }
        // A reader that has left does not make this a success.
        let _ = self.output.show(&answer, || Ok(()));
        print_logs(&connection, &self.name, &answer.request_id).await;
        fail!("function '{}' answered with the status {}: {}", self.name, answer.status, answer.response_raw.trim_end())
    }
}

/// The call's lines reach the log a moment after its answer.
async fn print_logs(connection: &Connection, function: &str, request_id: &str) {
    let query = LogQuery { limit: Some(LINES_ON_FAILURE), request_id: Some(request_id.into()), ..LogQuery::default() };
    if let Ok(mut follower) = connection.follow_logs(function, query).await {
        for _ in 0..LINES_ON_FAILURE {
            let Ok(Ok(line)) = tokio::time::timeout(LINE_WAIT, follower.next_line()).await else { break };
            output::note(&line.message);
        }
    }
    output::note(format_args!("`meitner fn log --name {function}` shows all that it has printed"));
}
