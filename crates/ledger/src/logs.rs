//! Each tenant's log. A line's cursor is how many bytes the tenant had logged at its end, so it also says what to drop.

use std::collections::HashSet;

use jiff::Timestamp;
use meitner_wire::logs::{BatchId, Line, Stream};

use crate::database::{FromValue, Param, Statement, ToParam, Value};
use crate::{Ledger, Result, sql, usage};

/// All writes to logs share it.
pub(crate) const LOCK_KEY: &str = "logs";
/// For each tenant. Its cells can make up senders, so their number needs a limit.
const KEPT_RECEIPTS: u32 = 256;

/// The number that stands for a UID in `log_lines`, given the UID's parameter.
macro_rules! number {
    ($parameter:literal) => {
        concat!("(SELECT number FROM log_names WHERE uid = ", $parameter, ")")
    };
}

/// Gives a UID a number, unless it has one.
fn name(uid: &str) -> Statement {
    let insert = "INSERT INTO log_names SELECT COALESCE((SELECT max(number) FROM log_names), 0) + 1, $1
        WHERE NOT EXISTS (SELECT 1 FROM log_names WHERE uid = $1)";
    sql!(insert, uid)
}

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

/// New lines of one tenant.
pub struct Addition<'a> {
    pub tenant: &'a str,
    pub lines: &'a [Line],
    pub kept_bytes: u64,
    /// The batches in which the tenant's cells sent them.
    pub receipts: &'a [BatchId],
}

impl ToParam for Stream {
    const NULL: Param = Param::Text(None);

    fn to_param(&self) -> Param {
        let name = match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
            Self::Build => "build",
            Self::Platform => "platform",
        };
        name.to_param()
    }
}

impl FromValue for Stream {
    fn from_value(value: Value) -> Option<Self> {
        match String::from_value(value)?.as_str() {
            "stdout" => Some(Self::Stdout),
            "stderr" => Some(Self::Stderr),
            "build" => Some(Self::Build),
            "platform" => Some(Self::Platform),
            _ => None,
        }
    }
}

impl Addition<'_> {
    /// Moves the end of the log, and then puts each line at its distance from that end. Neither happens for a batch
    /// that has been stored before.
    fn append(&self, batch: Option<&BatchId>, statements: &mut Vec<Statement>) {
        let extend = "INSERT INTO log_ends SELECT $1, $2, 0, NULL
            WHERE NOT EXISTS (SELECT 1 FROM usage_senders WHERE sender = $3 AND batch >= $4)
            ON CONFLICT (tenant) DO UPDATE SET cursor = log_ends.cursor + excluded.cursor";
        let insert = concat!(
            "INSERT INTO log_lines SELECT ",
            number!("$1"),
            ", cursor - $2, ",
            number!("$3"),
            ", $4, $5, $6, $7 FROM log_ends WHERE tenant = $1
            AND NOT EXISTS (SELECT 1 FROM usage_senders WHERE sender = $8 AND batch >= $9)"
        );
        let tenant = self.tenant;
        let sender = batch.map(|batch| &batch.sender);
        let number = batch.map(|batch| batch.number);

        let uids: HashSet<_> = self.lines.iter().map(|line| line.function_uid.as_str()).chain([tenant]).collect();
        statements.extend(uids.into_iter().map(name));
        let mut to_end: usize = self.lines.iter().map(Line::size).sum();
        statements.push(sql!(extend, tenant, to_end, sender, number));
        for line in self.lines {
            to_end -= line.size();
            let Line { function_uid, time, stream, request_id, message } = line;
            let time = time.as_microsecond();
            statements.push(sql!(
                insert,
                tenant,
                to_end,
                function_uid,
                time,
                stream,
                request_id,
                message,
                sender,
                number
            ));
        }
    }

    /// Drops the lines beyond the bytes that the tenant may keep, and notes the last of them.
    fn trim(&self, statements: &mut Vec<Statement>) {
        let note_last_dropped = concat!(
            "UPDATE log_ends SET dropped_cursor = last.cursor, dropped_us = last.time_us
            FROM (SELECT cursor, time_us FROM log_lines WHERE tenant = ",
            number!("$1"),
            " AND cursor <= (SELECT cursor - $2 FROM log_ends WHERE tenant = $1) ORDER BY cursor DESC LIMIT 1) AS last
            WHERE tenant = $1"
        );
        let delete = concat!(
            "DELETE FROM log_lines WHERE tenant = ",
            number!("$1"),
            " AND cursor <= (SELECT dropped_cursor FROM log_ends WHERE tenant = $1)"
        );
        statements.push(sql!(note_last_dropped, self.tenant, self.kept_bytes));
        statements.push(sql!(delete, self.tenant));
    }

    fn store_receipts(&self, statements: &mut Vec<Statement>) {
        if self.receipts.is_empty() {
            return;
        }
        let upsert = "INSERT INTO log_receipts SELECT tenant, $2, $3, cursor FROM log_ends WHERE tenant = $1
            ON CONFLICT (tenant, sender) DO UPDATE SET batch = excluded.batch, cursor = excluded.cursor
            WHERE log_receipts.batch < excluded.batch";
        let keep_latest = "DELETE FROM log_receipts WHERE tenant = $1 AND sender NOT IN
            (SELECT sender FROM log_receipts WHERE tenant = $1 ORDER BY cursor DESC LIMIT $2)";
        for BatchId { sender, number } in self.receipts {
            statements.push(sql!(upsert, self.tenant, sender, number));
        }
        statements.push(sql!(keep_latest, self.tenant, KEPT_RECEIPTS));
    }
}

