//! The agent's client of the console's internal API.

use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::{BoxStream, Fuse, StreamExt};
use http::header::{AUTHORIZATION, HOST};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use meitner_wire::{Failure, FailureKind, Stream};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(45);
const ATTEMPT: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(200);

/// Connections, each made or accepted when it is asked for.
pub type Connections = BoxStream<'static, io::Result<Box<dyn Stream>>>;

pub struct Console {
    connections: Fuse<Connections>,
    open: Option<SendRequest<Empty<Bytes>>>,
}

impl Console {
    pub fn new(connections: Connections) -> Self {
        Self { connections: connections.fuse(), open: None }
    }

    /// There will be no more connections.
    pub(crate) fn is_lost(&self) -> bool {
        self.connections.is_done()
    }

    /// Waits for a console that is restarting. A refusal is a failure of the kind `Load`, and all else `Unavailable`.
    pub async fn get(&mut self, path: &str, token: &str) -> Result<Bytes, Failure> {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::ZERO);
        loop {
            let cause = match timeout(ATTEMPT, self.ask(path, token)).await.unwrap_or_else(|late| Err(late.into())) {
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

    async fn ask(&mut self, path: &str, token: &str) -> io::Result<(StatusCode, Bytes)> {
        let request = Request::get(path).header(HOST, "console").header(AUTHORIZATION, format!("Bearer {token}"));
        let request = request.body(Empty::new()).map_err(io::Error::other)?;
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
