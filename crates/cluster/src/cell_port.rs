//! The console's port for cells. A pod trades its token for its cell's identity here, and then uses the agents' API.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use axum::response::IntoResponse;
use http::request::Parts;
use meitner_api::ErrorCode;
use meitner_console::Console;
use meitner_identity::bearer;
use meitner_kubernetes::{IdentifyError, Pods};
use meitner_process::Descriptors;
use meitner_router::{HttpError, Peer};
use meitner_server::Servers;
use meitner_wire::{CellIdentity, IDENTITY_PATH, Key};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

pub const PORT: u16 = 8081;
/// The least time between two checks for one address.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// For as long as the process lives. It is not drained, because calls that are finishing may still need their code.
pub fn serve(listener: TcpListener, console: Arc<Console>, pods: Arc<Pods>, key: Key) {
    let exchange = Arc::new(IdentityExchange { pods, key, being_checked: Mutex::default() });
    let servers = Servers::default().with_own_limit(Descriptors::of_process().connections_of_cells());
    servers.serve(listener, |request: Request| async move {
        if request.uri().path() == IDENTITY_PATH {
            let (head, _) = request.into_parts();
            return exchange.identify(head).await.map(Json).into_response();
        }
        console.serve_agent(request).await
    });
}

struct IdentityExchange {
    pods: Arc<Pods>,
    key: Key,
    /// Each check costs the API server a request, so an address gets one at a time.
    being_checked: Mutex<HashSet<Option<IpAddr>>>,
}

impl IdentityExchange {
    async fn identify(self: Arc<Self>, request: Parts) -> Result<CellIdentity, HttpError> {
        let address = request.extensions.get::<Peer>().map(|peer| peer.address.ip());
        if !self.being_checked.lock().insert(address) {
            return Err(HttpError::unavailable("another token from this address has just been checked"));
        }
        let (answer, answered) = oneshot::channel();
        // In a task, so that a client cannot free its address early by leaving.
        tokio::spawn(async move {
            let cell = self.pods.identify(bearer(&request.headers).unwrap_or_default()).await;
            let _ = answer.send(cell.map(|cell| cell.identity(&self.key)));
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
