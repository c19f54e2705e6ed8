//! Usage is kept in several series, which the table calls books: one by the minute, one by the hour, and one of what a
//! billing system has not been sent. Rows of the last move to a book of their own while they are being delivered.

use std::ops::Range;

use jiff::Timestamp;
use meitner_wire::usage::{Amounts, Batch, Record};

use crate::database::{Row, Statement};
use crate::{Ledger, Result, sql};

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 3600;
/// The most records in one [`Delivery`].
pub const DELIVERY_RECORDS: usize = 1000;

const LOCK_KEY: &str = "usage";

const MINUTES: &str = "minutes";
const HOURS: &str = "hours";
const UNSENT: &str = "unsent";
/// What starts the name of the book that is being delivered. It sorts after the others in every collation.
const DELIVERY: &str = "usg_";

/// Which usage to sum.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Whole minutes, or whole hours if `step` is.
    pub span: Range<Timestamp>,
    /// The seconds that each sum covers, from the start of the span.
    pub step: i64,
    pub tenant: Option<String>,
    pub namespace: Option<String>,
    pub function: Option<String>,
    /// Of all functions that have had that name, only the one with this UID and time of creation.
    pub incarnation: Option<(String, Timestamp)>,
    pub limit: usize,
}

/// Usage for a billing system. It stays the same, under the same id, until it is confirmed.
#[derive(Debug, PartialEq)]
pub struct Delivery {
    pub id: String,
    pub records: Vec<Record>,
}

/// The query for sums of usage, with a condition on the tenant.
macro_rules! select_sums {
    ($tenant:literal) => {
        concat!(
            "SELECT start - (start - $2) % $4 AS period, tenant, namespace, COALESCE(name, function) AS function_name,
                CAST(sum(calls) AS BIGINT) AS calls, CAST(sum(errors) AS BIGINT) AS errors,
                CAST(sum(cold_starts) AS BIGINT) AS cold_starts, CAST(sum(run_us) AS BIGINT) AS run_us,
                max(max_us) AS max_us, CAST(sum(bytes_in) AS BIGINT) AS bytes_in,
                CAST(sum(bytes_out) AS BIGINT) AS bytes_out, CAST(sum(memory_mib_ms) AS BIGINT) AS memory_mib_ms
            FROM usage WHERE book = $1 AND start >= $2 AND start < $3 AND ",
            $tenant,
            " AND (namespace = $6 OR $6 IS NULL) AND (COALESCE(name, function) = $7 OR $7 IS NULL)
                AND (function = $9 OR $9 IS NULL OR name IS NULL AND start > $10)
            GROUP BY period, tenant, namespace, COALESCE(name, function) LIMIT $8"
        )
    };
}

impl Ledger {
    /// Counts a batch once, however often it comes.
    pub async fn add_usage(&self, batch: &Batch, is_billed: bool) -> Result<()> {
        let mut books = vec![(MINUTES, MINUTE), (HOURS, HOUR)];
        if is_billed {
            books.push((UNSENT, HOUR));
        }
        let mut statements = Vec::new();
        for (book, step) in books {
            statements.extend(batch.records.iter().map(|record| add_record(book, step, record, batch)));
        }
        statements.push(note_batch(&batch.sender, batch.number));
        self.execute(LOCK_KEY, statements).await
    }

    /// In the order of time, namespace and function.
    pub async fn usage(&self, filter: &Filter) -> Result<Vec<Record>> {
        let book = if filter.step % HOUR == 0 { HOURS } else { MINUTES };
        self.sum(book, filter).await
    }

