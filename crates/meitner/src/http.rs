//! Serves HTTP/1.1, and drains.

mod counted;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use counted::Counted;
use futures::FutureExt;
use hyper::header::HOST;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use meitner_router::{HttpError, Peer, Trouble};
use meitner_telemetry::{REQUEST_ID, RequestId};
use meitner_wire::Stream;
use parking_lot::Mutex;
use rustix::net::sockopt::set_tcp_user_timeout;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::descriptors::Descriptors;
use crate::tls::Tls;

/// How long a connection may take to send a request's head, and so how long it may be idle. Longer than the usual
/// load balancers keep one, so that they close first.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 128 * 1024;
/// How long a client may leave unread what it is sent.
const WRITE_WAIT: Duration = Duration::from_secs(120);
const BACKLOG: u32 = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long the rest of a request is read and dropped after an early answer. Closing at once would reset the
/// connection, and a client that is still sending would never see that answer.
const LINGER: Duration = Duration::from_secs(5);
/// How long closing waits for a new connection to finish the head of its first request.
const FIRST_REQUEST_GRACE: Duration = Duration::from_secs(1);
const TROUBLES_LOGGED_PER_SECOND: u32 = 10;
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 22;
const USE_TLS: &str = "HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n\
    {\"error\":\"this port takes only https\"}";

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
        set_tcp_user_timeout(&socket, WRITE_WAIT.as_millis() as u32)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Listeners that stop together.
#[derive(Clone)]
pub struct Servers {
    stopping: CancellationToken,
    /// Cancelling it has the connections so far close, as soon as they have no request to finish.
    closing: Arc<Mutex<CancellationToken>>,
    room: Arc<Semaphore>,
    connections: TaskTracker,
    tls: Option<Tls>,
}

impl Default for Servers {
    fn default() -> Self {
        Self::with(None)
    }
}

/// What one connection holds of its [`Servers`].
struct Place {
    closing: CancellationToken,
    /// Draining waits until this is dropped.
    busy: TaskTrackerToken,
}

impl Servers {
    pub fn with(tls: Option<Tls>) -> Self {
        let (stopping, room) = (CancellationToken::new(), Semaphore::new(Descriptors::of_process().connections));
        let closing = Arc::new(Mutex::new(stopping.child_token()));
        Self { stopping, closing, room: Arc::new(room), connections: TaskTracker::new(), tls }
    }

    /// Listeners that stop with these, and have room of their own for so many connections.
    pub fn with_own_room(&self, connections: usize) -> Self {
        let closing = Arc::new(Mutex::new(self.stopping.child_token()));
        Self { closing, room: Arc::new(Semaphore::new(connections)), ..self.clone() }
    }

    pub fn serve(&self, listener: TcpListener, handler: impl Handler) {
        let this = self.clone();
        self.connections.spawn(async move {
            while let Some(accepted) = this.stopping.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((stream, peer)) => {
                        let Some((place, room)) = this.find_place().await else { return };
                        tokio::spawn(greet(Counted::new(stream, room), peer, this.tls.clone(), handler.clone(), place));
                    }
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

    /// When there is none, idle connections make way. Refusing the new one would let a flood lock everyone out.
    async fn find_place(&self) -> Option<(Place, OwnedSemaphorePermit)> {
        if self.room.available_permits() == 0 {
            std::mem::replace(&mut *self.closing.lock(), self.stopping.child_token()).cancel();
        }
        let room = self.room.clone().acquire_owned().await.ok()?;
        Some((Place { closing: self.closing.lock().child_token(), busy: self.connections.token() }, room))
    }
}

impl Place {
    /// For what comes before the first request.
    async fn in_time<T>(&self, step: impl Future<Output = std::io::Result<T>>) -> Option<T> {
        tokio::select! {
            outcome = tokio::time::timeout(HEAD_TIMEOUT, step) => outcome.ok()?.ok(),
            () = self.closing.cancelled().then(|()| tokio::time::sleep(FIRST_REQUEST_GRACE)) => None,
        }
    }
}

async fn greet(mut stream: Counted, address: SocketAddr, tls: Option<Tls>, handler: impl Handler, place: Place) {
    let _ = stream.stream.set_nodelay(true);
    let (plain, mut first) = (Peer { address, has_tls: false }, [0]);
    if tls.is_some() && place.in_time(stream.stream.peek(&mut first)).await.is_none() {
        return;
    }
    match tls {
        // Boxed, so that a plain connection does not carry the room for this.
        Some(tls) if first == [TLS_HANDSHAKE] => {
            Box::pin(async {
                if let Some(stream) = place.in_time(tls.acceptor().accept(stream)).await {
                    converse(stream, Peer { has_tls: true, ..plain }, handler, place).await;
                }
            })
            .await;
        }
        Some(_) if !address.ip().to_canonical().is_loopback() => {
            let _ = stream.write_all(USE_TLS.as_bytes()).await;
            linger(stream).await;
        }
        _ => converse(stream, plain, handler, place).await,
    }
}

async fn converse(stream: impl Stream, peer: Peer, handler: impl Handler, place: Place) {
    let was_used = AtomicBool::new(false);
    let service = service_fn(|mut request| {
        was_used.store(true, Ordering::Relaxed);
        request.extensions_mut().insert(peer);
        answer(handler.clone(), request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    builder.max_header_size(MAX_HEAD_BYTES).max_buf_size(MAX_HEAD_BYTES);
    let mut connection = builder.serve_connection(TokioIo::new(stream), service).with_upgrades();
    if place.closing.run_until_cancelled(&mut connection).await.is_none() {
        // A client that has only just connected gets its one request.
        let is_open = was_used.load(Ordering::Relaxed)
            || tokio::time::timeout(FIRST_REQUEST_GRACE, &mut connection).await.is_err();
        if is_open && !was_used.load(Ordering::Relaxed) {
            return;
        }
        if is_open {
            Pin::new(&mut connection).graceful_shutdown();
            let _ = (&mut connection).await;
        }
    }
    drop(place.busy);
    // A WebSocket has taken the stream with it, and draining does not wait for those.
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
    let _ = http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(stream), service).await;
}

async fn answer(handler: impl Handler, request: Request<hyper::body::Incoming>) -> Result<Response, Infallible> {
    let (id, is_probe) = (RequestId::random(), request.uri().path() == "/readyz");
    let mut response = match settle_host(request.map(Body::new)) {
        Ok(request) => id.scope(handler.handle(request)).await,
        Err(error) => error.into_response(),
    };
    // The map is full only if a function has filled it.
    let _ = response.headers_mut().try_insert(REQUEST_ID, id.into());
    if let Some(Trouble(cause)) = response.extensions().get().filter(|_| !is_probe && may_log_trouble()) {
        let (status, cause) = (response.status().as_u16(), format!("{cause:.1000}"));
        tracing::warn!(request_id = %id, status, "cannot serve a request: {cause:?}");
    }
    Ok(response)
}

/// As RFC 9112 says, so that a proxy in front and the routes here take a request for the same host's.
fn settle_host(mut request: Request) -> Result<Request, HttpError> {
    if request.headers().get_all(HOST).iter().nth(1).is_some() {
        return Err(HttpError::bad_request("the request has more than one Host header"));
    }
    if let Some(host) = request.uri().authority().and_then(|it| it.as_str().rsplit('@').next()?.parse().ok()) {
        request.headers_mut().insert(HOST, host);
    }
    Ok(request)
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
