//! The agent's client of the console's internal API.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::{BoxStream, Fuse, StreamExt};
use http::header::{AUTHORIZATION, HOST};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use meitner_wire::{Failure, FailureKind, Stream};
use tokio::sync::Mutex;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(45);
const ATTEMPT: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(200);

/// Connections, each made or accepted when it is asked for.
pub type Connections = BoxStream<'static, io::Result<Box<dyn Stream>>>;

/// Its copies take turns on one connection.
#[derive(Clone)]
pub struct Console {
    line: Arc<Mutex<Line>>,
    is_lost: Arc<AtomicBool>,
}

struct Line {
    connections: Fuse<Connections>,
    open: Option<SendRequest<Full<Bytes>>>,
}

impl Console {
    pub fn new(connections: Connections) -> Self {
        Self {
            line: Arc::new(Mutex::new(Line { connections: connections.fuse(), open: None })),
            is_lost: Arc::default(),
        }
    }

    /// There will be no more connections.
    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    /// Says whether there is no point in trying again.
    pub(crate) async fn post(&self, path: &str, token: &str, body: Bytes) -> bool {
        let answer = self.ask(Method::POST, path, token, body).await;
        answer.is_ok_and(|(status, _)| !status.is_server_error()) || self.is_lost()
    }

    /// Waits for a console that is restarting. A refusal is a failure of the kind `Load`, and all else `Unavailable`.
    pub async fn get(&self, path: &str, token: &str) -> Result<Bytes, Failure> {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::ZERO);
        loop {
            let cause = match self.ask(Method::GET, path, token, Bytes::new()).await {
                Ok((StatusCode::OK, body)) => return Ok(body),
                Ok((status, body)) => {
                    let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
                    let cause = answer["error"].as_str().unwrap_or(status.as_str());
                    if status.is_client_error() {
                        return Err(FailureKind::Load.because(cause));
                    }
                    cause.to_owned()
                }
                Err(error) => error.to_string(),
            };
            if self.is_lost() || Instant::now() >= deadline {
                return Err(FailureKind::Unavailable.because(format!("the cell cannot reach the console: {cause}")));
            }
            // The first retry is at once, because a kept connection may only have been closed meanwhile.
            tokio::time::sleep(std::mem::replace(&mut pause, RETRY)).await;
        }
    }

    async fn ask(&self, method: Method, path: &str, token: &str, body: Bytes) -> io::Result<(StatusCode, Bytes)> {
        let request = Request::builder().method(method).uri(path).header(HOST, "console");
        let request = request.header(AUTHORIZATION, format!("Bearer {token}")).body(Full::new(body));
        let mut line = self.line.lock().await;
        let answer = timeout(ATTEMPT, line.exchange(request.map_err(io::Error::other)?)).await;
        self.is_lost.store(line.connections.is_done(), Ordering::Relaxed);
        answer?
    }
}

impl Line {
    async fn exchange(&mut self, request: Request<Full<Bytes>>) -> io::Result<(StatusCode, Bytes)> {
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
        Ok((head.status, body))
    }
}