    async fn sum(&self, book: &str, filter: &Filter) -> Result<Vec<Record>> {
        let Filter { span, step, tenant, namespace, function, incarnation, limit } = filter;
        // With `OR`, one tenant's query could not use the index.
        let select = match tenant {
            Some(_) => select_sums!("tenant = $5"),
            None => select_sums!("CAST($5 AS TEXT) IS NULL"),
        };
        let from = span.start.as_second();
        let to = span.end.as_second();
        let uid = incarnation.as_ref().map(|(uid, _)| uid);
        // A row without a UID counts if its minute or hour ends after the function's creation.
        let row_seconds = if book == HOURS { HOUR } else { MINUTE };
        let after = incarnation.as_ref().map(|(_, created_at)| created_at.as_second() - row_seconds);

        let select = sql!(select, book, from, to, step, tenant, namespace, function, limit, uid, after);
        let mut records = self.database.read(select).await?.all(read_sum)?;
        records.sort_unstable();
        Ok(records)
    }

    /// The delivery that is not confirmed yet, or else a new one of the oldest usage that has not been sent.
    pub async fn next_delivery(&self, new_id: &str) -> Result<Option<Delivery>> {
        // Only a delivery's book sorts after the unsent one.
        let begin_unless_open = "UPDATE usage SET book = $1 WHERE book = $2
            AND NOT EXISTS (SELECT 1 FROM usage WHERE book > $2)
            AND (tenant, start, function) IN
                (SELECT tenant, start, function FROM usage WHERE book = $2 ORDER BY start LIMIT $3)";
        let statements = vec![
            sql!(begin_unless_open, format!("{DELIVERY}{new_id}"), UNSENT, DELIVERY_RECORDS),
            sql!("SELECT book FROM usage WHERE book > $1 LIMIT 1", UNSENT),
        ];
        let open = self.database.write(LOCK_KEY, statements).await?;
        let Some(id) = open.optional(|row| row.take::<String>("book"))? else { return Ok(None) };

        let span = Timestamp::UNIX_EPOCH..Timestamp::MAX;
        let records = self.sum(&id, &Filter { span, step: HOUR, limit: DELIVERY_RECORDS, ..Filter::default() }).await?;
        // Another console may have had it confirmed meanwhile.
        Ok((!records.is_empty()).then_some(Delivery { id, records }))
    }

    pub async fn confirm_delivery(&self, Delivery { id, .. }: &Delivery) -> Result<()> {
        self.execute(LOCK_KEY, vec![sql!("DELETE FROM usage WHERE book = $1", id)]).await
    }

    /// How many records are in a delivery, or wait for one.
    pub async fn undelivered_records(&self) -> Result<u64> {
        let count = sql!("SELECT count(*) AS records FROM usage WHERE book >= $1", UNSENT);
        let count = self.database.read(count).await?.optional(|row| row.take("records"))?;
        Ok(count.unwrap_or(0))
    }

    /// Drops the minutes and the hours from before these times. What has not been delivered stays.
    pub async fn expire_usage(&self, minutes: Timestamp, hours: Timestamp) -> Result<()> {
        let expire = "DELETE FROM usage WHERE book = $1 AND start < $2";
        let statements = vec![
            sql!(expire, MINUTES, minutes.as_second()),
            sql!(expire, HOURS, hours.as_second()),
            sql!("DELETE FROM usage_senders WHERE heard_at < $1", hours.as_second()),
        ];
        self.execute(LOCK_KEY, statements).await
    }
}

/// Adds a record to its row of a book, in which each row covers `step` seconds, unless its batch has been counted.
fn add_record(book: &str, step: i64, record: &Record, batch: &Batch) -> Statement {
    let add = "INSERT INTO usage SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $16
        WHERE NOT EXISTS (SELECT 1 FROM usage_senders WHERE sender = $14 AND batch >= $15)
        ON CONFLICT (book, tenant, start, function) DO UPDATE SET
            calls = usage.calls + $6, errors = usage.errors + $7, cold_starts = usage.cold_starts + $8,
            run_us = usage.run_us + $9, max_us = CASE WHEN usage.max_us > $10 THEN usage.max_us ELSE $10 END,
            bytes_in = usage.bytes_in + $11, bytes_out = usage.bytes_out + $12,
            memory_mib_ms = usage.memory_mib_ms + $13";
    let Amounts { calls, errors, cold_starts, run_us, max_us, bytes_in, bytes_out, memory_mib_ms } = record.amounts;
    let start = record.start.as_second() / step * step;
    let name = record.function.as_deref().unwrap_or_default();
    // A billing system knows functions by name alone.
    let uid = record.function_uid.as_deref().filter(|_| book != UNSENT);
    // The column `function` holds the UID if there is one, and only then does the row have a `name`.
    let function_column = uid.unwrap_or(name);
    let name_column = uid.is_some().then_some(name);
    sql!(
        add,
        book,
        record.tenant,
        start,
        function_column,
        record.namespace,
        calls,
        errors,
        cold_starts,
        run_us,
        max_us,
        bytes_in,
        bytes_out,
        memory_mib_ms,
        batch.sender,
        batch.number,
        name_column,
    )
}

