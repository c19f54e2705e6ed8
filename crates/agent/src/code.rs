//! Fetches functions' code from the console into the cell.

use std::path::PathBuf;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST};
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use meitner_wire::{AgentConfig, Failure, FailureKind, PACKAGES_PATH, Stream};
use tokio::sync::mpsc;

use crate::event::{Event, Events, PoolId};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

pub struct Fetcher {
    orders: mpsc::UnboundedSender<(PoolId, String)>,
    code_dir: PathBuf,
}

impl Fetcher {
    pub fn start(config: &AgentConfig, console: Box<dyn Stream>, events: Events) -> Self {
        let (orders, mut received) = mpsc::unbounded_channel::<(PoolId, String)>();
        let fetcher = Self { orders, code_dir: config.code_dir.clone() };
        let config = config.clone();
        tokio::spawn(async move {
            if let Ok((mut console, connection)) = http1::handshake(TokioIo::new(console)).await {
                let connection = tokio::spawn(connection);
                while let Some((pool, package)) = received.recv().await {
                    let code = download(&mut console, &config.package_token, &package).await;
                    let _ = events.send(Event::Fetched(pool, code.and_then(|code| save(&config, pool, &code))));
                    if connection.is_finished() {
                        // A cell that cannot get code makes way for one that can.
                        let _ = events.send(Event::Retire);
                    }
                }
            }
        });
        fetcher
    }

    /// The answer is an [`Event::Fetched`].
    pub fn fetch(&self, pool: PoolId, package: &str) {
        let _ = self.orders.send((pool, package.into()));
    }

    pub fn discard(&self, pool: PoolId) {
        let _ = std::fs::remove_dir_all(self.code_dir.join(pool.0.to_string()));
    }
}

fn unavailable(error: impl std::fmt::Display) -> Failure {
    FailureKind::Unavailable.because(format!("cannot fetch the function's code: {error}"))
}

async fn download(console: &mut SendRequest<Empty<Bytes>>, token: &str, package: &str) -> Result<Bytes, Failure> {
    let request = Request::get(format!("{PACKAGES_PATH}{package}"))
        .header(HOST, "console")
        .header(AUTHORIZATION, format!("Bearer {token}"))
        .body(Empty::new())
        .map_err(unavailable)?;
    console.ready().await.map_err(unavailable)?;
    let (head, body) = console.send_request(request).await.map_err(unavailable)?.into_parts();
    let body = body.collect().await.map_err(unavailable)?.to_bytes();
    if head.status == StatusCode::OK {
        return Ok(body);
    }
    let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let cause = answer["error"].as_str().unwrap_or(head.status.as_str());
    Err(if head.status.is_client_error() { FailureKind::Load.because(cause) } else { unavailable(cause) })
}

fn save(config: &AgentConfig, pool: PoolId, code: &[u8]) -> Result<PathBuf, Failure> {
    if code.starts_with(ZIP_MAGIC) {
        return Err(FailureKind::Load.because("the package is a zip archive; only a single source file can run"));
    }
    let folder = config.code_dir.join(pool.0.to_string());
    let file = folder.join(&config.launch.file_name);
    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&file, code)).map_err(unavailable)?;
    Ok(file)
}
