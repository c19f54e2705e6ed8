//! A function's log: what agents hand in, and what its owner reads.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::Extension;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::stream::{self, StreamExt};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use meitner_api::ErrorCode;
use meitner_ledger::logs::{Filter, Take};
use meitner_records::Owner;
use meitner_resources::Object;
use meitner_resources::quantity::Size;
use meitner_wire::logs::{BatchId, Line, MAX_LINE_BYTES, RESENT, Stream};
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::ago;
use crate::answers::{self, Portion, Share};
use crate::api::extract::{Caller, Name};
use crate::api::passes::{self, Admitted};
use crate::api::query::Query;
use crate::{ApiError, Platform, Result};

const DEFAULT_LINES: u32 = 200;
const MAX_LINES: u32 = 5000;
const MAX_ID_BYTES: usize = 64;
const FOLLOWERS_OF_TENANT: usize = 32;
/// The lines may come through another console, so only the ledger knows of them.
const POLL: Duration = Duration::from_millis(200);
/// How often a follower's token is checked again, and a comment keeps its connection open.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Of lines that a tenant may have made up.
pub(crate) fn sound(lines: Vec<Line>) -> impl Iterator<Item = Line> {
    let now = Timestamp::now();
    let is_sound = |line: &Line| {
        // A byte that is not UTF-8 has become three.
        line.message.len() <= 3 * MAX_LINE_BYTES
            && line.request_id.iter().chain([&line.function_uid]).all(|id| id.len() <= MAX_ID_BYTES)
    };
    lines.into_iter().filter(is_sound).map(move |line| Line { time: line.time.min(now), ..line })
}

impl Platform {
    /// Takes an agent's lines, unless it has sent this batch before. `query` is that of its request.
    pub(crate) async fn take_lines(&self, owner: Owner, query: &str, lines: Vec<Line>) -> Result<()> {
        let first_query = query.strip_suffix(RESENT);
        if let Some(batch) = BatchId::of_query(first_query.unwrap_or(query)) {
            let is_new = self.receipts.is_new(&self.ledger, &owner.uid, batch, first_query.is_some()).await;
            if !is_new.map_err(|_| ApiError::unavailable("the ledger is unavailable"))? {
                return Ok(());
            }
        }
        self.router.records.journal.write(owner, sound(lines));
        Ok(())
    }
}

#[derive(Serialize, ToSchema)]
pub struct LogLine {
    time: String,
    /// `stdout`, `stderr`, `build` or `platform`.
    #[schema(value_type = String)]
    stream: Stream,
    request_id: Option<String>,
    message: String,
}

impl From<Line> for LogLine {
    fn from(Line { time, stream, request_id, message, .. }: Line) -> Self {
        Self { time: format!("{time:.6}"), stream, request_id, message }
    }
}

/// Only describes the answer, which is written line by line.
#[derive(ToSchema)]
#[expect(dead_code)]
pub struct Log {
    /// The oldest first.
    lines: Vec<LogLine>,
    /// Give it as `after` to get only newer lines.
    cursor: String,
}

/// Read or follow a function's log
#[utoipa::path(get, path = "/functions/{name}/logs", operation_id = "function_logs", params(
    ("name" = String, Path),
    ("since" = Option<String>, Query, description = "A time, or a time ago such as 15m"),
    ("limit" = Option<u32>, Query, description = "The last so many lines, or the first so many with `after`"),
    ("request_id" = Option<String>, Query),
    ("after" = Option<String>, Query, description = "A cursor"),
    ("follow" = Option<bool>, Query, description = "Answer with an event stream that goes on"),
), responses((status = 200, description = "Done", body = Log)))]
pub async fn read(
    headers: HeaderMap,
    pass: Option<Extension<Admitted>>,
    caller: Caller,
    Name(name): Name,
    query: Query,
) -> Result<Response> {
    let function = caller.function(&name)?;
    query.only(&["since", "limit", "request_id", "after", "follow"])?;
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let after = resumed.or(query.get("after", "a cursor from an earlier answer", |text| text.parse().ok())?);
    let limit = query.get("limit", &format!("a number up to {MAX_LINES}"), |text| {
        text.parse().ok().filter(|&limit| limit <= MAX_LINES)
    })?;
    let follows = query.get("follow", "true or false", |text| text.parse().ok())?.unwrap_or(false);
    let filter = Filter {
        tenant: caller.tenant.uid.clone(),
        function_uid: function.uid().into(),
        after: after.unwrap_or(0),
        since: query.time("since")?.unwrap_or_default().max(ago(caller.platform.settings.records.log_retention)),
        request_id: query.text("request_id"),
        limit: limit.unwrap_or(DEFAULT_LINES),
    };
    let created = function.metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
    let mut reader = Reader { caller, name, created, filter };
    let seat = follows.then(|| reader.caller.platform.followers.seat(&reader.filter.tenant)).transpose()?;
    let lines = reader.next(if after.is_some() { Take::First } else { Take::Last }).await?;
    let Some(seat) = seat else {
        return Ok(answers::as_json(lines.into_log(reader.filter.after).into_body()));
    };

    reader.filter.limit = DEFAULT_LINES.max(reader.filter.limit);
    let closing = reader.caller.platform.followers.closing.clone();
    let proof =
        if pass.is_some() { Proof::Pass { until: Timestamp::now() + passes::LIFETIME } } else { Proof::Token(headers) };
    let follower = Follower { reader, proof, checked_at: Instant::now(), is_behind: true, _seat: seat };
    let more = stream::unfold(follower, async |mut follower| Some((follower.next().await?, follower)));
    let body = stream::iter([lines.into_events()]).chain(more.take_until(closing.cancelled_owned()));
    let head = [(CONTENT_TYPE.as_str(), "text/event-stream"), ("x-accel-buffering", "no")];
    Ok((head, answers::send(body.map(Ok))).into_response())
}

