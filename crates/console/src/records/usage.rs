//! Usage, as a tenant and the operator read it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use meitner_api::ErrorCode;
use meitner_archives::Uuid;
use meitner_ledger::usage::{Filter, HOUR, MINUTE};
use meitner_resources::{Object, QuotaName};
use meitner_wire::usage::{Amounts, Record};
use serde::Serialize;
use utoipa::ToSchema;

use crate::answers::{OPERATOR, Share};
use crate::api::extract::Caller;
use crate::api::query::Query;
use crate::custody::Subject;
use crate::operator::Operator;
use crate::quota_use::QuotaUse;
use crate::{ApiError, Platform, Result, stamp};

const MAX_ROWS: usize = 100_000;
/// So many rows, as JSON.
const ANSWER_BYTES: u64 = 32 << 20;
const MAX_DAYS: i64 = 1100;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Minute,
    Hour,
    Day,
    Month,
}

impl Period {
    /// The one that holds a time, in UTC.
    fn around(self, time: Timestamp) -> Option<Range<Timestamp>> {
        let seconds = match self {
            Self::Minute => MINUTE,
            Self::Hour => HOUR,
            Self::Day => DAY,
            Self::Month => {
                let first = time.to_zoned(TimeZone::UTC).first_of_month().ok()?.start_of_day().ok()?;
                return Some(first.timestamp()..first.checked_add(1.month()).ok()?.timestamp());
            }
        };
        let start = time.as_second().div_euclid(seconds) * seconds;
        Some(Timestamp::from_second(start).ok()?..Timestamp::from_second(start + seconds).ok()?)
    }
}

#[derive(Serialize, ToSchema)]
pub struct Calls {
    calls: u64,
    errors: u64,
    cold_starts: u64,
    run_ms: f64,
    /// The longest call.
    max_ms: f64,
    bytes_in: u64,
    bytes_out: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Sums {
    #[serde(flatten)]
    calls: Calls,
    memory_mib_seconds: f64,
}

impl From<Amounts> for Sums {
    fn from(
        Amounts { calls, errors, cold_starts, run_us, max_us, bytes_in, bytes_out, memory_mib_ms }: Amounts,
    ) -> Self {
        let [run_ms, max_ms, memory_mib_seconds] = [run_us, max_us, memory_mib_ms].map(|amount| amount as f64 / 1e3);
        Self { calls: Calls { calls, errors, cold_starts, run_ms, max_ms, bytes_in, bytes_out }, memory_mib_seconds }
    }
}

/// As the operator and a billing system get it.
#[derive(Serialize)]
pub struct Row {
    start: String,
    namespace: String,
    tenant: String,
    function: Option<String>,
    #[serde(flatten)]
    sums: Sums,
}

impl From<Record> for Row {
    fn from(Record { start, namespace, tenant, function, amounts, .. }: Record) -> Self {
        Self { start: stamp(start), namespace, tenant, function, sums: amounts.into() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct FunctionUsage {
    start: String,
    function: String,
    #[serde(flatten)]
    calls: Calls,
}

#[derive(Serialize, ToSchema)]
pub struct CellUsage {
    start: String,
    memory_mib_seconds: f64,
}

#[derive(Serialize, ToSchema)]
pub struct Usage {
    #[serde(flatten)]
    scope: Scope,
    functions: Vec<FunctionUsage>,
    cells: Vec<CellUsage>,
    totals: Sums,
    #[schema(value_type = BTreeMap<String, QuotaUse>)]
    quotas: BTreeMap<QuotaName, QuotaUse>,
}

/// What an answer covers, widened to whole periods.
#[derive(Serialize, ToSchema)]
pub struct Scope {
    from: String,
    to: String,
    period: Period,
}

/// The tenant's usage, and its use of its quotas
#[utoipa::path(get, path = "/usage", operation_id = "usage", params(
    ("from" = Option<String>, Query, description = "A time, a day, or a time ago such as 7d. Default: 24 hours before `to`"),
    ("to" = Option<String>, Query, description = "Default: now"),
    ("period" = Option<Period>, Query),
    ("function" = Option<String>, Query),
    ("format" = Option<String>, Query, description = "`json` or `csv`"),
), responses((status = 200, description = "Done", body = Usage)))]
pub async fn of_tenant(Caller { platform, tenant }: Caller, query: Query) -> Result<Response> {
    query.only(&["from", "to", "period", "function", "format"])?;
    let share = platform.reserve(&tenant.name, ANSWER_BYTES).await?;
    let (scope, records) = platform.usage(&query, platform.usage_of(&tenant.name, &tenant.uid, &query)).await?;
    if wants_csv(&query)? {
        return csv(share, records);
    }
    let (mut functions, mut cells, mut totals) = (Vec::new(), Vec::new(), Amounts::default());
    for Record { start, function, amounts, .. } in records {
        totals += amounts;
        let (start, Sums { calls, memory_mib_seconds }) = (stamp(start), amounts.into());
        match function {
            Some(function) => functions.push(FunctionUsage { start, function, calls }),
            None => cells.push(CellUsage { start, memory_mib_seconds }),
        }
    }
    let quotas = platform.quota_use(&tenant).await;
    share.json(&Usage { scope, functions, cells, totals: totals.into(), quotas })
}

/// For the operator. It covers tenants that are gone.
pub async fn of_all(_: Operator, State(platform): State<Arc<Platform>>, query: Query) -> Result<Response> {
    #[derive(Serialize)]
    struct Export {
        #[serde(flatten)]
        scope: Scope,
        rows: Vec<Row>,
    }
    query.only(&["from", "to", "period", "function", "format", "tenant"])?;
    let share = platform.reserve(OPERATOR, ANSWER_BYTES).await?;
    let named = query.text("tenant");
    // While a namespace has the name, the name means that one. Its predecessors are known by their UIDs.
    let whose = match named.as_ref().and_then(|name| platform.catalog.namespaces.get("", name)) {
        Some(namespace) => platform.usage_of(namespace.name(), namespace.uid(), &query),
        None if named.as_deref().and_then(Uuid::parse).is_some() => Filter { tenant: named, ..Filter::default() },
        None => Filter { namespace: named, ..Filter::default() },
    };
    let (scope, records) = platform.usage(&query, whose).await?;
    if wants_csv(&query)? {
        return csv(share, records);
    }
    share.json(&Export { scope, rows: records.into_iter().map(Row::from).collect() })
}

impl Platform {
    /// While a function has the name that is asked for, the name means that one.
    fn usage_of(&self, namespace: &str, tenant_uid: &str, query: &Query) -> Filter {
        let function = query.text("function").and_then(|name| self.catalog.functions.get(namespace, &name));
        let incarnation = function.map(|function| Subject::of(function.as_ref())).map(|it| (it.uid, it.created_at));
        Filter { tenant: Some(tenant_uid.into()), incarnation, ..Filter::default() }
    }

