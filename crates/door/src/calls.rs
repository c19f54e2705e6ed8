//! `/v1/call` and `/v1/topics`: what leads to calls of the tenant's other functions.

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderMap, Method, StatusCode};
use meitner_queue::{Message, Origin};
use meitner_records::Owner;
use meitner_resources::Object;
use meitner_router::{DEPTH, Delivery, HttpError, Lineage, MAX_QUEUED_BODY_BYTES, MayDelay};
use meitner_telemetry::RequestId;
use meitner_wire::FailureKind;
use meitner_wire::door::{Code, REFUSAL};

use crate::asker::Asker;
use crate::{Cell, Door, Result, bad_request, decoded};

/// What such calls are usage under, in place of a route.
const ROUTE: &str = "";

fn lineage(asker: &Asker, headers: &HeaderMap) -> Result<Lineage> {
    let depth = headers.get(DEPTH).map_or(Some(0), |text| text.to_str().ok()?.parse().ok());
    let depth = depth.ok_or_else(|| bad_request(format!("{DEPTH} must be a whole number")))?;
    Ok(Lineage::below(depth, asker.function.name()).map_err(|too_deep| Code::LoopDetected.because(too_deep))?)
}

impl Door {
    /// `rest` is the sibling's name, and then the path that it is to see.
    pub(crate) async fn call(&self, cell: &Cell, asker: &Asker, rest: &str, mut request: Request) -> Result<Response> {
        let (name, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
        let name = asker.completed(&decoded(name)?);
        let missing = || Code::NotFound.because(format!("there is no function {name:.64?}"));
        let target = self.router.table.target(&cell.namespace, &name).ok_or_else(missing)?;

        let lineage = lineage(asker, request.headers())?;
        let url = request.uri().query().map_or(path.into(), |query| format!("{path}?{query}"));
        *request.uri_mut() = url.parse().map_err(bad_request)?;
        request.headers_mut().remove(HOST);
        request.extensions_mut().insert(lineage);
        request.extensions_mut().insert(MayDelay);

        match self.router.call(Delivery { target: &target, route: ROUTE.into(), path, pin: None }, request).await {
            Ok(mut response) => {
                response.headers_mut().remove(REFUSAL);
                Ok(response)
            }
            Err(failure) => match failure.kind {
                // These are the sibling's. The caller may pass the answer on to anyone.
                FailureKind::Load | FailureKind::Crash | FailureKind::OutOfMemory | FailureKind::Timeout => {
                    Ok(HttpError::for_anyone(failure).into_response())
                }
                _ => Err(failure.into()),
            },
        }
    }

    pub(crate) async fn publish(&self, cell: &Cell, asker: &Asker, topic: &str, request: Request) -> Result<Response> {
        let (request, body) = request.into_parts();
        if request.method != Method::POST {
            return Err(bad_request("an event is published with POST"));
        }
        let origin = Origin {
            request_id: RequestId::current().map(|id| id.to_string()),
            trace_parent: request.headers.get("traceparent").cloned(),
            lineage: lineage(asker, &request.headers)?,
        };
        let content_type =
            request.headers.get(CONTENT_TYPE).map(|text| String::from_utf8_lossy(text.as_bytes()).into());
        let (_share, body) = cell.room.read(body, MAX_QUEUED_BODY_BYTES).await?;
        let owner = Owner::new(&cell.namespace, &cell.tenant_uid);
        let published =
            self.queue.publish(owner, &asker.completed(topic), Message { content_type, body }, origin).await?;
        Ok((StatusCode::ACCEPTED, Json(published)).into_response())
    }
}
