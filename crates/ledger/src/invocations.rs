//! Asynchronous calls: those that wait, their results, and the dead letters.
//!
//! A call has a due time for as long as it is queued or running, and its request until it has succeeded. It is for
//! one function, and not for a later one of the same name. Where its `function_uid` is empty, only the name is known.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::{Dialect, FromValue, Param, Row, Statement, ToParam, Value};
use crate::topics::NewEvent;
use crate::{Ledger, Result, sql};

/// What a result counts for at the least, so that a limit on bytes also bounds their number.
pub const LEAST_RESULT_BYTES: u64 = 2048;
const MOST_CONSOLES: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Queued,
    Running,
    Succeeded,
    /// A dead letter.
    Failed,
}

#[derive(Clone, Copy)]
pub struct NewCall<'a> {
    pub id: &'a str,
    pub tenant: &'a str,
    pub namespace: &'a str,
    pub function: &'a str,
    pub function_uid: &'a str,
    pub dedup_key: Option<&'a str>,
    pub request: &'a str,
    /// How long until it is due.
    pub delay: Duration,
    /// For a call that is a dead letter from the start: how many attempts a trigger has made, and the last result.
    pub failure: Option<(u32, &'a str)>,
}

/// The most that a tenant's calls may come to, not counting those that have succeeded.
#[derive(Clone, Copy)]
pub struct Room {
    pub calls: u64,
    pub bytes: u64,
}

/// A call that was due, and that the ledger has marked as running.
pub struct Claimed {
    pub id: String,
    pub function: String,
    pub function_uid: String,
    /// Including the one that it was claimed for.
    pub attempts: u32,
    /// The attempts that are known to have failed. One that the platform broke off does not count.
    pub failures: u32,
    /// When it was accepted or redriven.
    pub queued_at: Timestamp,
    pub request: String,
}

/// What has become of a claimed call.
pub struct Outcome {
    pub id: String,
    pub next: Next,
    /// `None` if the function was not reached, which counts as no attempt.
    pub result: Option<String>,
    /// They are written with the outcome, and whether or not the queue has room.
    pub sequels: Sequels,
}

/// What the end of a call sets off.
#[derive(Default)]
pub struct Sequels {
    pub events: Vec<NewEvent>,
    pub calls: Vec<Sequel>,
}

/// Its id must be the same each time that the outcome is recorded.
pub struct Sequel {
    pub id: String,
    pub namespace: String,
    pub function: String,
    pub function_uid: String,
    pub request: String,
}

impl Sequel {
    pub fn as_call<'a>(&'a self, tenant: &'a str) -> NewCall<'a> {
        let Self { id, namespace, function, function_uid, request } = self;
        NewCall {
            id,
            tenant,
            namespace,
            function,
            function_uid,
            dedup_key: None,
            request,
            delay: Duration::ZERO,
            failure: None,
        }
    }
}

pub enum Next {
    Succeeded,
    Retry(Timestamp),
    /// It becomes a dead letter, for this reason.
    Failed(&'static str),
}

pub struct Invocation {
    pub id: String,
    pub function: String,
    pub state: State,
    pub attempts: u32,
    pub accepted_at: Timestamp,
    pub due_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub reason: Option<String>,
    /// These two are left out of lists.
    pub result: Option<String>,
    pub request: Option<String>,
}

/// Some of a tenant's calls. What is `None` picks any.
#[derive(Default)]
pub struct Selection {
    pub id: Option<String>,
    pub function: Option<String>,
    /// Of all functions that have had that name, only this one.
    pub function_uid: Option<String>,
}

impl ToParam for State {
    const NULL: Param = Param::Text(None);

    fn to_param(&self) -> Param {
        let name = match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
        };
        name.to_param()
    }
}

impl FromValue for State {
    fn from_value(value: Value) -> Option<Self> {
        match String::from_value(value)?.as_str() {
            "queued" => Some(Self::Queued),
            "running" => Some(Self::Running),
            "succeeded" => Some(Self::Succeeded),
            "failed" => Some(Self::Failed),
            _ => None,
        }
    }
}

impl Claimed {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.take("id")?,
            function: row.take("function")?,
            function_uid: row.take("function_uid")?,
            attempts: row.take("attempts")?,
            failures: row.take("failures")?,
            queued_at: row.micros("queued_us")?,
            request: row.take("request")?,
        })
    }
}

impl Invocation {
    fn read(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.take("id")?,
            function: row.take("function")?,
            state: row.take("state")?,
            attempts: row.take("attempts")?,
            accepted_at: row.micros("accepted_us")?,
            due_at: row.optional_micros("due_us")?,
            ended_at: row.optional_micros("ended_us")?,
            reason: row.take("reason")?,
            result: row.take("result")?,
            request: row.take("request")?,
        })
    }
}

