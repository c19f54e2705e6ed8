//! The tenant's asynchronous calls, and the dead letters among them.

use axum::Json;
use axum::response::Response;
use meitner_ledger::invocations::{self, Selection, State};
use meitner_records::Owner;
use meitner_resources::Object;
use meitner_router::KeptRequest;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Caller, Fields, Name};
use super::query::Query;
use crate::queue::{Reply, text_or_base64};
use crate::{ApiError, Result, stamp};

const USUAL_PAGE: usize = 100;
const LONGEST_PAGE: usize = 1000;
/// Of the longest page, or of one call with its request and its result.
const ANSWER_BYTES: u64 = 2 << 20;

#[derive(Serialize, ToSchema)]
pub struct Invocation {
    id: String,
    function: String,
    /// `queued`, `running`, `succeeded` or `failed`.
    #[schema(value_type = String)]
    state: State,
    attempts: u32,
    accepted_at: String,
    next_attempt_at: Option<String>,
    ended_at: Option<String>,
    /// Why it is a dead letter: `refused`, `exhausted` or `expired`.
    reason: Option<String>,
    /// Of the last attempt. Lists leave out this and the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Reply>,
    /// Until it has succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<SentRequest>,
}

#[derive(Serialize, ToSchema)]
pub struct SentRequest {
    method: String,
    url: String,
    body: Option<String>,
    body_base64: Option<String>,
}

/// With neither, all of the tenant's.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeadLetters {
    id: Option<String>,
    function: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Count {
    count: usize,
}

impl From<invocations::Invocation> for Invocation {
    fn from(kept: invocations::Invocation) -> Self {
        let sent = |KeptRequest { method, url, body, .. }| {
            let (body, body_base64) = text_or_base64(&body.0, false);
            SentRequest { method, url, body, body_base64 }
        };
        Self {
            id: kept.id,
            function: kept.function,
            state: kept.state,
            attempts: kept.attempts,
            accepted_at: stamp(kept.accepted_at),
            next_attempt_at: kept.due_at.filter(|_| kept.state == State::Queued).map(stamp),
            ended_at: kept.ended_at.map(stamp),
            reason: kept.reason,
            result: kept.result.and_then(|json| serde_json::from_str(&json).ok()),
            request: kept.request.and_then(|json| serde_json::from_str(&json).ok()).map(sent),
        }
    }
}

impl Caller {
    /// While a function has the name, the name means that one.
    fn selection(&self, id: Option<String>, function: Option<String>) -> Selection {
        let present = function.as_ref().and_then(|name| self.platform.catalog.functions.get(&self.tenant.name, name));
        Selection { id, function, function_uid: present.map(|function| function.uid().into()) }
    }

    async fn invocation(&self, id: &str) -> Result<invocations::Invocation> {
        let found = self.platform.ledger.invocation(&self.tenant.uid, id).await.map_err(ApiError::unavailable)?;
        found.ok_or_else(|| ApiError::not_found(format!("there is no invocation {id:.64?}, or no longer")))
    }

    async fn invocations(&self, query: &Query, state: Option<State>) -> Result<Response> {
        let rule = format!("from 1 to {LONGEST_PAGE}");
        let limit = query.get("limit", &rule, |text| text.parse().ok().filter(|it| (1..=LONGEST_PAGE).contains(it)))?;
        let share = self.reserve(ANSWER_BYTES).await?;
        let before = match query.text("before") {
            Some(id) => Some(self.invocation(&id).await?),
            None => None,
        };
        let (ledger, which) = (&self.platform.ledger, self.selection(None, query.text("function")));
        let page =
            ledger.invocations(&self.tenant.uid, &which, state, before.as_ref(), limit.unwrap_or(USUAL_PAGE)).await;
        share.json(&Vec::from_iter(page.map_err(ApiError::unavailable)?.into_iter().map(Invocation::from)))
    }
}

fn counted(Selection { id, .. }: &Selection, count: meitner_ledger::Result<usize>) -> Result<Json<Count>> {
    match (id, count.map_err(ApiError::unavailable)?) {
        (Some(id), 0) => Err(ApiError::not_found(format!("there is no dead letter {id:.64?}"))),
        (_, count) => Ok(Json(Count { count })),
    }
}

/// List asynchronous calls, the latest first
#[utoipa::path(get, path = "/invocations", operation_id = "list_invocations", params(("function" = Option<String>, Query), ("state" = Option<String>, Query), ("before" = Option<String>, Query, description = "The id at which an earlier list ended"), ("limit" = Option<usize>, Query, description = "Default 100, at most 1000")), responses((status = 200, description = "Done", body = Vec<Invocation>)))]
pub async fn list(caller: Caller, query: Query) -> Result<Response> {
    query.only(&["function", "state", "before", "limit"])?;
    let rule = "queued, running, succeeded or failed";
    caller.invocations(&query, query.get("state", rule, |text| serde_json::from_value(text.into()).ok())?).await
}

/// Describe an asynchronous call, with its result
#[utoipa::path(get, path = "/invocations/{id}", operation_id = "get_invocation", params(("id" = String, Path)), responses((status = 200, description = "Done", body = Invocation)))]
pub async fn describe(caller: Caller, Name(id): Name) -> Result<Response> {
    let share = caller.reserve(ANSWER_BYTES).await?;
    share.json(&Invocation::from(caller.invocation(&id).await?))
}

/// List the asynchronous calls that have failed for good, the latest first
#[utoipa::path(get, path = "/dead-letters", operation_id = "list_dead_letters", params(("function" = Option<String>, Query), ("before" = Option<String>, Query), ("limit" = Option<usize>, Query)), responses((status = 200, description = "Done", body = Vec<Invocation>)))]
pub async fn dead_letters(caller: Caller, query: Query) -> Result<Response> {
    query.only(&["function", "before", "limit"])?;
    caller.invocations(&query, Some(State::Failed)).await
}

/// Queue dead letters again, as if they were new
#[utoipa::path(post, path = "/dead-letters/redrive", operation_id = "redrive_dead_letters", request_body = DeadLetters, responses((status = 200, description = "Done", body = Count)))]
pub async fn redrive(caller: Caller, Fields(DeadLetters { id, function }): Fields<DeadLetters>) -> Result<Json<Count>> {
    let (selection, Caller { platform, tenant }) = (caller.selection(id, function), caller);
    let count = platform.ledger.redrive(&tenant.uid, &selection).await;
    platform.ring(Owner::new(&tenant.name, &tenant.uid));
    counted(&selection, count)
}

/// Drop dead letters
#[utoipa::path(post, path = "/dead-letters/purge", operation_id = "purge_dead_letters", request_body = DeadLetters, responses((status = 200, description = "Done", body = Count)))]
pub async fn purge(
    Caller { platform, tenant }: Caller,
    Fields(DeadLetters { id, function }): Fields<DeadLetters>,
) -> Result<Json<Count>> {
    let selection = Selection { id, function, function_uid: None };
    counted(&selection, platform.ledger.purge(&tenant.uid, &selection).await)
}
