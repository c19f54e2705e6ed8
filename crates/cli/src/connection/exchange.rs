//! Requests and responses, whichever client carries them.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use indicatif::ProgressBar;
use kube::core::Status;
use meitner_api::ErrorBody;
use meitner_resources::quantity::Size;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;

use crate::error::root_cause;
use crate::pack::MAX_BYTES;
use crate::{Error, Result, fail, output};

/// For an answer to begin, and for each chunk of it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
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
            timeout: ANSWER_TIMEOUT,
            progress: None,
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn query(mut self, name: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value {
            self.path.push(if self.path.contains('?') { '&' } else { '?' });
            let mut pair = url::form_urlencoded::Serializer::new(String::new());
            self.path += &pair.append_pair(name, &value.to_string()).finish();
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

    /// Gives a response with a status of success, or an error. `attempt` sends the request once.
    pub(super) async fn exchange<F>(self, server: String, attempt: impl Fn(Self) -> F) -> Result<Response>
    where
        F: Future<Output = Result<http::Response<BodyStream>, TransportError>>,
    {
        let started = Instant::now();
        loop {
            output::trace(format_args!("{} {}", self.method, self.path));
            let answer = match timeout(self.timeout, attempt(self.clone())).await {
                Ok(answer) => answer,
                Err(_) => Err(TransportError::NoAnswer(self.timeout)),
            };
            let (head, body) = answer.map_err(|error| error.of_server(&server))?.into_parts();
            let response = Response { headers: head.headers, body, server: server.clone() };
            if head.status.is_success() {
                return Ok(response);
            }
            // Both promise that nothing was done, whether they come from the console or from a server in between.
            let is_transient = matches!(head.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
            match response.retry_after() {
                Some(pause) if is_transient && started.elapsed() + pause < RETRY_TIME => {
                    tokio::time::sleep(pause).await
                }
                _ => return Err(response.into_error(head.status).await),
            }
        }
    }
}

/// Why a request got no whole answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum TransportError {
    #[error("{}", root_cause(.0))]
    Web(#[from] reqwest::Error),
    #[error("{}; check the kubeconfig, or use a console with `meitner login URL`", root_cause(.0))]
    ClusterRequest(Box<kube::Error>),
    #[error("{}", root_cause(.0))]
    ClusterBody(Box<kube::Error>),
    #[error(transparent)]
    Malformed(#[from] http::Error),
    #[error("no answer within {0:?}")]
    NoAnswer(Duration),
    #[error("its answer stalled")]
    Stalled,
}

impl TransportError {
    fn of_server(self, server: &str) -> Error {
        Error::Unreachable { server: server.into(), cause: self.to_string() }
    }
}

pub(super) type BodyStream = BoxStream<'static, Result<Bytes, TransportError>>;

pub struct Response {
    pub headers: HeaderMap,
    body: BodyStream,
    server: String,
}

impl Response {
    /// The next chunk of the body.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = match timeout(ANSWER_TIMEOUT, self.body.next()).await {
            Ok(chunk) => chunk.transpose(),
            Err(_) => Err(TransportError::Stalled),
        };
        chunk.map_err(|error| error.of_server(&self.server))
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        let mut whole = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            whole.extend_from_slice(&chunk);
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

    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn retry_after(&self) -> Option<Duration> {
        let seconds: u8 = self.header(RETRY_AFTER)?.parse().ok()?;
        Some(Duration::from_secs(seconds.max(1).into()))
    }

    async fn into_error(self, status: StatusCode) -> Error {
        let mut fallback = format!("{} answered {status}", self.server);
        if let Some(location) = self.header(LOCATION) {
            fallback += &format!(", and leads to {location}; use that address");
        }
        let body = self.json().await.unwrap_or_default();
        error_of(status, &body, fallback)
    }
}

/// `fallback` is the message if the body has none.
fn error_of(status: StatusCode, body: &Value, fallback: String) -> Error {
    if let Ok(ErrorBody { error, code }) = ErrorBody::deserialize(body) {
        return Error::Refused { code, message: error };
    }
    // Any server may have sent this, so it has no one shape.
    let message = match body["error"].as_str().or(body["message"].as_str()) {
        Some(message) => message.into(),
        None => fallback,
    };
    let body = if body["kind"] == "Status" { Status::deserialize(body).ok() } else { None };
    Error::Http { status, message, body: body.map(Box::new) }
}

#[cfg(test)]
mod tests {
    use meitner_api::ErrorCode;
    use serde_json::json;

    use super::*;

    fn not_found(body: &Value) -> Error {
        error_of(StatusCode::NOT_FOUND, body, "fallback".into())
    }

    #[test]
    fn the_platforms_error_is_known_by_its_code_alone() {
        let error = not_found(&json!({ "error": "gone", "code": "not_found" }));
        assert!(error.has_code(ErrorCode::NotFound));
        assert!(!error.has_status(StatusCode::NOT_FOUND));
        assert_eq!(error.to_string(), "gone");
    }

    #[test]
    fn another_servers_error_is_known_by_its_status() {
        let error = not_found(&json!({ "kind": "Status", "code": 404, "message": "gone", "details": { "name": "a" } }));
        assert!(matches!(error, Error::Http { status: StatusCode::NOT_FOUND, body: Some(_), .. }));
        assert_eq!(error.to_string(), "gone");
        assert_eq!(not_found(&Value::Null).to_string(), "fallback");
    }
}