impl Outcome {
    /// It changes only a call that is running, so an outcome that is recorded twice counts once.
    fn statement(&self, now_us: i64) -> Statement {
        let Self { id, next, result, .. } = self;
        // Claiming counted an attempt, which is taken back if the function was not reached.
        let attempts_made = u32::from(result.is_some());
        match next {
            Next::Succeeded => {
                let succeed = "UPDATE invocations SET state = 'succeeded', due_us = NULL, ended_us = $2, result = $3,
                        bytes = $4, request = NULL
                    WHERE id = $1 AND state = 'running'";
                let bytes = LEAST_RESULT_BYTES.max(result.as_ref().map_or(0, String::len) as u64);
                sql!(succeed, id, now_us, result, bytes)
            }
            Next::Retry(due) => {
                let retry = "UPDATE invocations SET state = 'queued', due_us = $2, tried_us = $3,
                        ended_us = NULL, reason = NULL,
                        result = COALESCE($4, result), failures = failures + $5, attempts = attempts - 1 + $5
                    WHERE id = $1 AND state = 'running'";
                sql!(retry, id, due.as_microsecond(), now_us, result, attempts_made)
            }
            Next::Failed(reason) => {
                let fail = "UPDATE invocations SET state = 'failed', due_us = NULL, tried_us = NULL,
                        ended_us = $2, reason = $3,
                        result = COALESCE($4, result), failures = failures + $5, attempts = attempts - 1 + $5
                    WHERE id = $1 AND state = 'running'";
                sql!(fail, id, now_us, reason, result, attempts_made)
            }
        }
    }
}

/// Writes to one tenant's calls share it. Those to every tenant's have that of the empty name.
pub(crate) fn lock_key(tenant: &str) -> String {
    format!("invocations {tenant}")
}

impl NewCall<'_> {
    /// With no `limits` it is known to fit.
    pub(crate) fn insert(&self, limits: Option<Room>, now_us: i64, statements: &mut Vec<Statement>) {
        let &Self { id, tenant, namespace, function, function_uid, dedup_key, request, delay, failure } = self;
        if let Some(key) = dedup_key {
            // A call to an earlier function of this name must not stand for this one.
            let free_key = "UPDATE invocations SET dedup_key = NULL
                WHERE tenant = $1 AND function = $2 AND dedup_key = $3 AND function_uid NOT IN ('', $4)";
            statements.push(sql!(free_key, tenant, function, key, function_uid));
        }

        let insert = "INSERT INTO invocations (id, tenant, namespace, function, dedup_key, state, attempts, failures,
                accepted_us, queued_us, due_us, bytes, request, function_uid)
            SELECT $1, $2, $3, $4, $5, 'queued', 0, 0, $6, $6, $12, $7, $8, $11
            WHERE CAST($9 AS BIGINT) IS NULL
                OR (SELECT COUNT(*) < $9 AND CAST(COALESCE(SUM(bytes), 0) AS BIGINT) + $7 <= $10
                    FROM invocations WHERE tenant = $2 AND state IN ('queued', 'running', 'failed'))
            ON CONFLICT DO NOTHING";
        statements.push(sql!(
            insert,
            id,
            tenant,
            namespace,
            function,
            dedup_key,
            now_us,
            request.len(),
            request,
            limits.map(|room| room.calls),
            limits.map(|room| room.bytes),
            function_uid,
            now_us.saturating_add(delay.as_micros().try_into().unwrap_or(i64::MAX)),
        ));

        if let Some((attempts, result)) = failure {
            let fail = "UPDATE invocations SET state = 'failed', reason = 'exhausted', attempts = $3, failures = $3,
                result = $4, due_us = NULL, ended_us = accepted_us WHERE id = $1 AND tenant = $2";
            statements.push(sql!(fail, id, tenant, attempts, result));
        }
    }

    fn find(&self) -> Statement {
        let find = "SELECT id FROM invocations WHERE id = $1 AND tenant = $2
            UNION SELECT id FROM invocations WHERE tenant = $2 AND function = $3 AND dedup_key = $4";
        sql!(find, self.id, self.tenant, self.function, self.dedup_key)
    }
}

impl Ledger {
    /// Gives the call's id, or that of an earlier one with its key. `None` if there is no room.
    pub async fn enqueue(&self, call: NewCall<'_>, limits: Room) -> Result<Option<String>> {
        let mut statements = Vec::new();
        call.insert(Some(limits), self.now().as_microsecond(), &mut statements);
        statements.push(call.find());
        self.database.write(&lock_key(call.tenant), statements).await?.optional(|row| row.take("id"))
    }

