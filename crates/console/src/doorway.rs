//! An agent's connection. When a function first uses the door it is upgraded, and then carries the door's requests
//! beside the agent's own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use http::StatusCode;
use http::header::{CONNECTION, UPGRADE};
use meitner_door::{Cell, Door};
use meitner_identity::bearer;
use meitner_router::PlatformFault;
use meitner_wire::door::{Code, PATH, PROTOCOL, UPGRADE_PATH};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_service::Service;

use crate::agent_api::{self, AgentApi};
use crate::{ApiError, Result};

/// How long a connection outlasts the key that made its token.
const TOKEN_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// The extension of a request from an agent that can make another connection, which may lead to another console.
#[derive(Clone, Copy)]
pub struct MayReconnect;

pub struct Doorway {
    pub api: Arc<AgentApi>,
    routes: axum::Router,
    door: Door,
    draining: CancellationToken,
    /// Of the agents that may reconnect.
    connections: TaskTracker,
}

struct Connection {
    doorway: Arc<Doorway>,
    cell: Cell,
    token: String,
    checked_at: Mutex<Instant>,
    closing: CancellationToken,
}

impl Doorway {
    pub fn new(api: AgentApi, door: Door) -> Arc<Self> {
        let api = Arc::new(api);
        let routes = agent_api::routes(api.clone());
        Arc::new(Self { api, routes, door, draining: CancellationToken::new(), connections: TaskTracker::new() })
    }

    pub async fn serve(self: &Arc<Self>, request: Request) -> Response {
        if request.uri().path() == UPGRADE_PATH {
            return self.upgrade(request).into_response();
        }
        self.routes.clone().call(request).await.into_response()
    }

    pub async fn drain(&self) {
        self.draining.cancel();
        self.connections.close();
        self.connections.wait().await;
    }

    fn upgrade(self: &Arc<Self>, mut request: Request) -> Result<Response> {
        let token = bearer(request.headers()).unwrap_or_default().to_owned();
        let (namespace, scope) = self.api.identify(&token)?;
        if self.draining.is_cancelled() {
            return Err(ApiError::unavailable("this console is stopping"));
        }
        let closing = self.draining.child_token();
        let connection = Arc::new(Connection {
            doorway: self.clone(),
            cell: self.door.admit(&namespace, scope),
            token,
            checked_at: Instant::now().into(),
            closing: closing.clone(),
        });
        let closing = request.extensions().get::<MayReconnect>().map(|_| closing);
        let busy = closing.as_ref().map(|_| self.connections.token());
        let upgrade = hyper::upgrade::on(&mut request);
        tokio::spawn(async move {
            let handler = Arc::new(move |request| connection.clone().serve(request).boxed());
            meitner_server::serve_multiplexed(upgrade, handler, closing).await;
            drop(busy);
        });
        Ok((StatusCode::SWITCHING_PROTOCOLS, [(CONNECTION, "upgrade"), (UPGRADE, PROTOCOL)]).into_response())
    }
}

impl Connection {
    async fn serve(self: Arc<Self>, request: Request) -> Response {
        let response = if !request.uri().path().starts_with(PATH) {
            Box::pin(self.doorway.routes.clone().call(request)).await.into_response()
        } else if self.has_good_token() {
            self.doorway.door.serve(&self.cell, request).await
        } else {
            self.closing.cancel();
            Code::Forbidden.because("the cell's token is no longer that of a tenant").into_response()
        };
        // This console may be cut off from what it needs.
        if response.extensions().get::<PlatformFault>().is_some() {
            self.closing.cancel();
        }
        response
    }

    fn has_good_token(&self) -> bool {
        let mut checked_at = self.checked_at.lock();
        if checked_at.elapsed() >= TOKEN_CHECK_INTERVAL {
            if self.doorway.api.identify(&self.token).is_err() {
                return false;
            }
            *checked_at = Instant::now();
        }
        true
    }
}
