//! Passes calls on to an HTTP server on loopback.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use http::header::HOST;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use hyper_util::rt::TokioIo;
use meitner_wire::RequestHead;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::container::{self, Body, Connection};
use crate::instance::{Request, Response};

/// Less than any server keeps an idle connection, so that none is closed under a request.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Upstream {
    /// The latest last.
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    connection: Connection,
    port: u16,
    since: Instant,
}

impl Upstream {
    pub async fn pass_on(&self, port: u16, request: Request, response: &mut Response) -> io::Result<()> {
        let head = request.head.clone();
        let head = RequestHead::parse(&head).map_err(io::Error::other)?;
        let is_upgrade = head.headers.iter().any(|(name, _)| *name == b"upgrade");
        let is_chunked =
            !is_upgrade && !request.is_whole && head.headers.iter().all(|(name, _)| *name != b"content-length");
        let (body, socket) = if is_upgrade { (Body::default(), Some(request)) } else { (body_of(request).await, None) };
        let outgoing = http_request(&head, body, is_chunked)?;

        let mut connection = self.connection(port).await?;
        let answer = connection.send_request(outgoing).await.map_err(io::Error::other)?;
        if let Some(request) = socket.filter(|_| answer.status() == StatusCode::SWITCHING_PROTOCOLS) {
            response.begin(reply_head(&answer));
            return tunnel(answer, request, response).await;
        }
        relay(answer, response).await.map_err(io::Error::other)?;
        if let Ok(mut idle) = self.idle.lock() {
            idle.push(Idle { connection, port, since: Instant::now() });
        }
        Ok(())
    }

    async fn connection(&self, port: u16) -> io::Result<Connection> {
        let kept = self.idle.lock().ok().and_then(|mut idle| {
            idle.retain(|idle| idle.port == port && !idle.connection.is_closed() && idle.since.elapsed() < KEEP_ALIVE);
            let ready = idle.iter().rposition(|idle| idle.connection.is_ready())?;
            Some(idle.remove(ready).connection)
        });
        match kept {
            Some(connection) => Ok(connection),
            None => container::connect(port).await,
        }
    }
}

fn http_request(head: &RequestHead<'_>, body: Body, is_chunked: bool) -> io::Result<http::Request<Body>> {
    let mut builder = http::Request::builder().method(head.method).uri(head.url);
    for &(name, value) in &head.headers {
        builder = builder.header(name, value);
    }
    let mut request = builder.body(body).map_err(io::Error::other)?;
    request.headers_mut().entry(HOST).or_insert(HeaderValue::from_static("localhost"));
    // Without this header, the body of a GET would be left out.
    if is_chunked {
        request.headers_mut().insert(http::header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    Ok(request)
}

async fn body_of(mut request: Request) -> Body {
    if request.is_whole {
        return Full::new(request.piece().await.unwrap_or_default()).boxed_unsync();
    }
    let pieces = futures::stream::unfold(request, async |mut request| Some((request.piece().await?, request)));
    StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece)))).boxed_unsync()
}

async fn relay(mut answer: http::Response<Incoming>, response: &mut Response) -> hyper::Result<()> {
    let head = reply_head(&answer);
    let data = |frame: Frame<Bytes>| frame.into_data().unwrap_or_default();
    // The head waits for no part of the body that did not come with it.
    let first = answer.frame().now_or_never().flatten().transpose()?.map(data).unwrap_or_default();
    if answer.is_end_stream() {
        response.send_whole(head, first).await;
        return Ok(());
    }
    response.begin(head);
    response.send(first).await;
    while let Some(frame) = answer.frame().await {
        response.send(data(frame?)).await;
    }
    Ok(())
}

fn reply_head(answer: &http::Response<Incoming>) -> Vec<u8> {
    let status = answer.status();
    let headers = answer.headers().iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
    let lines: Vec<_> = [status.as_str().as_bytes()].into_iter().chain(headers).collect();
    lines.join(&b'\n')
}

/// Carries a WebSocket's bytes both ways, until the server closes it.
async fn tunnel(answer: http::Response<Incoming>, mut request: Request, response: &Response) -> io::Result<()> {
    let socket = hyper::upgrade::on(answer).await.map_err(io::Error::other)?;
    let (mut reader, mut writer) = tokio::io::split(TokioIo::new(socket));
    let up = async {
        while let Some(piece) = request.piece().await {
            writer.write_all(&piece).await?;
        }
        writer.shutdown().await?;
        std::future::pending().await
    };
    let down = async {
        let mut buffer = vec![0; 16 * 1024];
        while let length @ 1.. = reader.read(&mut buffer).await? {
            response.send(Bytes::copy_from_slice(&buffer[..length])).await;
        }
        Ok(())
    };
    tokio::select! {
        broken = up => broken,
        closed = down => closed,
    }
}