    /// The same for calls of one tenant, in one write. The process must queue no others of that tenant's meanwhile.
    pub async fn enqueue_all(&self, calls: &[NewCall<'_>], limits: Room) -> Result<Vec<Option<String>>> {
        let tenant = match calls {
            [] => return Ok(Vec::new()),
            &[only] => return Ok(vec![self.enqueue(only, limits).await?]),
            [first, ..] => first.tenant,
        };
        // Counting takes longer than all the rest, so only a queue that is nearly full is counted for each call.
        // Other consoles may be adding as much.
        let consoles = if self.is_shared() { MOST_CONSOLES } else { 1 };
        let limits = (!self.has_room_for(tenant, calls, limits, consoles).await?).then_some(limits);
        let mut statements = Vec::new();
        for call in calls {
            call.insert(limits, self.now().as_microsecond(), &mut statements);
        }
        self.execute(&lock_key(tenant), statements).await?;

        let mut ids = Vec::new();
        for call in calls {
            ids.push(match (limits, call.dedup_key) {
                (None, None) => Some(call.id.into()),
                _ => self.database.read(call.find()).await?.optional(|row| row.take("id"))?,
            });
        }
        Ok(ids)
    }

    /// Whether the calls would fit so many `times`.
    pub async fn has_room_for(&self, tenant: &str, calls: &[NewCall<'_>], limits: Room, times: u64) -> Result<bool> {
        let count = "SELECT COUNT(*) AS calls, CAST(COALESCE(SUM(bytes), 0) AS BIGINT) AS bytes
            FROM invocations WHERE tenant = $1 AND state IN ('queued', 'running', 'failed')";
        let rows = self.database.read(sql!(count, tenant)).await?;
        let held = rows.optional(|row| Ok(Room { calls: row.take("calls")?, bytes: row.take("bytes")? }))?;
        let Some(held) = held else { return Ok(false) };
        let bytes: u64 = calls.iter().map(|call| call.request.len() as u64).sum();
        Ok(held.calls + times * calls.len() as u64 <= limits.calls && held.bytes + times * bytes <= limits.bytes)
    }

    /// The UIDs and namespaces of the tenants that have a call that is running, or due by then.
    pub async fn tenants_with_calls(&self, due_by: Timestamp) -> Result<Vec<(String, String)>> {
        let due = "SELECT DISTINCT tenant, namespace FROM invocations WHERE due_us <= $1";
        let rows = self.database.read(sql!(due, due_by.as_microsecond())).await?;
        rows.all(|row| Ok((row.take("tenant")?, row.take("namespace")?)))
    }

    /// When a tenant's next queued call is due.
    pub async fn next_call(&self, tenant: &str) -> Result<Option<Timestamp>> {
        let first = "SELECT due_us FROM invocations WHERE tenant = $1 AND state = 'queued' ORDER BY due_us LIMIT 1";
        self.database.read(sql!(first, tenant)).await?.optional(|row| row.micros("due_us"))
    }

    /// Queues again what the ledger has as running, but for the calls with these ids, which really are.
    pub async fn recover_calls(&self, tenant: &str, running: &[&str]) -> Result<()> {
        let update = match self.database.dialect() {
            Dialect::Sqlite => {
                "UPDATE invocations SET state = 'queued'
                WHERE tenant = $1 AND state = 'running' AND id NOT IN (SELECT value FROM json_each($2))"
            }
            Dialect::Postgres => {
                "UPDATE invocations SET state = 'queued' WHERE tenant = $1 AND state = 'running' AND id <> ALL($2)"
            }
        };
        self.execute(&lock_key(tenant), vec![sql!(update, tenant).with_set(running)]).await
    }

    /// Makes the calls due now that were queued or last tried after a time which is still to come. The clock was ahead
    /// then, and they would wait for it to get there again.
    pub async fn rewind_calls(&self, future: Timestamp) -> Result<()> {
        let any = "SELECT id FROM invocations
            WHERE due_us > $1 AND state = 'queued' AND (queued_us > $1 OR tried_us > $1) LIMIT 1";
        let update = "UPDATE invocations SET due_us = $2, tried_us = NULL,
                queued_us = CASE WHEN queued_us > $2 THEN $2 ELSE queued_us END
            WHERE due_us > $1 AND state = 'queued' AND (queued_us > $1 OR tried_us > $1)";
        // There hardly ever is one, and a read waits for no other write.
        if self.exists(sql!(any, future.as_microsecond())).await? {
            self.execute(&lock_key(""), vec![sql!(update, future.as_microsecond(), self.now().as_microsecond())])
                .await?;
        }
        Ok(())
    }

    /// Records these outcomes, and claims up to `most` of the calls that are due, in one write.
    pub async fn turn_calls(&self, tenant: &str, outcomes: &[Outcome], most: usize) -> Result<Vec<Claimed>> {
        let claim = "UPDATE invocations SET state = 'running', attempts = attempts + 1
            WHERE id IN (SELECT id FROM invocations WHERE tenant = $1 AND state = 'queued' AND due_us <= $2
                ORDER BY due_us LIMIT $3)
            RETURNING id, function, function_uid, attempts, failures, queued_us, request";
        let now_us = self.now().as_microsecond();
        let claim = sql!(claim, tenant, now_us, most);
        let mut statements = Vec::new();
        for outcome in outcomes {
            statements.push(outcome.statement(now_us));
            statements.extend(outcome.sequels.events.iter().flat_map(|event| event.insert(tenant, now_us)));
            for sequel in &outcome.sequels.calls {
                sequel.as_call(tenant).insert(None, now_us, &mut statements);
            }
        }
        statements.push(claim);
        self.database.write(&lock_key(tenant), statements).await?.all(Claimed::read)
    }

    pub async fn invocation(&self, tenant: &str, id: &str) -> Result<Option<Invocation>> {
        let one = "SELECT id, function, state, attempts, accepted_us, due_us, ended_us, reason, result, request
            FROM invocations WHERE id = $1 AND tenant = $2";
        self.database.read(sql!(one, id, tenant)).await?.optional(Invocation::read)
    }

    /// The latest first. `before` is where an earlier list ended.
    pub async fn invocations(
        &self,
        tenant: &str,
        Selection { function, function_uid, .. }: &Selection,
        state: Option<State>,
        before: Option<&Invocation>,
        limit: usize,
    ) -> Result<Vec<Invocation>> {
        let page = "SELECT id, function, state, attempts, accepted_us, due_us, ended_us, reason,
                NULL AS result, NULL AS request
            FROM invocations WHERE tenant = $1 AND function = COALESCE($2, function) AND state = COALESCE($3, state)
                AND function_uid IN ('', COALESCE($7, function_uid)) AND (accepted_us, id) < ($4, $5)
            ORDER BY accepted_us DESC, id DESC LIMIT $6";
        let before_us = before.map_or(i64::MAX, |last| last.accepted_at.as_microsecond());
        let before_id = before.map_or("", |last| &last.id);
        let page = sql!(page, tenant, function, state, before_us, before_id, limit, function_uid);
        self.database.read(page).await?.all(Invocation::read)
    }

    /// Queues dead letters as if they were new, and says how many.
    pub async fn redrive(&self, tenant: &str, Selection { id, function, function_uid }: &Selection) -> Result<usize> {
        let update = "UPDATE invocations SET state = 'queued', attempts = 0, failures = 0, queued_us = $4, due_us = $4,
                ended_us = NULL, reason = NULL, result = NULL
            WHERE tenant = $1 AND state = 'failed' AND id = COALESCE($2, id) AND function = COALESCE($3, function)
                AND function_uid IN ('', COALESCE($5, function_uid))
            RETURNING id";
        let update = sql!(update, tenant, id, function, self.now().as_microsecond(), function_uid);
        Ok(self.database.write(&lock_key(tenant), vec![update]).await?.len())
    }

    /// Drops dead letters, and says how many.
    pub async fn purge(&self, tenant: &str, Selection { id, function, .. }: &Selection) -> Result<usize> {
        let delete = "DELETE FROM invocations
            WHERE tenant = $1 AND state = 'failed' AND id = COALESCE($2, id) AND function = COALESCE($3, function)
            RETURNING id";
        let delete = sql!(delete, tenant, id, function);
        Ok(self.database.write(&lock_key(tenant), vec![delete]).await?.len())
    }

    /// Drops a tenant's oldest results beyond so many bytes.
    pub async fn trim_results(&self, tenant: &str, kept_bytes: u64) -> Result<()> {
        let delete = "DELETE FROM invocations WHERE id IN (SELECT id FROM
            (SELECT id, CAST(SUM(bytes) OVER (ORDER BY ended_us DESC, id) AS BIGINT) AS total
                FROM invocations WHERE tenant = $1 AND state = 'succeeded') AS results WHERE total > $2)";
        self.execute(&lock_key(tenant), vec![sql!(delete, tenant, kept_bytes)]).await
    }

    /// Drops the calls in a final state that ended before this time.
    pub async fn expire_calls(&self, state: State, before: Timestamp) -> Result<()> {
        let delete = "DELETE FROM invocations WHERE state = $1 AND ended_us < $2";
        self.execute(&lock_key(""), vec![sql!(delete, state, before.as_microsecond())]).await
    }
}