/// Files a tenant's log under its new UID, in front of what it has logged there.
pub(crate) fn move_tenant(old: &str, new: &str) -> [Statement; 8] {
    let append_new_to_old = concat!(
        "UPDATE log_lines SET tenant = ",
        number!("$1"),
        ", cursor = cursor + (SELECT cursor FROM log_ends WHERE tenant = $1) WHERE tenant = ",
        number!("$2"),
        " AND EXISTS (SELECT 1 FROM log_ends WHERE tenant = $1)"
    );
    let move_lines = concat!("UPDATE log_lines SET tenant = ", number!("$2"), " WHERE tenant = ", number!("$1"));
    let extend_old =
        "UPDATE log_ends SET cursor = cursor + COALESCE((SELECT cursor FROM log_ends WHERE tenant = $2), 0)
        WHERE tenant = $1";
    let drop_new_end = "DELETE FROM log_ends WHERE tenant = $2 AND EXISTS (SELECT 1 FROM log_ends WHERE tenant = $1)";
    [
        name(old),
        name(new),
        sql!(append_new_to_old, old, new),
        sql!(extend_old, old, new),
        sql!(drop_new_end, old, new),
        sql!(move_lines, old, new),
        sql!("UPDATE log_ends SET tenant = $2 WHERE tenant = $1", old, new),
        sql!("DELETE FROM log_receipts WHERE tenant = $1", old),
    ]
}

/// Files a function's lines under its new UID.
pub(crate) fn move_function(tenant: &str, old: &str, new: &str) -> [Statement; 2] {
    let update = concat!(
        "UPDATE log_lines SET function = ",
        number!("$3"),
        " WHERE tenant = ",
        number!("$1"),
        " AND function = ",
        number!("$2")
    );
    [name(new), sql!(update, tenant, old, new)]
}

pub(crate) fn forget(tenant: &str) -> [Statement; 3] {
    [
        sql!("DELETE FROM log_ends WHERE tenant = $1", tenant),
        sql!(concat!("DELETE FROM log_lines WHERE tenant = ", number!("$1")), tenant),
        sql!("DELETE FROM log_receipts WHERE tenant = $1", tenant),
    ]
}

/// The query for some of a function's lines, with a condition on the request and an order.
macro_rules! select_lines {
    ($request:literal, $order:literal) => {
        concat!(
            "SELECT cursor, time_us, stream, request_id, message FROM log_lines WHERE tenant = ",
            number!("$1"),
            " AND function = ",
            number!("$2"),
            " AND cursor > $3 AND time_us >= $4 AND ",
            $request,
            " ORDER BY cursor ",
            $order,
            " LIMIT $6"
        )
    };
}

