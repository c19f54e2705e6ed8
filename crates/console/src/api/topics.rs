//! The tenant's own topics.

use axum::Json;
use axum::extract::Request;
use axum::response::Response;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use meitner_api::stamp;
use meitner_api::topics::{Event, Published};
use meitner_queue::{Message, Origin, text_or_base64};
use meitner_records::Owner;
use meitner_resources::rules;
use meitner_router::MAX_QUEUED_BODY_BYTES;

use super::Caller;
use crate::Result;
use crate::request::Name;
use crate::request::query::Query;

const DEFAULT_EVENTS: usize = 10;
const MAX_EVENTS: usize = 100;
/// Of the longest page, with every character escaped.
const ANSWER_BYTES: u64 = 10 << 20;

/// Publish the body as an event. Each trigger that reads the topic gets a queued call
#[utoipa::path(post, path = "/topics/{name}", operation_id = "publish", params(("name" = String, Path)), request_body(content = String, content_type = "application/octet-stream", description = "Any body, with its content type"), responses((status = 202, description = "Queued", body = Published)))]
pub async fn publish(caller: Caller, Name(topic): Name, request: Request) -> Result<(StatusCode, Json<Published>)> {
    let (request, body) = request.into_parts();
    let content_type = request.headers.get(CONTENT_TYPE).map(|text| String::from_utf8_lossy(text.as_bytes()).into());
    let message = Message { content_type, body: caller.read_body(body, MAX_QUEUED_BODY_BYTES).await? };
    let origin = Origin { trace_parent: request.headers.get("traceparent").cloned(), ..Origin::default() };
    let owner = Owner::new(&caller.tenant.name, &caller.tenant.uid);
    Ok((StatusCode::ACCEPTED, Json(caller.services.queue.publish(owner, &topic, message, origin).await?)))
}

/// List a topic's latest events, the latest first
#[utoipa::path(get, path = "/topics/{name}", operation_id = "peek", params(("name" = String, Path), ("limit" = Option<usize>, Query, description = "Default 10, at most 100")), responses((status = 200, description = "Done", body = Vec<Event>)))]
pub async fn peek(caller: Caller, Name(topic): Name, query: Query) -> Result<Response> {
    query.only(&["limit"])?;
    rules::topic("a topic's name", &topic)?;
    let parse = |text: &str| text.parse().ok().filter(|limit| (1..=MAX_EVENTS).contains(limit));
    let limit = query.get("limit", &format!("from 1 to {MAX_EVENTS}"), parse)?.unwrap_or(DEFAULT_EVENTS);
    let share = caller.reserve(ANSWER_BYTES).await?;
    let stored = caller.services.ledger.events(&caller.tenant.uid, &topic, limit).await?;
    let to_answer = |event: meitner_ledger::topics::Event| Event {
        seq: event.seq,
        published_at: stamp(event.published_at),
        content: text_or_base64(&event.payload, event.is_truncated),
        content_type: event.content_type,
        truncated: event.is_truncated,
    };
    share.json(&stored.into_iter().map(to_answer).collect::<Vec<_>>())
}
