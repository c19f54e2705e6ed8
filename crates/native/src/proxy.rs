//! The instance of a sidecar: it has a tenant's own image load the function, and passes calls on to it as HTTP.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use http::StatusCode;
use meitner_wire::{FailureKind, Load, RequestHead};
use serde::Serialize;

use crate::container;
use crate::instance::{self, Abilities, Request, Response};
use crate::upstream::Upstream;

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
    upstream: Upstream,
    port: u16,
    /// It loads code, and so has routes for that.
    is_runtime: bool,
}

/// `version` is that of Fission's protocol, unless the container brings its own code.
pub async fn serve(socket: UnixStream, port: u16, version: Option<u8>) -> io::Result<()> {
    instance::serve(socket, Abilities { takes_websockets: true, stops: false }, async |load, _| {
        match version {
            Some(version) => specialize(port, version, load).await?,
            None => {
                container::await_start(port).await;
            }
        }
        let proxy = Arc::new(Proxy { upstream: Upstream::default(), port, is_runtime: version.is_some() });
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
    async fn answer(self: Arc<Self>, request: Request, mut response: Response) {
        if self.is_runtime && RequestHead::parse(&request.head).is_ok_and(|head| is_for_loading(head.url)) {
            response.begin("404");
            return response.end();
        }
        match self.upstream.pass_on(self.port, request, &mut response).await {
            Ok(()) => response.end(),
            // The image has ended, and what comes back in its place has no function. The agent reports that.
            Err(error) if self.is_runtime && error.kind() == io::ErrorKind::ConnectionRefused => std::process::exit(1),
            Err(error) => {
                response.fail(&FailureKind::Crash.because(format!("the function's container broke off: {error}")))
            }
        }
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
