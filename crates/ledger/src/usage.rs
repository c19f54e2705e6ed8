//! Usage is added to books: one by the minute, one by the hour, and one of what a billing system has not been sent.

use std::ops::Range;

use jiff::Timestamp;
use meitner_wire::usage::{Amounts, Batch, Record};

use crate::database::{Rows, Statement};
use crate::{Ledger, Result, sql, time};

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 3600;
/// The most records in one [`Delivery`].
pub const DELIVERY_RECORDS: usize = 1000;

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

impl Ledger {
    /// Counts a batch once, however often it comes.
    pub async fn add_usage(&self, batch: &Batch, is_billed: bool) -> Result<()> {
        let Batch { sender, number, records } = batch;
        let add = "INSERT INTO usage SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $16
            WHERE NOT EXISTS (SELECT 1 FROM usage_senders WHERE sender = $14 AND batch >= $15)
            ON CONFLICT (book, tenant, start, function) DO UPDATE SET
                calls = usage.calls + $6, errors = usage.errors + $7, cold_starts = usage.cold_starts + $8,
                run_us = usage.run_us + $9, max_us = CASE WHEN usage.max_us > $10 THEN usage.max_us ELSE $10 END,
                bytes_in = usage.bytes_in + $11, bytes_out = usage.bytes_out + $12,
                memory_mib_ms = usage.memory_mib_ms + $13";
        let books = [(MINUTES, MINUTE), (HOURS, HOUR)].into_iter().chain(is_billed.then_some((UNSENT, HOUR)));
        let mut statements = Vec::new();
        for (book, step) in books {
            for Record { start, tenant, namespace, function, function_uid, amounts: it } in records {
                let (start, name) = (start.as_second() / step * step, function.as_deref().unwrap_or_default());
                // A billing system knows functions by name alone.
                let uid = function_uid.as_deref().filter(|_| book != UNSENT);
                let (function, name) = uid.map_or((name, None), |uid| (uid, Some(name)));
                #[rustfmt::skip]
                statements.push(sql!(
                    add, book, tenant, start, function, namespace, it.calls, it.errors, it.cold_starts, it.run_us,
                    it.max_us, it.bytes_in, it.bytes_out, it.memory_mib_ms, sender, number, name
                ));
            }
        }
        statements.push(note_batch(sender, *number));
        self.0.write("usage", statements).await.map(drop)
    }

    /// In the order of time, namespace and function.
    pub async fn usage(&self, filter: &Filter) -> Result<Vec<Record>> {
        let book = if filter.step % HOUR == 0 { HOURS } else { MINUTES };
        self.sum(book, filter).await
    }

    async fn sum(&self, book: &str, filter: &Filter) -> Result<Vec<Record>> {
        macro_rules! select {
            ($tenant:literal) => {
                concat!(
                    "SELECT start - (start - $2) % $4 AS period, tenant, namespace, COALESCE(name, function),
                        CAST(sum(calls) AS BIGINT), CAST(sum(errors) AS BIGINT), CAST(sum(cold_starts) AS BIGINT),
                        CAST(sum(run_us) AS BIGINT), max(max_us), CAST(sum(bytes_in) AS BIGINT),
                        CAST(sum(bytes_out) AS BIGINT), CAST(sum(memory_mib_ms) AS BIGINT)
                    FROM usage WHERE book = $1 AND start >= $2 AND start < $3 AND ", $tenant, "
                        AND (namespace = $6 OR $6 IS NULL) AND (COALESCE(name, function) = $7 OR $7 IS NULL)
                        AND (function = $9 OR $9 IS NULL OR name IS NULL AND start > $10)
                    GROUP BY period, tenant, namespace, COALESCE(name, function) LIMIT $8"
                )
            };
        }
        let Filter { span, step, tenant, namespace, function, incarnation, limit } = filter;
        // A row without a UID counts if its minute or hour ends after the function's creation.
        let row_seconds = if book == HOURS { HOUR } else { MINUTE };
        let (uid, after) = incarnation.as_ref().map(|(uid, created)| (uid, created.as_second() - row_seconds)).unzip();
        // With `OR`, one tenant's query could not use the index.
        let select = if tenant.is_some() { select!("tenant = $5") } else { select!("CAST($5 AS TEXT) IS NULL") };
        let (from, to) = (span.start.as_second(), span.end.as_second());
        records(self.0.read(sql!(select, book, from, to, step, tenant, namespace, function, limit, uid, after)).await?)
    }

