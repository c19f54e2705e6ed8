//! The agent's client of the console's internal API.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::{BoxStream, Fuse, StreamExt};
use http::header::{AUTHORIZATION, HOST};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use meitner_tasks::Backoff;
use meitner_wire::{Failure, FailureKind, Stream};
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::timeout;

const TOTAL_TIMEOUT: Duration = Duration::from_secs(45);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// Calls are waiting, so a console that has come back must be noticed soon.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Connections, each made or accepted when it is asked for.
pub type Connections = BoxStream<'static, io::Result<Box<dyn Stream>>>;

/// Its clones take turns on one connection.
#[derive(Clone)]
pub struct ConsoleClient {
    transport: Arc<Mutex<Transport>>,
    is_lost: Arc<AtomicBool>,
}

#[derive(PartialEq)]
pub enum Delivery {
    /// The console has taken or refused it, or will never be reached.
    Settled,
    TryAgain,
}

/// As much as the agent reads of the console's errors.
#[derive(Deserialize)]
struct ErrorMessage {
    error: String,
}

struct Transport {
    connections: Fuse<Connections>,
    open: Option<SendRequest<Full<Bytes>>>,
}

impl ConsoleClient {
    pub fn new(connections: Connections) -> Self {
        Self {
            transport: Arc::new(Mutex::new(Transport { connections: connections.fuse(), open: None })),
            is_lost: Arc::default(),
        }
    }

    /// There will be no more connections.
    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    pub(crate) async fn post(&self, path: &str, token: &str, body: Bytes) -> Delivery {
        match self.request(Method::POST, path, token, body).await {
            Ok(answer) if !answer.status().is_server_error() => Delivery::Settled,
            _ if self.is_lost() => Delivery::Settled,
            _ => Delivery::TryAgain,
        }
    }

    /// Waits for a console that is restarting. A refusal is a failure of the kind `Load`, and all else `Unavailable`.
    pub async fn get(&self, path: &str, token: &str) -> Result<Bytes, Failure> {
        self.get_with_headers(path, token).await.map(Response::into_body)
    }

    pub(crate) async fn get_with_headers(&self, path: &str, token: &str) -> Result<Response<Bytes>, Failure> {
        let deadline = Instant::now() + TOTAL_TIMEOUT;
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        // The first retry is at once, because a kept connection may only have been closed meanwhile.
        let mut pause = Duration::ZERO;
        loop {
            let cause = match self.request(Method::GET, path, token, Bytes::new()).await {
                Ok(answer) if answer.status() == StatusCode::OK => return Ok(answer),
                Ok(answer) if answer.status().is_client_error() => {
                    return Err(FailureKind::Load.because(error_message(&answer)));
                }
                Ok(answer) => error_message(&answer),
                Err(error) => error.to_string(),
            };
            if self.is_lost() || Instant::now() >= deadline {
                return Err(FailureKind::Unavailable.because(format!("the cell cannot reach the console: {cause}")));
            }
            tokio::time::sleep(pause).await;
            pause = backoff.next_pause();
        }
    }

    async fn request(&self, method: Method, path: &str, token: &str, body: Bytes) -> io::Result<Response<Bytes>> {
        let request = Request::builder().method(method).uri(path).header(HOST, "console");
        let request = request.header(AUTHORIZATION, format!("Bearer {token}")).body(Full::new(body));
        let mut transport = self.transport.lock().await;
        let answer = timeout(ATTEMPT_TIMEOUT, transport.exchange(request.map_err(io::Error::other)?)).await;
        self.is_lost.store(transport.connections.is_done(), Ordering::Relaxed);
        answer?
    }
}

fn error_message(answer: &Response<Bytes>) -> String {
    match serde_json::from_slice(answer.body()) {
        Ok(ErrorMessage { error }) => error,
        Err(_) => answer.status().as_str().to_owned(),
    }
}

impl Transport {
    async fn exchange(&mut self, request: Request<Full<Bytes>>) -> io::Result<Response<Bytes>> {
        let mut sender = match self.open.take() {
            Some(sender) => sender,
            None => {
                let stream = self.connections.next().await.ok_or(io::ErrorKind::NotConnected)??;
                let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
                tokio::spawn(connection);
                sender
            }
        };
        sender.ready().await.map_err(io::Error::other)?;
        let (head, body) = sender.send_request(request).await.map_err(io::Error::other)?.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        self.open = Some(sender);
        Ok(Response::from_parts(head, body))
    }
}
