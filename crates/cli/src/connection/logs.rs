//! Reading and following a function's logs.

use std::time::Duration;

use http::StatusCode;
use meitner_resources::Function;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Connection, Request, Response};
use crate::{Error, Result, fail};

/// A follower outlasts a restart of the console.
const OUTAGE: Duration = Duration::from_secs(120);
const RETRY: Duration = Duration::from_secs(1);
const MAX_EVENT_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    /// A time in RFC 3339, or an age such as `15m`.
    pub since: Option<String>,
    /// How many of the last lines.
    pub limit: Option<u32>,
    pub request_id: Option<String>,
    /// A [`LogPage::cursor`].
    pub after: Option<String>,
}

/// Its message is as the function printed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogLine {
    pub time: String,
    /// `stdout`, `stderr`, `build` or `platform`.
    pub stream: String,
    pub request_id: Option<String>,
    pub message: String,
}

#[derive(Debug, Deserialize)]
pub struct LogPage {
    /// The oldest first.
    pub lines: Vec<LogLine>,
    cursor: serde_json::Value,
}

impl LogPage {
    /// Stands for the end of these lines.
    pub fn cursor(&self) -> Option<String> {
        self.cursor.as_str().map(Into::into).or_else(|| self.cursor.as_number().map(ToString::to_string))
    }
}

impl Connection {
    pub async fn logs(&self, function: &str, query: &LogQuery) -> Result<LogPage> {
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
            event: (None, None),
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
    /// The id and the line of the event that is being read.
    event: (Option<String>, Option<LogLine>),
}

impl Follower {
    /// Waits for the next line. No line is lost if the wait is given up.
    pub async fn line(&mut self) -> Result<LogLine> {
        loop {
            if let Some(line) = self.take_event()? {
                return Ok(line);
            }
            match self.response.piece().await {
                Ok(Some(_)) if self.unread.len() > MAX_EVENT_BYTES => fail!("a line of the logs does not end"),
                Ok(Some(piece)) => self.unread.extend_from_slice(&piece),
                Ok(None) | Err(_) => self.resume().await?,
            }
        }
    }

    fn take_event(&mut self) -> Result<Option<LogLine>> {
        while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
            let field: Vec<u8> = self.unread.drain(..=end).collect();
            if let Some(id) = field.strip_prefix(b"id:") {
                self.event.0 = Some(String::from_utf8_lossy(id).trim().into());
            } else if let Some(data) = field.strip_prefix(b"data:") {
                self.event.1 = Some(serde_json::from_slice(data)?);
            } else if field.trim_ascii().is_empty() {
                let (id, line) = std::mem::take(&mut self.event);
                if id.is_some() {
                    self.query = LogQuery { after: id, limit: Some(LogQuery::MOST), ..self.query.clone() };
                }
                if line.is_some() {
                    return Ok(line);
                }
            }
        }
        Ok(None)
    }

    async fn resume(&mut self) -> Result<()> {
        let broken = Instant::now();
        loop {
            tokio::time::sleep(RETRY).await;
            match self.connection.ask_for_logs(&self.function, &self.query, true).await {
                Ok(response) => {
                    (self.response, self.unread, self.event) = (response, Vec::new(), (None, None));
                    return Ok(());
                }
                Err(error @ Error::NotFound { .. }) => return Err(error),
                Err(error) if error.has_status(StatusCode::UNAUTHORIZED) || broken.elapsed() > OUTAGE => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
    }
}

impl LogQuery {
    /// The highest limit.
    pub const MOST: u32 = 5000;
}
