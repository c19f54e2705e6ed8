//! The agent's client of the console's internal API.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{BoxStream, Fuse, StreamExt};
use http::header::{AUTHORIZATION, HOST};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use meitner_wire::{Failure, FailureKind, Stream};

const TIMEOUT: Duration = Duration::from_secs(30);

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

    /// A refusal is a failure of the kind `Load`, and all else of the kind `Unavailable`.
    pub async fn get(&mut self, path: &str, token: &str) -> Result<Bytes, Failure> {
        let attempts = async {
            // A kept connection may have been closed meanwhile.
            if self.open.is_some()
                && let Ok(answer) = self.ask(path, token).await
            {
                return Ok(answer);
            }
            self.ask(path, token).await
        };
        let unavailable =
            |cause: &str| FailureKind::Unavailable.because(format!("the cell cannot reach the console: {cause}"));
        let answer = tokio::time::timeout(TIMEOUT, attempts).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let (status, body) = answer.map_err(|error| unavailable(&error.to_string()))?;
        if status == StatusCode::OK {
            return Ok(body);
        }
        let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let cause = answer["error"].as_str().unwrap_or(status.as_str());
        Err(if status.is_client_error() { FailureKind::Load.because(cause) } else { unavailable(cause) })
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
