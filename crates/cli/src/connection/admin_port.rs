//! The way to the operator's API.

use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use meitner_api::ErrorCode;
use meitner_api::operator::OPERATOR_PATH;
use serde::de::DeserializeOwned;

use super::console::{attempt, client_builder};
use super::exchange::Request;
use crate::error::root_cause;
use crate::{Error, Result};

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(120);

pub struct AdminPort {
    client: reqwest::Client,
    url: String,
    token: String,
}

impl AdminPort {
    /// `address` is a URL, or a host and a port.
    pub fn new(address: &str, token: &str) -> Result<Self> {
        let scheme = if address.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}", address.trim().trim_end_matches('/'));
        // The operator's token never goes through a proxy.
        let client = client_builder(&url)?.no_proxy().build().map_err(|error| Error::failed(root_cause(&error)))?;
        Ok(Self { client, url, token: token.trim().into() })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.json(Request::get(path)).await
    }

    pub async fn json<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        serde_json::from_slice(&self.send(request).await?).map_err(|error| {
            Error::failed(format!("{} gave an answer that is not Meitner's ({error}); is it the admin port?", self.url))
        })
    }

    /// The request's path is relative to [`OPERATOR_PATH`].
    pub async fn send(&self, mut request: Request) -> Result<Vec<u8>> {
        let bearer = HeaderValue::from_bytes(format!("Bearer {}", self.token).as_bytes());
        let mut bearer = bearer.map_err(|_| Error::failed("the token must be one line of text"))?;
        bearer.set_sensitive(true);
        request.headers.insert(AUTHORIZATION, bearer);

        let base = format!("{}{OPERATOR_PATH}", self.url);
        let server = format!("the server at {}", self.url);
        let response = request.within(TIMEOUT).exchange(server, |request| attempt(&self.client, &base, request)).await;
        response.map_err(|error| self.with_advice(error))?.bytes().await
    }

    fn with_advice(&self, error: Error) -> Error {
        match error {
            Error::Unreachable { server, cause } => {
                Error::Unreachable { server, cause: format!("{cause}; is it running?") }
            }
            Error::Refused { code: ErrorCode::Unauthenticated, .. } => Error::failed(
                "that is not the operator's token; `meitner tenant operator-token` on the server prints it",
            ),
            Error::Refused { code: code @ (ErrorCode::UnknownPath | ErrorCode::NoRoute), .. } => {
                self.wrong_server(code.status())
            }
            Error::Http { status, .. } => self.wrong_server(status),
            other => other,
        }
    }

    fn wrong_server(&self, status: StatusCode) -> Error {
        let question = "is it the admin port of `meitner serve` or of a console?";
        Error::failed(format!("{} answered {status}; {question}", self.url))
    }
}
