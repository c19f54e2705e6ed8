//! The instance of a sidecar: it has a tenant's own image load the function, and passes calls on to it as HTTP.

use std::io;
use std::os::unix::net::UnixStream;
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
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::instance::{self, Request, Response};
use crate::neighbour::{self, Body, Connection};

/// Less than any server keeps an idle connection, so that none is closed under a request.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
const MAX_LOAD_ANSWER_BYTES: usize = 1 << 20;
const LOAD_PATHS: [&[&str]; 2] = [&["specialize"], &["v2", "specialize"]];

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
            None => drop(neighbour::await_start(port).await),
        }
        let proxy = Arc::new(Proxy { port, is_runtime: version.is_some(), idle: Mutex::default() });
        Ok(move |request, response| proxy.clone().answer(request, response))
    })
    .await
}

async fn specialize(port: u16, version: u8, load: Load) -> Result<(), String> {
    let order = json!({
        "filepath": load.path, "functionName": load.entrypoint, "url": "", "envVersion": version,
        "FunctionMetadata": load.specialization.map(|it| it.metadata),
    });
    let (path, order) = if version == 1 { ("/specialize", None) } else { ("/v2/specialize", Some(order)) };
    match neighbour::post(port, path, order, MAX_LOAD_ANSWER_BYTES).await {
        Ok((status, _)) if status.as_u16() < 300 => Ok(()),
        Ok((status, said)) => {
            Err(format!("its image answered {path} with {status}: {:.2000}", String::from_utf8_lossy(&said)))
        }
        Err(error) => Err(format!("its image broke off {path}: {error}")),
    }
}

/// However a server may read the path.
fn is_for_loading(url: &[u8]) -> bool {
    let path = percent_encoding::percent_decode(url.split(|byte| b"?#".contains(byte)).next().unwrap_or_default());
    let (path, mut segments) = (path.decode_utf8_lossy().to_lowercase(), Vec::new());
    for segment in path.split(['/', '\\']).filter_map(|segment| segment.split(';').next()) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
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
        let outgoing = http::Request::builder().method(head.method).uri(head.url);
        let outgoing = head.headers.iter().fold(outgoing, |outgoing, &(name, value)| outgoing.header(name, value));
        let mut outgoing = outgoing.body(body).map_err(io::Error::other)?;
        outgoing.headers_mut().entry(HOST).or_insert(HeaderValue::from_static("localhost"));
        // Or the body of a GET would be left out.
        if is_chunked {
            outgoing.headers_mut().insert(http::header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }

        let mut connection = self.connection().await?;
        let mut answer = connection.send_request(outgoing).await.map_err(io::Error::other)?;
        response.begin(reply_head(&answer));
        if let Some(request) = socket.filter(|_| answer.status() == StatusCode::SWITCHING_PROTOCOLS) {
            return tunnel(answer, request, response).await;
        }
        while let Some(frame) = answer.frame().await {
            response.send(frame.map_err(io::Error::other)?.into_data().unwrap_or_default()).await;
        }
        self.idle.lock().into_iter().zip([connection]).for_each(|(mut idle, it)| idle.push((it, Instant::now())));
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
            None => neighbour::connect(self.port).await,
        }
    }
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
    Vec::from_iter([status.as_str().as_bytes()].into_iter().chain(headers)).join(&b'\n')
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
