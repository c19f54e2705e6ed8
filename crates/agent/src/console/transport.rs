//! The connection to the console. It speaks HTTP/1.1, which costs less memory, until a function first uses the door.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{Fuse, StreamExt};
use http::header::{AUTHORIZATION, CONNECTION, HOST, UPGRADE};
use http::uri::{Authority, Scheme};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use meitner_wire::door::{MAX_REQUESTS, PROTOCOL, UPGRADE_PATH};

use super::Connections;

const CONSOLE: &str = "console";
const STREAM_WINDOW_BYTES: u32 = 256 * 1024;
/// While requests wait, a console whose machine has vanished is noticed by pings.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(30);

pub type Multiplexed = http2::SendRequest<Either<Full<Bytes>, Incoming>>;
type Sequential = http1::SendRequest<Full<Bytes>>;

pub struct Transport {
    connections: Fuse<Connections>,
    open: Option<Sequential>,
}

impl Transport {
    pub fn new(connections: Connections) -> Self {
        Self { connections: connections.fuse(), open: None }
    }

    pub fn is_used_up(&self) -> bool {
        self.connections.is_done()
    }

    pub async fn exchange(&mut self, request: Request<Full<Bytes>>) -> io::Result<Response<Bytes>> {
        let mut sender = self.take_sender().await?;
        let answer = whole(sender.send_request(request).await.map_err(io::Error::other)?).await?;
        self.open = Some(sender);
        Ok(answer)
    }

    pub async fn upgrade(&mut self, token: &str) -> io::Result<Multiplexed> {
        let mut request = authorized(Method::POST, UPGRADE_PATH, token, Bytes::new())?;
        request.headers_mut().insert(CONNECTION, HeaderValue::from_static("upgrade"));
        request.headers_mut().insert(UPGRADE, HeaderValue::from_static(PROTOCOL));
        let answer = self.take_sender().await?.send_request(request).await.map_err(io::Error::other)?;
        if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(io::Error::other(super::error_message(&whole(answer).await?)));
        }
        let stream = hyper::upgrade::on(answer).await.map_err(io::Error::other)?;

        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).keep_alive_interval(PING_INTERVAL).keep_alive_timeout(PING_TIMEOUT);
        // An answer that a function does not read must not hold up the others.
        builder
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(STREAM_WINDOW_BYTES * MAX_REQUESTS);
        let (sender, connection) = builder.handshake(stream).await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(sender)
    }

    async fn take_sender(&mut self) -> io::Result<Sequential> {
        let mut sender = match self.open.take() {
            Some(sender) => sender,
            None => {
                let stream = self.connections.next().await.ok_or(io::ErrorKind::NotConnected)??;
                let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
                tokio::spawn(connection.with_upgrades());
                sender
            }
        };
        sender.ready().await.map_err(io::Error::other)?;
        Ok(sender)
    }
}

pub fn authorized(method: Method, path: &str, token: &str, body: Bytes) -> io::Result<Request<Full<Bytes>>> {
    let request = Request::builder().method(method).uri(path).header(HOST, CONSOLE);
    request.header(AUTHORIZATION, format!("Bearer {token}")).body(Full::new(body)).map_err(io::Error::other)
}

/// HTTP/2 needs a scheme and a host in the URL.
pub fn absolute<B>(mut request: Request<B>) -> io::Result<Request<B>> {
    let mut parts = std::mem::take(request.uri_mut()).into_parts();
    parts.scheme = Some(Scheme::HTTP);
    parts.authority = Some(Authority::from_static(CONSOLE));
    *request.uri_mut() = Uri::from_parts(parts).map_err(io::Error::other)?;
    Ok(request)
}

pub async fn whole(answer: Response<Incoming>) -> io::Result<Response<Bytes>> {
    let (head, body) = answer.into_parts();
    Ok(Response::from_parts(head, body.collect().await.map_err(io::Error::other)?.to_bytes()))
}
