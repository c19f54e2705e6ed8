//! Serves the admission webhook over TLS.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Json;
use axum::extract::Request;
use axum::response::IntoResponse;
use meitner_kubernetes::Pods;
use meitner_kubernetes::webhook::{self, Authority, Review};
use meitner_router::{HttpError, Table, read_body_within};
use meitner_tenancy::SUSPENDED;
use serde_json::Value;
use tokio_rustls::TlsAcceptor;

use super::role::Role;
use crate::http::serve_stream;

/// An object and its former self, each as large as the API server takes.
const MAX_REVIEW_BYTES: u64 = 7 << 20;
/// For the handshake, and for a review to arrive.
const TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub fn authority(role: &Role) -> anyhow::Result<Authority> {
    Authority::new(&role.key, &role.options.namespace).context("cannot make the webhook's authority")
}

/// For as long as the process lives. Cells are turned away, because many clusters enforce no NetworkPolicy.
pub fn serve(role: &Role, pods: Arc<Pods>, table: Arc<Table>) -> anyhow::Result<()> {
    let (listener, tls) = (role.listen(webhook::PORT)?, TlsAcceptor::from(Arc::new(authority(role)?.server_config()?)));
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((_, peer)) if pods.is_cell(peer.ip()) => {}
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    let (handshake, table) = (tokio::time::timeout(TIMEOUT, tls.accept(stream)), table.clone());
                    tokio::spawn(async move {
                        if let Ok(Ok(stream)) = handshake.await {
                            serve_stream(Box::new(stream), |request| async move {
                                review(request, &table).await.into_response()
                            })
                            .await;
                        }
                    });
                }
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    });
    Ok(())
}

async fn review(request: Request, table: &Table) -> Result<Json<Value>, HttpError> {
    let (head, body) = request.into_parts();
    let body = read_body_within(body, MAX_REVIEW_BYTES, TIMEOUT).await?;
    let review: Review = serde_json::from_slice(&body).map_err(HttpError::bad_request)?;
    let is_suspended = table.tenant(review.namespace()).is_some_and(|tenant| tenant.is_suspended);
    match head.uri.path() {
        "/validate" if is_suspended && !review.is_for_a_pass() => Ok(Json(review.forbid(SUSPENDED))),
        "/validate" => Ok(Json(webhook::validate(&review, |old, new| table.would_take_over(old, new)))),
        "/mutate" => Ok(Json(webhook::mutate(&review))),
        _ => Err(HttpError::not_found("no such path; try /validate or /mutate")),
    }
}