    /// The delivery that is not confirmed yet, or else a new one of the oldest usage that has not been sent.
    pub async fn next_delivery(&self, new_id: &str) -> Result<Option<Delivery>> {
        let seal = "UPDATE usage SET book = $1 WHERE book = $2
            AND NOT EXISTS (SELECT 1 FROM usage WHERE book > $2)
            AND (tenant, start, function) IN
                (SELECT tenant, start, function FROM usage WHERE book = $2 ORDER BY start LIMIT $3)";
        let seal = sql!(seal, format!("{DELIVERY}{new_id}"), UNSENT, DELIVERY_RECORDS);
        let find = sql!("SELECT book FROM usage WHERE book > $1 LIMIT 1", UNSENT);
        let Some((id,)) = self.0.write("usage", vec![seal, find]).await?.parse::<(String,)>()?.pop() else {
            return Ok(None);
        };
        let span = Timestamp::UNIX_EPOCH..Timestamp::MAX;
        let records = self.sum(&id, &Filter { span, step: HOUR, limit: DELIVERY_RECORDS, ..Filter::default() }).await?;
        // Another console may have had it confirmed meanwhile.
        Ok((!records.is_empty()).then_some(Delivery { id, records }))
    }

    pub async fn confirm_delivery(&self, Delivery { id, .. }: &Delivery) -> Result<()> {
        self.0.write("usage", vec![sql!("DELETE FROM usage WHERE book = $1", id)]).await.map(drop)
    }

    /// How many records are in a delivery, or wait for one.
    pub async fn undelivered_records(&self) -> Result<u64> {
        let count = self.0.read(sql!("SELECT count(*) FROM usage WHERE book >= $1", UNSENT)).await?;
        Ok(count.parse()?.pop().map_or(0, |(count,)| count))
    }

    /// Drops the minutes and the hours from before these times. What has not been delivered stays.
    pub async fn expire_usage(&self, minutes: Timestamp, hours: Timestamp) -> Result<()> {
        let expire = "DELETE FROM usage WHERE book = $1 AND start < $2";
        let statements = vec![
            sql!(expire, MINUTES, minutes.as_second()),
            sql!(expire, HOURS, hours.as_second()),
            sql!("DELETE FROM usage_senders WHERE heard_at < $1", hours.as_second()),
        ];
        self.0.write("usage", statements).await.map(drop)
    }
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
pub(crate) fn hand_over(old: &str, new: &str) -> [Statement; 2] {
    let delete = "DELETE FROM usage WHERE book IN ('minutes', 'hours') AND tenant = $1";
    [sql!(add_to!("$2", "function", "tenant = $1"), old, new), sql!(delete, old)]
}

/// Likewise for a function.
pub(crate) fn refile(tenant: &str, old: &str, new: &str) -> [Statement; 2] {
    let delete = "DELETE FROM usage WHERE book IN ('minutes', 'hours') AND tenant = $1 AND function = $2";
    [sql!(add_to!("tenant", "$3", "tenant = $1 AND function = $2"), tenant, old, new), sql!(delete, tenant, old)]
}

fn records(rows: Rows) -> Result<Vec<Record>> {
    type Row = (i64, String, String, String, u64, u64, u64, u64, u64, u64, u64, u64);
    let record = |row: Row| {
        let (
            start,
            tenant,
            namespace,
            function,
            calls,
            errors,
            cold_starts,
            run_us,
            max_us,
            bytes_in,
            bytes_out,
            memory,
        ) = row;
        let amounts =
            Amounts { calls, errors, cold_starts, run_us, max_us, bytes_in, bytes_out, memory_mib_ms: memory };
        let function = Some(function).filter(|it| !it.is_empty());
        Record { start: time(start), namespace, tenant, function, function_uid: None, amounts }
    };
    let mut records = Vec::from_iter(rows.parse()?.into_iter().map(record));
    records.sort_unstable();
    Ok(records)
}
