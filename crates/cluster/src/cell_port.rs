//! The console's port for cells. A pod trades its token for its cell's identity here, and then uses the agents' API.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use axum::response::IntoResponse;
use http::HeaderValue;
use http::header::CONNECTION;
use http::request::Parts;
use meitner_api::ErrorCode;
use meitner_console::{Console, MayReconnect};
use meitner_identity::bearer;
use meitner_kubernetes::{IdentifyError, LoggedFunction, Pods};
use meitner_process::Descriptors;
use meitner_router::{HttpError, Peer};
use meitner_server::Servers;
use meitner_wire::logs::OUTPUT_PATH;
use meitner_wire::{CellIdentity, IDENTITY_PATH, Keyring};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// The least time between two checks for one address.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// For as long as the process lives. It is not drained, because calls that are finishing may still need their code.
pub fn serve(listener: TcpListener, console: Arc<Console>, pods: Arc<Pods>, keys: Keyring) {
    let exchange = Arc::new(IdentityExchange { pods, keys, being_checked: Mutex::default() });
    let servers = Servers::default().with_own_limit(Descriptors::of_process().connections_of_cells());
    servers.serve(listener, |mut request: Request| async move {
        request.extensions_mut().insert(MayReconnect);
        let path = request.uri().path();
        let mut response = if path == IDENTITY_PATH {
            exchange.identify(request.into_parts().0).await.map(Json).into_response()
        } else if let Some(cursor) = path.strip_prefix(OUTPUT_PATH).and_then(|cursor| cursor.parse().ok()) {
            match exchange.check(request.into_parts().0, identify_log_pod).await {
                Ok(function) => console.serve_output(&function.namespace, &function.name, cursor).await,
                Err(refusal) => refusal.into_response(),
            }
        } else {
            console.serve_agent(request).await
        };
        // This console may be cut off from what it needs. The agent's next connection may lead to another.
        if response.status().is_server_error() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    });
}

struct IdentityExchange {
    pods: Arc<Pods>,
    keys: Keyring,
    /// Each check costs the API server a request, so an address gets one at a time.
    being_checked: Mutex<HashSet<Option<IpAddr>>>,
}

async fn identify_log_pod(pods: Arc<Pods>, token: String) -> Result<LoggedFunction, IdentifyError> {
    pods.identify_log_pod(&token).await
}

impl IdentityExchange {
    async fn identify(self: Arc<Self>, request: Parts) -> Result<CellIdentity, HttpError> {
        let cell = self.clone().check(request, |pods, token| async move { pods.identify(&token).await }).await?;
        Ok(cell.identity(&self.keys.current()))
    }

    async fn check<T: Send + 'static, F: Future<Output = Result<T, IdentifyError>> + Send + 'static>(
        self: Arc<Self>,
        request: Parts,
        identify: fn(Arc<Pods>, String) -> F,
    ) -> Result<T, HttpError> {
        let address = request.extensions.get::<Peer>().map(|peer| peer.address.ip());
        if !self.being_checked.lock().insert(address) {
            return Err(HttpError::unavailable("another token from this address has just been checked"));
        }
        let (answer, answered) = oneshot::channel();
        // In a task, so that a client cannot free its address early by leaving.
        tokio::spawn(async move {
            let token = bearer(&request.headers).unwrap_or_default().into();
            let _ = answer.send(identify(self.pods.clone(), token).await);
            tokio::time::sleep(CHECK_INTERVAL).await;
            self.being_checked.lock().remove(&address);
        });
        let identity = answered.await.map_err(HttpError::unavailable)?;
        identity.map_err(|error| match error {
            IdentifyError::Refused => HttpError::new(ErrorCode::Unauthenticated, error),
            IdentifyError::Unchecked(_) => HttpError::unavailable(error),
        })
    }
}
