//! Reading and following a function's logs.

use std::time::Duration;

use http::StatusCode;
use meitner_api::ErrorCode;
use meitner_api::logs::{Log, LogLine};
use meitner_resources::Function;
use meitner_tasks::Backoff;
use tokio::time::Instant;

use super::{Connection, Request, Response};
use crate::{Error, Result, fail, text_file};

/// A follower outlasts a restart of the console.
const LONGEST_OUTAGE: Duration = Duration::from_secs(120);
const MAX_EVENT_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    /// A time in RFC 3339, or an age such as `15m`.
    pub since: Option<String>,
    /// How many of the last lines.
    pub limit: Option<u32>,
    pub request_id: Option<String>,
    /// A [`Log::cursor`].
    pub after: Option<String>,
}

impl LogQuery {
    pub const MAX_LIMIT: u32 = 5000;
}

impl Connection {
    pub async fn logs(&self, function: &str, query: &LogQuery) -> Result<Log> {
        self.ask_for_logs(function, query, false).await?.json().await
    }

    /// The lines that [`Self::logs`] gives, and then new ones as they come.
    pub async fn follow_logs(&self, function: &str, query: LogQuery) -> Result<Follower> {
        Ok(Follower {
            response: self.ask_for_logs(function, &query, true).await?,
            connection: self.clone(),
            function: function.into(),
            query,
            unread: Vec::new(),
            event: Event::default(),
            backoff: Backoff::default(),
        })
    }

    async fn ask_for_logs(&self, function: &str, query: &LogQuery, follow: bool) -> Result<Response> {
        let request = Request::get(format!("/functions/{}/logs", self.segment::<Function>(function)?))
            .query("since", query.since.as_ref())
            .query("limit", query.limit)
            .query("request_id", query.request_id.as_ref())
            .query("after", query.after.as_ref())
            .query("follow", follow.then_some(true));
        self.ask_about(function, request).await
    }
}

/// Reads an event stream of lines. When that breaks, it goes on from the last line.
pub struct Follower {
    connection: Connection,
    function: String,
    query: LogQuery,
    response: Response,
    unread: Vec<u8>,
    /// The one that is being read.
    event: Event,
    backoff: Backoff,
}

#[derive(Default)]
struct Event {
    id: Option<String>,
    line: Option<LogLine>,
}

impl Follower {
    /// Waits for the next line. No line is lost if the wait is given up.
    pub async fn next_line(&mut self) -> Result<LogLine> {
        loop {
            if let Some(line) = self.take_event()? {
                self.backoff.reset();
                return Ok(line);
            }
            match self.response.chunk().await {
                Ok(Some(_)) if self.unread.len() > MAX_EVENT_BYTES => fail!("a line of the logs does not end"),
                Ok(Some(chunk)) => self.unread.extend_from_slice(&chunk),
                Ok(None) | Err(_) => self.resume().await?,
            }
        }
    }

    fn take_event(&mut self) -> Result<Option<LogLine>> {
        while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
            let field: Vec<u8> = self.unread.drain(..=end).collect();
            if let Some(id) = field.strip_prefix(b"id:") {
                self.event.id = Some(text_file::decode(id).trim().into());
            } else if let Some(data) = field.strip_prefix(b"data:") {
                self.event.line = Some(serde_json::from_slice(data)?);
            } else if field.trim_ascii().is_empty() {
                let Event { id, line } = std::mem::take(&mut self.event);
                if id.is_some() {
                    self.query.after = id;
                    self.query.limit = Some(LogQuery::MAX_LIMIT);
                }
                if line.is_some() {
                    return Ok(line);
                }
            }
        }
        Ok(None)
    }

    async fn resume(&mut self) -> Result<()> {
        let broken_at = Instant::now();
        loop {
            self.backoff.wait().await;
            match self.connection.ask_for_logs(&self.function, &self.query, true).await {
                Ok(response) => {
                    self.response = response;
                    self.unread.clear();
                    self.event = Event::default();
                    return Ok(());
                }
                Err(error) if is_permanent(&error) || broken_at.elapsed() > LONGEST_OUTAGE => return Err(error),
                Err(_) => {}
            }
        }
    }
}

fn is_permanent(error: &Error) -> bool {
    matches!(error, Error::NotFound { .. })
        || error.has_code(ErrorCode::Unauthenticated)
        || error.has_status(StatusCode::UNAUTHORIZED)
}
