//! Each tenant's log. A line's cursor is how many bytes the tenant had logged at its end, so it also says what to drop.

use jiff::Timestamp;
use meitner_wire::logs::{BatchId, Line};

use crate::database::Statement;
use crate::{Ledger, Result, sql};

/// Of all writes to logs.
pub(crate) const SUBJECT: &str = "logs";
/// Of one tenant's cells, which can make up senders.
const KEPT_RECEIPTS: u32 = 256;

/// Which of a function's lines to read.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub tenant: String,
    pub function_uid: String,
    pub after: u64,
    pub since: Timestamp,
    pub request_id: Option<String>,
    pub limit: u32,
}

/// Which of them, if there are more than the limit.
#[derive(Clone, Copy)]
pub enum Take {
    First,
    Last,
}

/// What there is of a tenant's log.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    /// The cursor of its last line.
    pub end: u64,
    pub bytes: u64,
    /// The cursor and time of the last line that was dropped to make room.
    pub dropped: Option<(u64, Timestamp)>,
}

pub struct Addition<'a> {
    pub tenant: &'a str,
    pub lines: &'a [Line],
    pub kept_bytes: u64,
    /// The batches in which the tenant's cells sent them.
    pub receipts: &'a [BatchId],
}

impl Addition<'_> {
    fn statements(&self, batch: Option<&BatchId>) -> Vec<Statement> {
        let Self { tenant, lines, kept_bytes, receipts } = *self;
        let mut to_end: usize = lines.iter().map(Line::size).sum();
        let (sender, number) = batch.map(|batch| (&batch.sender, batch.number)).unzip();
        let extend = "INSERT INTO log_ends SELECT $1, $2, 0, NULL
            WHERE NOT EXISTS (SELECT 1 FROM usage_senders WHERE sender = $3 AND batch >= $4)
            ON CONFLICT (tenant) DO UPDATE SET cursor = log_ends.cursor + excluded.cursor";
        let mut statements = vec![sql!(extend, tenant, to_end, sender, number)];
        let insert = "INSERT INTO logs SELECT tenant, cursor - $2, $3, $4, $5, $6, $7 FROM log_ends WHERE tenant = $1
            AND NOT EXISTS (SELECT 1 FROM usage_senders WHERE sender = $8 AND batch >= $9)";
        for line @ Line { function_uid, time, stream, request_id, message } in lines {
            to_end -= line.size();
            statements.push(sql!(
                insert,
                tenant,
                to_end,
                function_uid,
                time.as_microsecond(),
                stream,
                request_id,
                message,
                sender,
                number
            ));
        }
        let note_drop = "UPDATE log_ends SET dropped_cursor = last.cursor, dropped_us = last.time_us
            FROM (SELECT cursor, time_us FROM logs WHERE tenant = $1
                AND cursor <= (SELECT cursor - $2 FROM log_ends WHERE tenant = $1) ORDER BY cursor DESC LIMIT 1) AS last
            WHERE tenant = $1";
        let trim = "DELETE FROM logs WHERE tenant = $1
            AND cursor <= (SELECT dropped_cursor FROM log_ends WHERE tenant = $1)";
        statements.extend([sql!(note_drop, tenant, kept_bytes.min(i64::MAX as u64)), sql!(trim, tenant)]);

        let receive = "INSERT INTO log_receipts SELECT tenant, $2, $3, cursor FROM log_ends WHERE tenant = $1
            ON CONFLICT (tenant, sender) DO UPDATE SET batch = excluded.batch, cursor = excluded.cursor
            WHERE log_receipts.batch < excluded.batch";
        let keep_latest = "DELETE FROM log_receipts WHERE tenant = $1 AND sender NOT IN
            (SELECT sender FROM log_receipts WHERE tenant = $1 ORDER BY cursor DESC LIMIT $2)";
        statements.extend(receipts.iter().map(|it| sql!(receive, tenant, it.sender, it.number)));
        statements.extend((!receipts.is_empty()).then(|| sql!(keep_latest, tenant, KEPT_RECEIPTS)));
        statements
    }
}

