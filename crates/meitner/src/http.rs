//! Serves HTTP/1.1, and drains.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use meitner_router::{Peer, Trouble};
use meitner_telemetry::{REQUEST_ID, RequestId};
use meitner_wire::Stream;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a connection may take to send a request's head, and so how long it may be idle. Longer than the usual
/// load balancers keep one, so that they close first.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 128 * 1024;
const BACKLOG: u32 = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long the rest of a request is read and dropped after an early answer. Closing at once would reset the
/// connection, and a client that is still sending would never see that answer.
const LINGER: Duration = Duration::from_secs(5);
/// How long draining waits for a new connection to finish the head of its first request.
const FIRST_REQUEST_GRACE: Duration = Duration::from_secs(1);
const TROUBLES_LOGGED_PER_SECOND: u32 = 10;

pub trait Handler: Clone + Send + Sync + 'static {
    fn handle(self, request: Request) -> impl Future<Output = Response> + Send;
}

impl<F: FnOnce(Request) -> A + Clone + Send + Sync + 'static, A: Future<Output = Response> + Send> Handler for F {
    fn handle(self, request: Request) -> impl Future<Output = Response> + Send {
        self(request)
    }
}

pub fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Or a WebSocket whose client has vanished would stay open for good.
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Listeners that stop together.
#[derive(Clone, Default)]
pub struct Servers {
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Servers {
    pub fn serve(&self, listener: TcpListener, handler: impl Handler) {
        let this = self.clone();
        self.connections.spawn(async move {
            while let Some(accepted) = this.stopping.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((stream, peer)) => this.converse(stream, peer, handler.clone()),
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        });
    }

    /// Takes no new requests, and waits for those that have begun.
    pub async fn drain(&self) {
        self.stopping.cancel();
        self.connections.close();
        self.connections.wait().await;
    }

    fn converse(&self, stream: TcpStream, peer: SocketAddr, handler: impl Handler) {
        let (stopping, busy) = (self.stopping.child_token(), self.connections.token());
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            let was_used = AtomicBool::new(false);
            let service = service_fn(|mut request| {
                was_used.store(true, Ordering::Relaxed);
                request.extensions_mut().insert(Peer(peer));
                answer(handler.clone(), request)
            });
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
            let mut connection = builder.serve_connection(TokioIo::new(stream), service).with_upgrades();
            if stopping.run_until_cancelled(&mut connection).await.is_none() {
                Pin::new(&mut connection).graceful_shutdown();
                let is_open = tokio::time::timeout(FIRST_REQUEST_GRACE, &mut connection).await.is_err();
                if is_open && was_used.load(Ordering::Relaxed) {
                    let _ = (&mut connection).await;
                }
            }
            drop(busy);
            // A WebSocket has taken the stream with it, and draining does not wait for those.
            let Some(mut stream) = connection.into_parts().map(|parts| parts.io.into_inner()) else { return };
            let _ = tokio::io::AsyncWriteExt::shutdown(&mut stream).await;
            let _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        });
    }
}

/// Serves one connection that may stay idle for any time.
pub async fn serve_stream(stream: Box<dyn Stream>, handler: impl Handler) {
    let service = service_fn(|request| answer(handler.clone(), request));
    let _ = http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(handler: impl Handler, request: Request<hyper::body::Incoming>) -> Result<Response, Infallible> {
    let (id, is_probe) = (RequestId::random(), request.uri().path() == "/readyz");
    let mut response = id.scope(handler.handle(request.map(Body::new))).await;
    // The map is full only if a function has filled it.
    let _ = response.headers_mut().try_insert(REQUEST_ID, id.into());
    if let Some(Trouble(cause)) = response.extensions().get().filter(|_| !is_probe && may_log_trouble()) {
        let (status, cause) = (response.status().as_u16(), format!("{cause:.1000}"));
        tracing::warn!(request_id = %id, status, "cannot serve a request: {cause:?}");
    }
    Ok(response)
}

/// When something is away, every request says the same.
fn may_log_trouble() -> bool {
    static LOGGED: Mutex<Option<(Instant, u32)>> = Mutex::new(None);
    let mut logged = LOGGED.lock();
    logged.take_if(|(since, _)| since.elapsed() >= Duration::from_secs(1));
    let (_, count) = logged.get_or_insert((Instant::now(), 0));
    *count += 1;
    *count <= TROUBLES_LOGGED_PER_SECOND
}
