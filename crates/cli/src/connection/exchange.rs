//! Requests and responses, whichever client carries them.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use indicatif::ProgressBar;
use meitner_api::ErrorBody;
use meitner_resources::quantity::Size;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;

use crate::pack::MAX_BYTES;
use crate::{Error, Result, fail, output};

/// For an answer to begin, and for each piece of it.
const PATIENCE: Duration = Duration::from_secs(90);
/// How long a server that says "not now" is asked again.
const RETRY_TIME: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// For the answer to begin.
    pub timeout: Duration,
    /// Advanced as the body is sent.
    pub progress: Option<ProgressBar>,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            headers: HeaderMap::new(),
            body: Bytes::new(),
            timeout: PATIENCE,
            progress: None,
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn query(mut self, name: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.path.push(if self.path.contains('?') { '&' } else { '?' });
            self.path +=
                &url::form_urlencoded::Serializer::new(String::new()).append_pair(name, &value.to_string()).finish();
        }
        self
    }

    pub fn body(mut self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { body: body.into(), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self.body("application/json", serde_json::to_vec(body)?))
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Gives a response with a status of success, or an error. `attempt` gives the cause if nothing answered.
    pub(super) async fn exchange<F>(self, server: String, attempt: impl Fn(Self) -> F) -> Result<Response>
    where
        F: Future<Output = Result<http::Response<Pieces>, String>>,
    {
        let started = Instant::now();
        loop {
            output::trace(format_args!("{} {}", self.method, self.path));
            let answer = timeout(self.timeout, attempt(self.clone())).await;
            let answer = answer.unwrap_or_else(|_| Err(format!("no answer within {:?}", self.timeout)));
            let (head, pieces) =
                answer.map_err(|cause| Error::Unreachable { server: server.clone(), cause })?.into_parts();
            let response = Response { headers: head.headers, pieces, server: server.clone() };
            if head.status.is_success() {
                return Ok(response);
            }
            // Both promise that nothing was done.
            let is_passing = matches!(head.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
            let pause = response.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse::<u8>().ok());
            match pause.map(|seconds| Duration::from_secs(seconds.max(1).into())) {
                Some(pause) if is_passing && started.elapsed() + pause < RETRY_TIME => tokio::time::sleep(pause).await,
                _ => return Err(response.refusal(head.status).await),
            }
        }
    }
}

pub(super) type Pieces = BoxStream<'static, Result<Bytes, String>>;

pub struct Response {
    pub headers: HeaderMap,
    pieces: Pieces,
    server: String,
}

impl Response {
    /// The next piece of the body.
    pub async fn piece(&mut self) -> Result<Option<Bytes>> {
        let piece = timeout(PATIENCE, self.pieces.next()).await.unwrap_or(Some(Err("its answer stalled".into())));
        piece.transpose().map_err(|cause| Error::Unreachable { server: self.server.clone(), cause })
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        while let Some(piece) = self.piece().await? {
            whole.extend_from_slice(&piece);
            if whole.len() as u64 > MAX_BYTES {
                fail!("the answer of {} is over the limit of {}", self.server, Size(MAX_BYTES));
            }
        }
        Ok(whole)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        let server = self.server.clone();
        serde_json::from_slice(&self.bytes().await?).map_err(|error| {
            Error::failed(format!("{server} gave an answer that is not Meitner's ({error}); check its address"))
        })
    }

    /// The console's errors are in `error`, and the API server's in `message`.
    async fn refusal(self, status: StatusCode) -> Error {
        let advice = match self.headers.get(LOCATION).and_then(|it| it.to_str().ok()) {
            Some(location) => format!(", and leads to {location}; use that address"),
            None => String::new(),
        };
        let fallback = format!("{} answered {status}{advice}", self.server);
        let body: Value = self.json().await.unwrap_or_default();
        let message = body["error"].as_str().or(body["message"].as_str()).map_or(fallback, Into::into);
        let code = ErrorBody::deserialize(&body).ok().map(|body| body.code);
        Error::Refused { status, code, message }
    }
}
