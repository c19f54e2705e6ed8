//! Serves the admission webhook over TLS.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use meitner_api::ErrorCode;
use meitner_kubernetes::webhook::{self, Review};
use meitner_kubernetes::{Cluster, Pods};
use meitner_router::{HttpError, Table, read_body_within};
use meitner_tenancy::SUSPENDED;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// An object and its former self, each as large as the API server takes.
const MAX_REVIEW_BYTES: u64 = 7 << 20;
/// For the handshake, and for a review to arrive.
const TIMEOUT: Duration = Duration::from_secs(10);

/// For as long as the process lives. Cells are turned away, because many clusters enforce no NetworkPolicy.
pub fn serve(listener: TcpListener, tls: ServerConfig, cluster: Cluster, pods: Arc<Pods>, table: Arc<Table>) {
    let tls = TlsAcceptor::from(Arc::new(tls));
    meitner_tasks::spawn_essential("webhook listener", async move {
        loop {
            let (stream, address) = meitner_server::accept(&listener).await;
            if !pods.is_cell(address.ip()) {
                tokio::spawn(serve_connection(stream, tls.clone(), cluster.clone(), table.clone()));
            }
        }
    });
}

async fn serve_connection(stream: TcpStream, tls: TlsAcceptor, cluster: Cluster, table: Arc<Table>) {
    let Ok(Ok(stream)) = tokio::time::timeout(TIMEOUT, tls.accept(stream)).await else { return };
    let handler = |request| async move { review(request, &cluster, &table).await.into_response() };
    meitner_server::serve_stream(Box::new(stream), handler).await;
}

async fn review(request: Request, cluster: &Cluster, table: &Table) -> Result<Response, HttpError> {
    let (head, body) = request.into_parts();
    let body = read_body_within(body, MAX_REVIEW_BYTES, TIMEOUT).await?;
    let review: Review = serde_json::from_slice(&body).map_err(HttpError::bad_request)?;
    let is_suspended = table.tenant(review.namespace()).is_some_and(|tenant| tenant.is_suspended);
    let answer = match head.uri.path() {
        "/validate" if is_suspended && !review.is_for_a_pass() => review.forbid(SUSPENDED),
        "/validate" => webhook::validate(&review, |old, new| table.would_take_over(old, new)),
        "/mutate" => webhook::mutate(cluster, &review),
        _ => return Err(HttpError::new(ErrorCode::UnknownPath, "no such path; try /validate or /mutate")),
    };
    Ok(Json(answer).into_response())
}