fn read_sum(row: &mut Row<'_>) -> Result<Record> {
    let function: String = row.take("function_name")?;
    Ok(Record {
        start: row.seconds("period")?,
        namespace: row.take("namespace")?,
        tenant: row.take("tenant")?,
        function: (!function.is_empty()).then_some(function),
        function_uid: None,
        amounts: Amounts {
            calls: row.take("calls")?,
            errors: row.take("errors")?,
            cold_starts: row.take("cold_starts")?,
            run_us: row.take("run_us")?,
            max_us: row.take("max_us")?,
            bytes_in: row.take("bytes_in")?,
            bytes_out: row.take("bytes_out")?,
            memory_mib_ms: row.take("memory_mib_ms")?,
        },
    })
}

/// Notes the latest batch of a sender of usage or of logs.
pub(crate) fn note_batch(sender: &str, number: u64) -> Statement {
    let note = "INSERT INTO usage_senders VALUES ($1, $2, $3)
        ON CONFLICT (sender) DO UPDATE SET batch = $2, heard_at = $3 WHERE usage_senders.batch < $2";
    sql!(note, sender, number, Timestamp::now().as_second())
}

/// Adds the rows that match a condition to those of another tenant or function.
macro_rules! add_to {
    ($tenant:literal, $function:literal, $condition:literal) => {
        concat!(
            "INSERT INTO usage SELECT book, ",
            $tenant,
            ", start, ",
            $function,
            ", namespace,
                calls, errors, cold_starts, run_us, max_us, bytes_in, bytes_out, memory_mib_ms, name
            FROM usage WHERE book IN ('minutes', 'hours') AND ",
            $condition,
            "
            ON CONFLICT (book, tenant, start, function) DO UPDATE SET
                calls = usage.calls + excluded.calls, errors = usage.errors + excluded.errors,
                cold_starts = usage.cold_starts + excluded.cold_starts, run_us = usage.run_us + excluded.run_us,
                max_us = CASE WHEN usage.max_us > excluded.max_us THEN usage.max_us ELSE excluded.max_us END,
                bytes_in = usage.bytes_in + excluded.bytes_in, bytes_out = usage.bytes_out + excluded.bytes_out,
                memory_mib_ms = usage.memory_mib_ms + excluded.memory_mib_ms"
        )
    };
}

/// Files a tenant's usage under its new UID. What a billing system has yet to get stays as it was counted.
pub(crate) fn move_tenant(old: &str, new: &str) -> [Statement; 2] {
    let delete = "DELETE FROM usage WHERE book IN ('minutes', 'hours') AND tenant = $1";
    [sql!(add_to!("$2", "function", "tenant = $1"), old, new), sql!(delete, old)]
}

/// The same for one of a tenant's functions.
pub(crate) fn move_function(tenant: &str, old: &str, new: &str) -> [Statement; 2] {
    let delete = "DELETE FROM usage WHERE book IN ('minutes', 'hours') AND tenant = $1 AND function = $2";
    [sql!(add_to!("tenant", "$3", "tenant = $1 AND function = $2"), tenant, old, new), sql!(delete, tenant, old)]
}
