//! The tenant's asynchronous calls, and the dead letters among them.

use axum::Json;
use axum::response::Response;
use meitner_api::invocations::{Count, DeadLetters, Invocation, InvocationState, SentRequest};
use meitner_api::stamp;
use meitner_ledger::invocations::{self, Selection, State};
use meitner_queue::text_or_base64;
use meitner_records::Owner;
use meitner_resources::Object;
use meitner_router::KeptRequest;

use super::Caller;
use crate::request::query::Query;
use crate::request::{Fields, Name};
use crate::{ApiError, Result};

/// Of the longest page, or of one call with its request and its result.
const ANSWER_BYTES: u64 = 2 << 20;

/// List asynchronous calls, the latest first
#[utoipa::path(get, path = "/invocations", operation_id = "list_invocations", params(("function" = Option<String>, Query), ("state" = Option<String>, Query), ("before" = Option<String>, Query, description = "The id at which an earlier list ended"), ("limit" = Option<usize>, Query, description = "Default 100, at most 1000")), responses((status = 200, description = "Done", body = Vec<Invocation>)))]
pub async fn list(caller: Caller, query: Query) -> Result<Response> {
    query.only(&["function", "state", "before", "limit"])?;
    page(&caller, &query, query.variant("state", "queued, running, succeeded or failed")?).await
}

/// Describe an asynchronous call, with its result
#[utoipa::path(get, path = "/invocations/{id}", operation_id = "get_invocation", params(("id" = String, Path)), responses((status = 200, description = "Done", body = Invocation)))]
pub async fn describe(caller: Caller, Name(id): Name) -> Result<Response> {
    let share = caller.reserve(ANSWER_BYTES).await?;
    share.json(&to_answer(find(&caller, &id).await?))
}

/// List the asynchronous calls that have failed for good, the latest first
#[utoipa::path(get, path = "/dead-letters", operation_id = "list_dead_letters", params(("function" = Option<String>, Query), ("before" = Option<String>, Query), ("limit" = Option<usize>, Query)), responses((status = 200, description = "Done", body = Vec<Invocation>)))]
pub async fn dead_letters(caller: Caller, query: Query) -> Result<Response> {
    query.only(&["function", "before", "limit"])?;
    page(&caller, &query, Some(State::Failed)).await
}

/// Queue dead letters again, as if they were new
#[utoipa::path(post, path = "/dead-letters/redrive", operation_id = "redrive_dead_letters", request_body = DeadLetters, responses((status = 200, description = "Done", body = Count)))]
pub async fn redrive(caller: Caller, Fields(DeadLetters { id, function }): Fields<DeadLetters>) -> Result<Json<Count>> {
    let selection = select(&caller, id, function)?;
    let owner = Owner::new(&caller.tenant.name, &caller.tenant.uid);
    counted(&caller, &selection, caller.services.queue.redrive(owner, &selection).await?)
}

/// Drop dead letters
#[utoipa::path(post, path = "/dead-letters/purge", operation_id = "purge_dead_letters", request_body = DeadLetters, responses((status = 200, description = "Done", body = Count)))]
pub async fn purge(caller: Caller, Fields(DeadLetters { id, function }): Fields<DeadLetters>) -> Result<Json<Count>> {
    let selection = Selection { function_uid: None, ..select(&caller, id, function)? };
    counted(&caller, &selection, caller.services.ledger.purge(&caller.tenant.uid, &selection).await?)
}

/// While a function has the name, the name means that one.
fn select(caller: &Caller, id: Option<String>, function: Option<String>) -> Result<Selection> {
    match &function {
        Some(name) => caller.rights.check_function(name)?,
        None => caller.rights.check_whole_tenant()?,
    }
    let present = function.as_ref().and_then(|name| caller.services.catalog.functions.get(&caller.tenant.name, name));
    Ok(Selection { id, function, function_uid: present.map(|function| function.uid().into()) })
}

async fn find(caller: &Caller, id: &str) -> Result<invocations::Invocation> {
    let found = caller.services.ledger.invocation(&caller.tenant.uid, id).await?;
    let found = found.filter(|found| caller.rights.reaches(&found.function));
    found.ok_or_else(|| ApiError::not_found(format!("there is no invocation {id:.64?}, or no longer")))
}

async fn page(caller: &Caller, query: &Query, state: Option<State>) -> Result<Response> {
    let limit = query.page_size()?.into();
    let share = caller.reserve(ANSWER_BYTES).await?;
    let before = match query.text("before") {
        Some(id) => Some(find(caller, &id).await?),
        None => None,
    };
    let selection = select(caller, None, query.text("function"))?;
    let stored =
        caller.services.ledger.invocations(&caller.tenant.uid, &selection, state, before.as_ref(), limit).await?;
    let page: Vec<Invocation> = stored.into_iter().map(to_answer).collect();
    share.json(&page)
}

fn counted(caller: &Caller, selection: &Selection, count: usize) -> Result<Json<Count>> {
    let target = selection.id.as_ref().or(selection.function.as_ref());
    caller.note(target.map_or("all", String::as_str), format!("{count} calls"));
    match &selection.id {
        Some(id) if count == 0 => Err(ApiError::not_found(format!("there is no dead letter {id:.64?}"))),
        _ => Ok(Json(Count { count })),
    }
}

pub fn state_of(stored: State) -> InvocationState {
    match stored {
        State::Queued => InvocationState::Queued,
        State::Running => InvocationState::Running,
        State::Succeeded => InvocationState::Succeeded,
        State::Failed => InvocationState::Failed,
    }
}

fn to_answer(stored: invocations::Invocation) -> Invocation {
    let state = state_of(stored.state);
    let request: Option<KeptRequest> = stored.request.and_then(|json| serde_json::from_str(&json).ok());
    Invocation {
        id: stored.id,
        function: stored.function,
        state,
        attempts: stored.attempts,
        accepted_at: stamp(stored.accepted_at),
        next_attempt_at: stored.due_at.filter(|_| state == InvocationState::Queued).map(stamp),
        ended_at: stored.ended_at.map(stamp),
        reason: stored.reason,
        result: stored.result.and_then(|json| serde_json::from_str(&json).ok()),
        request: request.map(|request| SentRequest {
            method: request.method,
            url: request.url,
            content: text_or_base64(&request.body.0, false),
        }),
    }
}