struct Reader {
    caller: Caller,
    name: String,
    created: Timestamp,
    /// Its cursor moves on with each read.
    filter: Filter,
}

impl Reader {
    /// With a line of the platform's before them, if the tenant's limit has taken lines that might have come first.
    async fn next(&mut self, take: Take) -> Result<Lines> {
        let (Caller { platform, tenant }, filter) = (&self.caller, &mut self.filter);
        // Before the lines, so that all up to its end have been looked at.
        let extent = platform.ledger.log_extent(&tenant.uid).await.map_err(ApiError::unavailable)?;
        if extent.end <= filter.after {
            return Ok(Lines::default());
        }
        let longest = 3 * MAX_LINE_BYTES as u64;
        let most = (extent.end - filter.after).min(extent.bytes + longest).min(u64::from(filter.limit) * longest);
        let share = self.caller.reserve(most).await?;
        let mut lines = platform.ledger.lines(filter, take).await.map_err(ApiError::unavailable)?;
        let is_cut = lines.len() >= filter.limit as usize;
        // A batch that came between the two reads may have pushed older lines out.
        let dropped_since = platform.ledger.log_extent(&tenant.uid).await.map_err(ApiError::unavailable)?.dropped;
        let precedes = |&(cursor, _): &(u64, Timestamp)| lines.first().is_none_or(|&(first, _)| cursor < first);
        if let Some((cursor, time)) = dropped_since.filter(precedes).or(extent.dropped)
            && cursor > filter.after
            && time >= filter.since.max(self.created)
            && filter.request_id.is_none()
            && !(is_cut && matches!(take, Take::Last))
        {
            let limit = Size(platform.quota(&tenant.name).log_bytes);
            let notice = format!("older lines were dropped: the logs of all of a tenant's functions may take {limit}");
            lines.insert(0, (cursor, Line { time, ..Line::now("", Stream::Platform, None, notice) }));
        }
        let seen = if is_cut && matches!(take, Take::First) { filter.after } else { extent.end };
        filter.after = lines.last().map_or(seen, |&(cursor, _)| cursor.max(seen));
        share.resize(lines.iter().map(|(_, line)| line.size()).sum());
        Ok(Lines { lines, share: Some(share) })
    }
}

struct Follower {
    reader: Reader,
    proof: Proof,
    checked_at: Instant,
    is_behind: bool,
    _seat: Arc<()>,
}

enum Proof {
    Token(HeaderMap),
    Pass { until: Timestamp },
}

impl Follower {
    /// `None` once the function is gone, the token no longer holds, or the ledger fails.
    async fn next(&mut self) -> Option<Portion> {
        while self.checked_at.elapsed() < HEARTBEAT {
            if !self.is_behind {
                tokio::time::sleep(POLL).await;
            }
            let read = self.reader.next(Take::First).await.ok()?;
            self.is_behind = read.lines.len() >= self.reader.filter.limit as usize;
            if !read.lines.is_empty() {
                return Some(read.into_events());
            }
        }
        let Reader { caller, name, filter, .. } = &self.reader;
        caller.function(name).ok().filter(|function| function.uid() == filter.function_uid)?;
        let holds = match &self.proof {
            Proof::Token(headers) => caller.platform.identify(&mut headers.clone()).await.is_ok(),
            Proof::Pass { until } => Timestamp::now() < *until,
        };
        self.checked_at = Instant::now();
        holds.then(|| Lines::default().into_events())
    }
}

/// Each with its cursor. They are encoded as they are sent, since JSON can take six times their size.
#[derive(Default)]
struct Lines {
    lines: Vec<(u64, Line)>,
    share: Option<Share>,
}

impl Lines {
    /// As a [`Log`].
    fn into_log(self, cursor: u64) -> Portion {
        let entry = |(index, (_, line))| {
            format!("{}{}", if index == 0 { "" } else { "," }, serde_json::json!(LogLine::from(line)))
        };
        let (start, end) = (r#"{"lines":["#.to_owned(), format!(r#"],"cursor":"{cursor}"}}"#));
        let entries = self.lines.into_iter().enumerate().map(entry);
        Portion::new(self.share, [start].into_iter().chain(entries).chain([end]).map(Bytes::from))
    }

    /// With no lines, a comment.
    fn into_events(self) -> Portion {
        let event = |(cursor, line)| format!("id: {cursor}\ndata: {}\n\n", serde_json::json!(LogLine::from(line)));
        let comment = self.lines.is_empty().then(|| ":\n\n".to_owned());
        Portion::new(self.share, self.lines.into_iter().map(event).chain(comment).map(Bytes::from))
    }
}

/// Those who follow logs.
#[derive(Default)]
pub struct Followers {
    /// By tenant. Each follower holds a copy.
    seats: Mutex<HashMap<String, Weak<()>>>,
    /// Or they would hold up a console that is stopping.
    pub closing: CancellationToken,
}

impl Followers {
    fn seat(&self, tenant: &str) -> Result<Arc<()>> {
        let mut seats = self.seats.lock();
        seats.retain(|_, taken| taken.strong_count() > 0);
        let taken = seats.entry(tenant.into()).or_default();
        if taken.strong_count() >= FOLLOWERS_OF_TENANT {
            let message = format!("this tenant already follows {FOLLOWERS_OF_TENANT} logs; close one");
            return Err(ApiError::new(ErrorCode::TooManyRequests, message));
        }
        let seat = taken.upgrade().unwrap_or_default();
        *taken = Arc::downgrade(&seat);
        Ok(seat)
    }
}
