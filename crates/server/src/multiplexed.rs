//! An agent's connection, once it has been upgraded to HTTP/2 for its functions' requests.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use futures::future::BoxFuture;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use meitner_telemetry::{REQUEST_ID, RequestId};
use meitner_wire::door::MAX_REQUESTS;
use tokio_util::sync::CancellationToken;

use crate::Handler;
use crate::connection::MAX_HEAD_BYTES;
use crate::request::answer_as;

/// What a request may send before its handler reads it.
const STREAM_WINDOW_BYTES: u32 = 64 << 10;
const SEND_BUFFER_BYTES: usize = 64 << 10;
const PING_INTERVAL: Duration = Duration::from_secs(60);

/// With `closing` the agent can connect again. It is then asked to at that signal, and must answer pings. Without it
/// the connection may be silent for any time, as that of a cell which sleeps is.
///
/// It is boxed and not generic, so that it is compiled with this crate, which the `release` profile optimises.
pub fn serve_multiplexed(
    upgrade: OnUpgrade,
    handler: Arc<dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync>,
    closing: Option<CancellationToken>,
) -> BoxFuture<'static, ()> {
    Box::pin(serve(upgrade, move |request| handler(request), closing))
}

async fn serve(upgrade: OnUpgrade, handler: impl Handler, closing: Option<CancellationToken>) {
    let Ok(stream) = upgrade.await else { return };
    let service = service_fn(move |mut request: Request<_>| {
        // It belongs to the call during which it is made.
        let given = request.headers_mut().remove(REQUEST_ID);
        let id = given.and_then(|id| RequestId::parse(id.to_str().ok()?));
        answer_as(id.unwrap_or_else(RequestId::random), handler.clone(), request)
    });
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.timer(TokioTimer::new()).auto_date_header(false);
    builder.keep_alive_interval(closing.as_ref().map(|_| PING_INTERVAL)).keep_alive_timeout(PING_INTERVAL);
    builder.max_concurrent_streams(MAX_REQUESTS).max_header_list_size(MAX_HEAD_BYTES as u32);
    // So that requests which wait for their turn hold up no other.
    builder.initial_connection_window_size(STREAM_WINDOW_BYTES * MAX_REQUESTS);
    builder.initial_stream_window_size(STREAM_WINDOW_BYTES).max_send_buf_size(SEND_BUFFER_BYTES);
    // Each refusal of a request whose body is unread counts as one, and the connection would be dropped for too many.
    builder.max_pending_accept_reset_streams(MAX_REQUESTS as usize).max_local_error_reset_streams(None);

    let mut connection = pin!(builder.serve_connection(stream, service));
    if closing.unwrap_or_default().run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