/// Puts a tenant's log in front of what it has logged under its new UID.
pub(crate) fn hand_over(old: &str, new: &str) -> Vec<Statement> {
    let append = "UPDATE logs SET tenant = $1, cursor = cursor + (SELECT cursor FROM log_ends WHERE tenant = $1)
        WHERE tenant = $2 AND EXISTS (SELECT 1 FROM log_ends WHERE tenant = $1)";
    let extend = "UPDATE log_ends SET cursor = cursor + COALESCE((SELECT cursor FROM log_ends WHERE tenant = $2), 0)
        WHERE tenant = $1";
    let make_room = "DELETE FROM log_ends WHERE tenant = $2 AND EXISTS (SELECT 1 FROM log_ends WHERE tenant = $1)";
    let rename = ["UPDATE logs SET tenant = $2 WHERE tenant = $1", "UPDATE log_ends SET tenant = $2 WHERE tenant = $1"];
    let moves = [append, extend, make_room].into_iter().chain(rename).map(|statement| sql!(statement, old, new));
    moves.chain([sql!("DELETE FROM log_receipts WHERE tenant = $1", old)]).collect()
}

impl Ledger {
    /// Adds each tenant's lines, and drops its oldest beyond the bytes that it may keep. A batch with an id is added
    /// once, however often it comes.
    pub async fn add_lines(&self, additions: &[Addition<'_>], batch: Option<&BatchId>) -> Result<()> {
        let statements = additions.iter().flat_map(|addition| addition.statements(batch));
        let receipt = batch.map(|batch| crate::usage::note_batch(&batch.sender, batch.number));
        self.0.write(SUBJECT, statements.chain(receipt).collect()).await.map(drop)
    }

    /// Whether a cell's batch has been stored.
    pub async fn has_receipt(&self, tenant: &str, BatchId { sender, number }: &BatchId) -> Result<bool> {
        let find = "SELECT batch FROM log_receipts WHERE tenant = $1 AND sender = $2 AND batch >= $3";
        Ok(!self.0.read(sql!(find, tenant, sender, number)).await?.is_empty())
    }

    /// The oldest first, each with its cursor.
    pub async fn lines(&self, filter: &Filter, take: Take) -> Result<Vec<(u64, Line)>> {
        macro_rules! select {
            ($request:literal, $order:literal) => {
                concat!(
                    "SELECT cursor, time_us, stream, request_id, message FROM logs
                    WHERE tenant = $1 AND function_uid = $2 AND cursor > $3 AND time_us >= $4 AND ",
                    $request,
                    " ORDER BY cursor ",
                    $order,
                    " LIMIT $6"
                )
            };
        }
        let Filter { tenant, function_uid, after, since, request_id, limit } = filter;
        // Each has its own index, which one query for both would not use.
        let select = match (request_id, take) {
            (Some(_), Take::First) => select!("request_id = $5", "ASC"),
            (Some(_), Take::Last) => select!("request_id = $5", "DESC"),
            (None, Take::First) => select!("CAST($5 AS TEXT) IS NULL", "ASC"),
            (None, Take::Last) => select!("CAST($5 AS TEXT) IS NULL", "DESC"),
        };
        let after = i64::try_from(*after).unwrap_or(i64::MAX);
        let rows = self.0.read(sql!(select, tenant, function_uid, after, since.as_microsecond(), request_id, limit));
        let line = |(cursor, time, stream, request_id, message)| {
            (cursor, Line { function_uid: function_uid.clone(), time: time_of(time), stream, request_id, message })
        };
        let mut lines = Vec::from_iter(rows.await?.parse()?.into_iter().map(line));
        lines.sort_unstable_by_key(|&(cursor, _): &(u64, _)| cursor);
        Ok(lines)
    }

    pub async fn log_extent(&self, tenant: &str) -> Result<Extent> {
        let select = "SELECT cursor, dropped_cursor, dropped_us,
            (SELECT min(cursor) FROM logs WHERE tenant = $1) FROM log_ends WHERE tenant = $1";
        let extent = |(end, dropped, time, first): (u64, u64, Option<i64>, Option<u64>)| Extent {
            end,
            // Where the first line begins is not kept, so it does not count.
            bytes: end - first.unwrap_or(end),
            dropped: time.map(|time| (dropped, time_of(time))),
        };
        Ok(self.0.read(sql!(select, tenant)).await?.parse()?.pop().map(extent).unwrap_or_default())
    }

    /// Drops every tenant's lines from before a time.
    pub async fn expire_lines(&self, before: Timestamp) -> Result<()> {
        // In steps, so that other writes get their turn.
        let delete = "DELETE FROM logs WHERE (tenant, cursor) IN
            (SELECT tenant, cursor FROM logs WHERE time_us < $1 LIMIT 10000) RETURNING cursor";
        while !self.0.write(SUBJECT, vec![sql!(delete, before.as_microsecond())]).await?.is_empty() {}
        Ok(())
    }
}

fn time_of(microsecond: i64) -> Timestamp {
    Timestamp::from_microsecond(microsecond).unwrap_or_default()
}