impl Ledger {
    /// Adds each tenant's lines, and drops its oldest beyond the bytes that it may keep. A batch with an id is added
    /// once, however often it comes.
    pub async fn add_lines(&self, additions: &[Addition<'_>], batch: Option<&BatchId>) -> Result<()> {
        let mut statements = Vec::new();
        for addition in additions {
            addition.append(batch, &mut statements);
            addition.trim(&mut statements);
            addition.store_receipts(&mut statements);
        }
        if let Some(batch) = batch {
            statements.push(usage::note_batch(&batch.sender, batch.number));
        }
        self.execute(LOCK_KEY, statements).await
    }

    /// Whether a cell's batch has been stored.
    pub async fn has_receipt(&self, tenant: &str, BatchId { sender, number }: &BatchId) -> Result<bool> {
        let find = "SELECT batch FROM log_receipts WHERE tenant = $1 AND sender = $2 AND batch >= $3";
        self.exists(sql!(find, tenant, sender, number)).await
    }

    /// The oldest first, each with its cursor.
    pub async fn lines(&self, filter: &Filter, take: Take) -> Result<Vec<(u64, Line)>> {
        let Filter { tenant, function_uid, after, since, request_id, limit } = filter;
        // Each has its own index, which one query for both would not use.
        let select = match (request_id, take) {
            (Some(_), Take::First) => select_lines!("request_id = $5", "ASC"),
            (Some(_), Take::Last) => select_lines!("request_id = $5", "DESC"),
            (None, Take::First) => select_lines!("CAST($5 AS TEXT) IS NULL", "ASC"),
            (None, Take::Last) => select_lines!("CAST($5 AS TEXT) IS NULL", "DESC"),
        };
        let select = sql!(select, tenant, function_uid, after, since.as_microsecond(), request_id, limit);
        let mut lines: Vec<(u64, Line)> = self.database.read(select).await?.all(|row| {
            let line = Line {
                function_uid: function_uid.clone(),
                time: row.micros("time_us")?,
                stream: row.take("stream")?,
                request_id: row.take("request_id")?,
                message: row.take("message")?,
            };
            Ok((row.take("cursor")?, line))
        })?;
        lines.sort_unstable_by_key(|(cursor, _)| *cursor);
        Ok(lines)
    }

    pub async fn log_extent(&self, tenant: &str) -> Result<Extent> {
        let select = concat!(
            "SELECT cursor, dropped_cursor, dropped_us, (SELECT min(cursor) FROM log_lines WHERE tenant = ",
            number!("$1"),
            ") AS first_cursor FROM log_ends WHERE tenant = $1"
        );
        let extent = self.database.read(sql!(select, tenant)).await?.optional(|row| {
            let end: u64 = row.take("cursor")?;
            let first: Option<u64> = row.take("first_cursor")?;
            let dropped_cursor: u64 = row.take("dropped_cursor")?;
            Ok(Extent {
                end,
                // Where the first line begins is not kept, so it does not count.
                bytes: end - first.unwrap_or(end),
                dropped: row.optional_micros("dropped_us")?.map(|time| (dropped_cursor, time)),
            })
        })?;
        Ok(extent.unwrap_or_default())
    }

    /// Drops every tenant's lines from before a time.
    pub async fn expire_lines(&self, before: Timestamp) -> Result<()> {
        // In steps, so that other writes can run in between.
        let delete = "DELETE FROM log_lines WHERE (tenant, cursor) IN
            (SELECT tenant, cursor FROM log_lines WHERE time_us < $1 LIMIT 10000) RETURNING cursor";
        let drop_unused_names = "DELETE FROM log_names
            WHERE NOT EXISTS (SELECT 1 FROM log_lines WHERE tenant = log_names.number)
            AND NOT EXISTS (SELECT 1 FROM log_lines WHERE function = log_names.number)";
        loop {
            let deleted = self.database.write(LOCK_KEY, vec![sql!(delete, before.as_microsecond())]).await?;
            if deleted.is_empty() {
                return self.execute(LOCK_KEY, vec![sql!(drop_unused_names)]).await;
            }
        }
    }
}