    async fn usage(&self, query: &Query, whose: Filter) -> Result<(Scope, Vec<Record>)> {
        let periods =
            [("minute", Period::Minute), ("hour", Period::Hour), ("day", Period::Day), ("month", Period::Month)];
        let named = |text: &str| periods.iter().find(|(name, _)| *name == text).map(|&(_, period)| period);
        let period = query.get("period", "minute, hour, day or month", named)?.unwrap_or(Period::Hour);
        let to = query.time("to")?.unwrap_or_else(Timestamp::now);
        let from = query.time("from")?.or(to.checked_sub(SignedDuration::from_secs(DAY)).ok());
        let from = from.filter(|&from| from < to && to.as_second() - from.as_second() <= MAX_DAYS * DAY);
        let last = to.checked_sub(SignedDuration::from_nanos(1)).ok().and_then(|time| period.around(time));
        let Some((mut part, Range { end, .. })) = from.and_then(|from| period.around(from)).zip(last) else {
            return Err(ApiError::bad_request(format!("from must be before to, by at most {MAX_DAYS} days")));
        };
        let scope = Scope { from: stamp(part.start), to: stamp(end), period };

        let (mut records, whose) = (Vec::new(), Filter { function: query.text("function"), ..whose });
        while part.start < end {
            // Months differ in length, so each is a question of its own.
            let span = part.start..if matches!(period, Period::Month) { part.end } else { end };
            let (step, next) = (part.end.as_second() - part.start.as_second(), span.end);
            let filter = Filter { span, step, limit: MAX_ROWS + 1 - records.len(), ..whose.clone() };
            records.extend(self.ledger.usage(&filter).await.map_err(ApiError::unavailable)?);
            if records.len() > MAX_ROWS {
                let message = format!("that is over {MAX_ROWS} rows; ask for less time, or a longer period");
                return Err(ApiError::bad_request(message));
            }
            part = period.around(next).unwrap_or(end..end);
        }
        Ok((scope, records))
    }
}

fn wants_csv(query: &Query) -> Result<bool> {
    let format = query.get("format", "json or csv", |text| ["json", "csv"].contains(&text).then_some(text == "csv"));
    Ok(format?.unwrap_or(false))
}

/// Its texts are Kubernetes names and UIDs, so none can start a formula.
fn csv(share: Share, records: Vec<Record>) -> Result<Response> {
    const COLUMNS: &str = "start,namespace,tenant,function,calls,errors,cold_starts,run_ms,max_ms,bytes_in,bytes_out,memory_mib_seconds\n";
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::from(COLUMNS));
    let failed = |error: &dyn std::error::Error| ApiError::new(ErrorCode::Internal, error);
    for Row { start, namespace, tenant, function, sums } in records.into_iter().map(Row::from) {
        let row = (start, namespace, tenant, function, sums.calls, sums.memory_mib_seconds);
        writer.serialize(row).map_err(|error| failed(&error))?;
    }
    let head = [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=usage.csv")];
    Ok((head, share.body(writer.into_inner().map_err(|error| failed(&error))?.into())).into_response())
}
