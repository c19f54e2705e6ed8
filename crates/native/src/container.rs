//! HTTP to a server on loopback, such as the container that shares a sidecar's pod.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::{Request, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use meitner_tasks::Backoff;
use serde::Serialize;
use tokio::net::TcpStream;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
/// Nothing tells when the container begins to listen, and a cold start waits for that.
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub type Body = UnsyncBoxBody<Bytes, Infallible>;
pub type Connection = SendRequest<Body>;

pub async fn connect(port: u16) -> io::Result<Connection> {
    let addresses: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    let stream = TcpStream::connect(addresses.as_slice()).await?;
    stream.set_nodelay(true)?;
    // Fission sends names in this form, and some functions look them up so.
    let handshake = Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await;
    let (sender, connection) = handshake.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

/// Waits for a container that is still starting. The agent sets the time limit.
pub async fn await_start(port: u16) -> Connection {
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    loop {
        match connect(port).await {
            Ok(connection) => return connection,
            Err(_) => backoff.wait().await,
        }
    }
}

/// Gives the status and a body of at most `limit` bytes.
pub async fn post(
    port: u16,
    path: &str,
    json: Option<impl Serialize>,
    limit: usize,
) -> io::Result<(StatusCode, Bytes)> {
    let kind = if json.is_some() { "application/json" } else { "text/plain" };
    let content = match json {
        Some(json) => serde_json::to_vec(&json)?,
        None => Vec::new(),
    };
    let body = Full::from(content).boxed_unsync();
    let request = Request::post(path).header(HOST, format!("127.0.0.1:{port}")).header(CONTENT_TYPE, kind).body(body);
    let answer = await_start(port).await.send_request(request.map_err(io::Error::other)?).await;
    let (head, body) = answer.map_err(io::Error::other)?.into_parts();
    let body = Limited::new(body, limit).collect().await.map_err(io::Error::other)?;
    Ok((head.status, body.to_bytes()))
}
