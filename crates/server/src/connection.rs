//! One connection, from its first byte to its close.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use meitner_router::Peer;
use meitner_wire::Stream;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::counted::Counted;
use crate::request::answer;
use crate::tls::HTTP2;
use crate::{Handler, Tls, http2};

/// How long a new connection may take to send the head of its first request.
pub const FIRST_HEAD_TIMEOUT: Duration = Duration::from_secs(75);
pub const MAX_HEAD_BYTES: usize = 128 * 1024;
/// How long the rest of a request is read and dropped after an early answer. Closing at once would reset the
/// connection, and a client that is still sending would never see that answer.
const LINGER: Duration = Duration::from_secs(5);
/// How long closing waits for a new connection to finish the head of its first request.
pub const FIRST_REQUEST_GRACE: Duration = Duration::from_secs(1);
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 22;
const USE_TLS: &str = "HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n\
    {\"error\":\"this port takes only https\",\"code\":\"invalid_request\"}";

/// What ties a connection to its [`Servers`](crate::Servers).
pub struct Lifecycle {
    /// Asks the connection to close once it has no request to finish.
    pub closing: CancellationToken,
    /// Draining waits until this is dropped.
    pub busy: TaskTrackerToken,
    /// How long it may take to send the head of a later request.
    pub keep_alive: Duration,
}

impl Lifecycle {
    /// Runs a step that comes before the first request. `None` if it fails, or is too slow.
    async fn in_time<T>(&self, step: impl Future<Output = std::io::Result<T>>) -> Option<T> {
        let closed = async {
            self.closing.cancelled().await;
            tokio::time::sleep(FIRST_REQUEST_GRACE).await;
        };
        tokio::select! {
            outcome = tokio::time::timeout(FIRST_HEAD_TIMEOUT, step) => outcome.ok()?.ok(),
            () = closed => None,
        }
    }
}

/// With a certificate, the first byte tells TLS from plain HTTP, which only loopback may use.
pub async fn serve(
    mut stream: Counted,
    address: SocketAddr,
    tls: Option<Tls>,
    handler: impl Handler,
    lifecycle: Lifecycle,
) {
    let mut first_byte = [0];
    if tls.is_some() && lifecycle.in_time(stream.stream.peek(&mut first_byte)).await.is_none() {
        return;
    }
    match tls {
        Some(tls) if first_byte == [TLS_HANDSHAKE] => {
            // Boxed, so that the task of a plain connection is not as large as this one.
            Box::pin(async {
                let Some(stream) = lifecycle.in_time(tls.0.accept(stream)).await else { return };
                let peer = Peer { address, has_tls: true };
                if stream.get_ref().1.alpn_protocol() == Some(HTTP2) {
                    http2::serve(stream, peer, handler, lifecycle).await;
                } else {
                    serve_requests(stream, peer, handler, lifecycle).await;
                }
            })
            .await;
        }
        Some(_) if !address.ip().to_canonical().is_loopback() => {
            let _ = stream.write_all(USE_TLS.as_bytes()).await;
            linger(stream).await;
        }
        _ => serve_requests(stream, Peer { address, has_tls: false }, handler, lifecycle).await,
    }
}

async fn serve_requests(stream: impl Stream, peer: Peer, handler: impl Handler, lifecycle: Lifecycle) {
    let was_used = AtomicBool::new(false);
    let service = service_fn(|mut request| {
        was_used.store(true, Ordering::Relaxed);
        request.extensions_mut().insert(peer);
        answer(handler.clone(), request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(lifecycle.keep_alive);
    builder.max_header_size(MAX_HEAD_BYTES).max_buf_size(MAX_HEAD_BYTES);
    let mut connection = builder.serve_connection(TokioIo::new(stream), service).with_upgrades();

    let mut is_open =
        match tokio::time::timeout(FIRST_HEAD_TIMEOUT, lifecycle.closing.run_until_cancelled(&mut connection)).await {
            Ok(ended) => ended.is_none(),
            Err(_) if was_used.load(Ordering::Relaxed) => {
                lifecycle.closing.run_until_cancelled(&mut connection).await.is_none()
            }
            Err(_) => return,
        };
    if is_open && !was_used.load(Ordering::Relaxed) {
        // A client that has only just connected gets its one request.
        is_open = tokio::time::timeout(FIRST_REQUEST_GRACE, &mut connection).await.is_err();
        if is_open && !was_used.load(Ordering::Relaxed) {
            return;
        }
    }
    if is_open {
        Pin::new(&mut connection).graceful_shutdown();
        let _ = (&mut connection).await;
    }

    // Draining does not wait for the linger.
    drop(lifecycle.busy);
    // There are no parts if a WebSocket has taken the stream with it. Draining does not wait for those either.
    if let Some(parts) = connection.into_parts() {
        linger(parts.io.into_inner()).await;
    }
}

async fn linger(mut stream: impl Stream) {
    let close = async {
        let _ = stream.shutdown().await;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(LINGER, close).await;
}

/// Serves one connection that may stay idle for any time.
pub async fn serve_stream(stream: Box<dyn Stream>, handler: impl Handler) {
    let service = service_fn(|request| answer(handler.clone(), request));
    let connection = http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(stream), service);
    let _ = connection.with_upgrades().await;
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;
    use tokio::io::AsyncReadExt;
    use tokio::time::Instant;
    use tokio_util::task::TaskTracker;

    use super::*;

    const KEEP_ALIVE: Duration = Duration::from_secs(620);

    async fn time_until_closed_after(sent: &str) -> Duration {
        let (mut client, stream) = tokio::io::duplex(4096);
        let peer = Peer { address: ([127, 0, 0, 1], 1).into(), has_tls: false };
        let lifecycle =
            Lifecycle { closing: CancellationToken::new(), busy: TaskTracker::new().token(), keep_alive: KEEP_ALIVE };
        tokio::spawn(serve_requests(stream, peer, |_| async { "".into_response() }, lifecycle));
        let started = Instant::now();
        client.write_all(sent.as_bytes()).await.unwrap();
        client.read_to_end(&mut Vec::new()).await.unwrap();
        started.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_connection_that_has_made_a_request_is_kept_alive() {
        assert_eq!(time_until_closed_after("GET / HT").await, FIRST_HEAD_TIMEOUT);
        assert_eq!(time_until_closed_after("GET / HTTP/1.1\r\nHost: a\r\n\r\n").await, KEEP_ALIVE);
    }
}
