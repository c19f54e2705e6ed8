//! The instance of a sidecar: it has a tenant's own image load the function, and passes calls on to it as HTTP.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::StreamExt;
use http::header::HOST;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::rt::TokioIo;
use meitner_wire::{FailureKind, Load, RequestHead};
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::container::{self, Body, Connection};
use crate::instance::{self, Request, Response};

/// Less than any server keeps an idle connection, so that none is closed under a request.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
const MAX_LOAD_ANSWER_BYTES: usize = 1 << 20;
const LOAD_PATHS: [&[&str]; 2] = [&["specialize"], &["v2", "specialize"]];

#[derive(Debug, thiserror::Error)]
enum SpecializeError {
    #[error("its image answered {path} with {status}: {answer:.2000}")]
    Refused { path: &'static str, status: StatusCode, answer: String },
    #[error("its image broke off {path}: {cause}")]
    BrokeOff { path: &'static str, cause: io::Error },
}

/// What version 2 of Fission's protocol posts to an image.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SpecializeRequest {
    filepath: PathBuf,
    function_name: String,
    url: &'static str,
    env_version: u8,
    #[serde(rename = "FunctionMetadata")]
    metadata: Option<serde_json::Value>,
}

struct Proxy {
    port: u16,
    /// It loads code, and so has routes for that.
    is_runtime: bool,
    /// Each with when it was last used, the latest last.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// `version` is that of Fission's protocol, unless the container brings its own code.
pub async fn serve(socket: UnixStream, port: u16, version: Option<u8>) -> io::Result<()> {
    instance::serve(socket, true, async |load| {
        match version {
            Some(version) => specialize(port, version, load).await?,
            None => {
                container::await_start(port).await;
            }
        }
        let proxy = Arc::new(Proxy { port, is_runtime: version.is_some(), idle: Mutex::default() });
        Ok::<_, SpecializeError>(move |request, response| proxy.clone().answer(request, response))
    })
    .await
}

async fn specialize(port: u16, version: u8, load: Load) -> Result<(), SpecializeError> {
    let path = if version == 1 { "/specialize" } else { "/v2/specialize" };
    // Version 1 takes no body: the code is at a fixed path.
    let request = (version != 1).then(|| SpecializeRequest {
        filepath: load.path,
        function_name: load.entrypoint,
        url: "",
        env_version: version,
        metadata: load.specialization.map(|specialization| specialization.metadata),
    });
    match container::post(port, path, request, MAX_LOAD_ANSWER_BYTES).await {
        Ok((status, _)) if status.as_u16() < 300 => Ok(()),
        Ok((status, body)) => {
            Err(SpecializeError::Refused { path, status, answer: String::from_utf8_lossy(&body).into() })
        }
        Err(cause) => Err(SpecializeError::BrokeOff { path, cause }),
    }
}

/// Whether the path leads to a route that loads code, however a server may read it.
fn is_for_loading(url: &[u8]) -> bool {
    let raw_path = url.split(|byte| b"?#".contains(byte)).next().unwrap_or_default();
    let path = percent_encoding::percent_decode(raw_path).decode_utf8_lossy().to_lowercase();
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']).filter_map(|segment| segment.split(';').next()) {
        match segment {
            "" | "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name),
        }
    }
    LOAD_PATHS.iter().any(|path| segments.starts_with(path))
}

impl Proxy {
    async fn answer(self: Arc<Self>, request: Request, response: Response) {
        match self.pass_on(request, &response).await {
            Ok(()) => response.end(),
            // The image has ended, and what comes back in its place has no function. The agent reports that.
            Err(error) if self.is_runtime && error.kind() == io::ErrorKind::ConnectionRefused => std::process::exit(1),
            Err(error) => {
                response.fail(&FailureKind::Crash.because(format!("the function's container broke off: {error}")))
            }
        }
    }

    async fn pass_on(&self, request: Request, response: &Response) -> io::Result<()> {
        let head = request.head.clone();
        let head = RequestHead::parse(&head).map_err(io::Error::other)?;
        if self.is_runtime && is_for_loading(head.url) {
            response.begin("404");
            return Ok(());
        }
        let is_upgrade = head.headers.iter().any(|(name, _)| *name == b"upgrade");
        let is_chunked =
            !is_upgrade && !request.is_whole && head.headers.iter().all(|(name, _)| *name != b"content-length");
        let (body, socket) = if is_upgrade { (Body::default(), Some(request)) } else { (body_of(request).await, None) };
        let outgoing = http_request(&head, body, is_chunked)?;

        let mut connection = self.connection().await?;
        let mut answer = connection.send_request(outgoing).await.map_err(io::Error::other)?;
        response.begin(reply_head(&answer));
        if let Some(request) = socket.filter(|_| answer.status() == StatusCode::SWITCHING_PROTOCOLS) {
            return tunnel(answer, request, response).await;
        }
        while let Some(frame) = answer.frame().await {
            response.send(frame.map_err(io::Error::other)?.into_data().unwrap_or_default()).await;
        }
        if let Ok(mut idle) = self.idle.lock() {
            idle.push((connection, Instant::now()));
        }
        Ok(())
    }

    async fn connection(&self) -> io::Result<Connection> {
        let kept = self.idle.lock().ok().and_then(|mut idle| {
            idle.retain(|(connection, since)| !connection.is_closed() && since.elapsed() < KEEP_ALIVE);
            let ready = idle.iter().rposition(|(connection, _)| connection.is_ready())?;
            Some(idle.remove(ready).0)
        });
        match kept {
            Some(connection) => Ok(connection),
            None => container::connect(self.port).await,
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

fn reply_head(answer: &http::Response<Incoming>) -> Vec<u8> {
    let status = answer.status();
    let headers = answer.headers().iter().flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]);
    let lines: Vec<_> = [status.as_str().as_bytes()].into_iter().chain(headers).collect();
    lines.join(&b'\n')
}

/// Carries a WebSocket's bytes both ways, until the container closes it.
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

#[cfg(test)]
mod tests {
    #[test]
    fn no_spelling_of_a_load_route_passes() {
        for url in ["/specialize", "/v2/specialize/?a", "//V2/./Specialize;x", "/a/../%73pecialize", "/v2%2Fspecialize"]
        {
            assert!(super::is_for_loading(url.as_bytes()), "{url}");
        }
        assert!(!super::is_for_loading(b"/a/specialize?/specialize"));
    }
}
