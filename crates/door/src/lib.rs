//! The console's side of the [door](meitner_wire::door): a function's keys, its siblings and its tenant's topics.
//!
//! The cell's token says which tenant asks, and that holds whatever runs in the cell. Which of the tenant's functions
//! asks is the agent's word, within what the token covers.
//!
//! This crate must not know how a request arrives, or which mode is running.

mod asker;
mod calls;
mod keys;
mod room;
mod transaction;

use std::borrow::Cow;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use futures::future::BoxFuture;
use meitner_cells::Scope;
use meitner_queue::Queue;
use meitner_resources::{Namespace, Object};
use meitner_router::{PlatformFault, Router};
use meitner_state::{State, StateError};
use meitner_store::Catalog;
use meitner_wire::door::{CALL_PATH, Code, Refusal, TOPICS_PATH};
use meitner_wire::{Failure, FailureKind};
use percent_encoding::percent_decode_str;
use room::{Room, Rooms};

const STATE_PATH: &str = "/v1/state";
const TRANSACTION_PATH: &str = "/v1/transaction";

pub struct Door {
    catalog: Catalog,
    router: Arc<Router>,
    state: Arc<State>,
    queue: Arc<Queue>,
    rooms: Rooms,
}

/// A cell whose token has been checked.
pub struct Cell {
    namespace: String,
    tenant_uid: String,
    scope: Scope,
    room: Arc<Room>,
    /// Code that nobody has vouched for must not hold up the tenant's own.
    room_of_sealed: Arc<Room>,
}

enum DoorError {
    Refused(Refusal),
    /// The text is for the operator.
    Ledger(String),
}

type Result<T> = std::result::Result<T, DoorError>;

impl Door {
    pub fn new(catalog: Catalog, router: Arc<Router>, state: Arc<State>, queue: Arc<Queue>) -> Self {
        Self { catalog, router, state, queue, rooms: Rooms::default() }
    }

    pub fn admit(&self, namespace: &Namespace, scope: Scope) -> Cell {
        let room = self.rooms.of(namespace.uid());
        let room_of_sealed = self.rooms.of(&format!("{} sealed", namespace.uid()));
        Cell { namespace: namespace.name().into(), tenant_uid: namespace.uid().into(), scope, room, room_of_sealed }
    }

    /// It is boxed so that it is compiled with this crate, which the `release` profile optimises.
    pub fn serve<'a>(&'a self, cell: &'a Cell, request: Request) -> BoxFuture<'a, Response> {
        Box::pin(self.answer(cell, request))
    }

    async fn answer(&self, cell: &Cell, request: Request) -> Response {
        match self.route(cell, request).await {
            Ok(response) => response,
            Err(DoorError::Refused(refusal)) => refusal.into_response(),
            Err(DoorError::Ledger(cause)) => {
                let message = "the platform's database is unavailable; a write may have been made all the same";
                let mut response = Code::Unavailable.because(message).into_response();
                response.extensions_mut().insert(PlatformFault(cause));
                response
            }
        }
    }

    async fn route(&self, cell: &Cell, mut request: Request) -> Result<Response> {
        let uri = request.uri().clone();
        let path = uri.path();
        let asker = self.identify(cell, request.headers_mut()).await?;
        let room = if asker.function.is_sealed() { &cell.room_of_sealed } else { &cell.room };
        // The router has a limit of its own for calls.
        let _place = if path.starts_with(CALL_PATH) { None } else { Some(room.take_place()?) };
        if let Some(rest) = path.strip_prefix(CALL_PATH) {
            self.call(cell, &asker, rest, request).await
        } else if let Some(rest) = path.strip_prefix(STATE_PATH).filter(|rest| rest.is_empty() || rest.starts_with('/'))
        {
            keys::serve(&self.open_keys(cell, &asker, request.headers()).await?, room, rest, request).await
        } else if path == TRANSACTION_PATH {
            // These two are boxed, to keep the future of a read small.
            Box::pin(transaction::serve(&self.open_keys(cell, &asker, request.headers()).await?, room, request)).await
        } else if let Some(topic) = path.strip_prefix(TOPICS_PATH) {
            Box::pin(self.publish(cell, &asker, &decoded(topic)?, request)).await
        } else {
            let paths = format!("{STATE_PATH}, {TRANSACTION_PATH}, {CALL_PATH} and {TOPICS_PATH}");
            Err(Code::NotFound.because(format!("no such path; the door has {paths}")).into())
        }
    }
}

fn decoded(segment: &str) -> Result<Cow<'_, str>> {
    percent_decode_str(segment).decode_utf8().map_err(|_| bad_request("a name in the path is not UTF-8"))
}

fn bad_request(message: impl ToString) -> DoorError {
    Code::BadRequest.because(message).into()
}

impl From<Refusal> for DoorError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<StateError> for DoorError {
    fn from(error: StateError) -> Self {
        let code = match error {
            StateError::Unavailable(cause) => return Self::Ledger(cause),
            StateError::BadKey | StateError::BadTransaction | StateError::Invalid(_) => Code::BadRequest,
            StateError::VersionConflict { .. } => Code::VersionConflict,
            StateError::NotANumber(_) => Code::NotANumber,
            StateError::ValueTooLarge { .. } => Code::QuotaValueBytes,
            StateError::TooManyKeys(_) | StateError::TooManyKeyspaces => Code::QuotaKeys,
            StateError::OverQuota(_) => Code::QuotaBytes,
        };
        code.because(error).into()
    }
}

impl From<Failure> for DoorError {
    fn from(failure: Failure) -> Self {
        let code = match failure.kind {
            FailureKind::BadRequest => Code::BadRequest,
            FailureKind::TooLarge => Code::TooLarge,
            FailureKind::Overloaded => Code::TooManyRequests,
            FailureKind::Suspended => Code::Forbidden,
            _ => Code::Unavailable,
        };
        code.because(failure).into()
    }
}
