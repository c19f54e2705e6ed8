//! Reading one function's log, a page at a time.

use std::sync::Arc;

use jiff::Timestamp;
use meitner_ledger::LedgerError;
use meitner_ledger::logs::{Extent, Filter, Take};
use meitner_resources::quantity::Size;
use meitner_wire::logs::{Line, Stream};

use crate::{LogStore, MAX_MESSAGE_BYTES};

pub struct NumberedLine {
    pub cursor: u64,
    pub line: Line,
}

pub struct Reader {
    store: Arc<LogStore>,
    namespace: String,
    function_created_at: Timestamp,
    /// Its `after` moves on with each read.
    pub filter: Filter,
}

/// The tenant's log has grown past a reader's cursor.
pub struct Pending {
    extent: Extent,
    /// The most memory that reading the next page can take.
    pub max_bytes: u64,
}

impl Reader {
    pub fn new(store: Arc<LogStore>, namespace: String, function_created_at: Timestamp, mut filter: Filter) -> Self {
        // Lines that have expired stay in the ledger until the next pruning.
        filter.since = filter.since.max(store.oldest_kept(Timestamp::now()));
        Self { store, namespace, function_created_at, filter }
    }

    /// This comes before the lines are read, so that all lines up to the end that it finds have been looked at.
    pub async fn pending(&self) -> Result<Option<Pending>, LedgerError> {
        let extent = self.store.ledger.log_extent(&self.filter.tenant).await?;
        if extent.end <= self.filter.after {
            return Ok(None);
        }
        let longest_line = MAX_MESSAGE_BYTES as u64;
        let unread = extent.end - self.filter.after;
        let kept = extent.bytes + longest_line;
        let page = u64::from(self.filter.limit) * longest_line;
        Ok(Some(Pending { extent, max_bytes: unread.min(kept).min(page) }))
    }

    /// With a line of the platform's before them, if the tenant's quota has taken lines that might have come first.
    pub async fn read(&mut self, pending: Pending, take: Take) -> Result<Vec<NumberedLine>, LedgerError> {
        let stored = self.store.ledger.lines(&self.filter, take).await?;
        let mut lines: Vec<_> = stored.into_iter().map(|(cursor, line)| NumberedLine { cursor, line }).collect();
        let is_full = lines.len() >= self.filter.limit as usize;
        let notice = self.notice_of_dropped_lines(&pending.extent, lines.first()).await?;
        let leaves_out_older_lines = is_full && matches!(take, Take::Last);
        if let Some(notice) = notice
            && !leaves_out_older_lines
        {
            lines.insert(0, notice);
        }

        let leaves_out_newer_lines = is_full && matches!(take, Take::First);
        if !leaves_out_newer_lines {
            self.filter.after = pending.extent.end;
        }
        if let Some(last) = lines.last() {
            self.filter.after = self.filter.after.max(last.cursor);
        }
        Ok(lines)
    }

    async fn notice_of_dropped_lines(
        &self,
        before_read: &Extent,
        first: Option<&NumberedLine>,
    ) -> Result<Option<NumberedLine>, LedgerError> {
        // A batch that came during the read may have pushed older lines out.
        let after_read = self.store.ledger.log_extent(&self.filter.tenant).await?;
        let dropped = after_read.dropped.filter(|&(cursor, _)| first.is_none_or(|first| cursor < first.cursor));
        let Some((cursor, time)) = dropped.or(before_read.dropped) else { return Ok(None) };
        let may_have_matched = cursor > self.filter.after
            && time >= self.filter.since.max(self.function_created_at)
            && self.filter.request_id.is_none();
        if !may_have_matched {
            return Ok(None);
        }
        let limit = Size((self.store.quota)(&self.namespace));
        let notice = format!("older lines were dropped: the logs of all of a tenant's functions may take {limit}");
        Ok(Some(NumberedLine { cursor, line: Line { time, ..Line::now("", Stream::Platform, None, notice) } }))
    }
}
