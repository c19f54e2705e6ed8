//! Calling a function by its name, whether or not it has a route.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use http::{Method, StatusCode};
use meitner_resources::{ASYNC, Function, MAX_TIMEOUT_SECONDS};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Connection, Request, Response};
use crate::{Error, Result};

const WATCH_LAG: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub method: Method,
    /// What the function sees, with its query. It may be empty.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// `None` waits for as long as the platform does.
    pub timeout: Option<Duration>,
    pub mode: Mode,
}

// The flags of every command that calls.
#[derive(Args, Clone, Debug, Default)]
pub struct Mode {
    /// Call this alias, and not the latest code
    #[arg(long, value_name = "NAME", conflicts_with = "version")]
    alias: Option<String>,
    /// Or this version: its name, or its number
    #[arg(long)]
    version: Option<String>,
    /// Queue the call, and print its id for `meitner invocation get`
    #[arg(long = "async")]
    is_async: bool,
}

/// What the function answered, even with the status 500.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub status: u16,
    pub latency_ms: u64,
    pub response_raw: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_base64: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub request_id: String,
    pub cold: bool,
}

impl Answer {
    pub fn body(&self) -> Vec<u8> {
        let decoded = self.response_base64.as_ref().and_then(|text| BASE64_STANDARD.decode(text).ok());
        decoded.unwrap_or_else(|| self.response_raw.clone().into())
    }
}

impl Connection {
    /// A function that does not build or load, crashes or times out gives [`Error::Refused`] with the cause.
    pub async fn call(&self, function: &str, mut call: Call) -> Result<Answer> {
        call.headers.extend(call.mode.is_async.then(|| ("x-fission-invoke-mode".into(), ASYNC.into())));
        let mut fields = json!({
            "method": call.method.as_str(),
            "path": format!("/{}", call.path.strip_prefix('/').unwrap_or(&call.path)),
            "headers": call.headers,
            "body_base64": BASE64_STANDARD.encode(call.body),
        });
        // Only when given, because an older console refuses fields that it does not know.
        for (field, pin) in [("alias", call.mode.alias), ("version", call.mode.version)] {
            pin.into_iter().for_each(|pin| fields[field] = pin.into());
        }
        let longest = Duration::from_secs(MAX_TIMEOUT_SECONDS.into()) * 2;
        let request = Request::new(Method::POST, format!("/functions/{}/test", self.segment::<Function>(function)?));
        let (request, wait) = (request.json(&fields)?.within(longest), call.timeout.unwrap_or(longest));
        let late =
            |_| Error::failed(format!("function '{function}' did not answer within {wait:?}; give a longer --timeout"));
        let response = tokio::time::timeout(wait, self.ask_about(function, request)).await.map_err(late)?;
        response?.json().await
    }

    /// The console learns by a watch of a function that was written to the API server, and so a moment later.
    pub async fn ask_about(&self, function: &str, request: Request) -> Result<Response> {
        let started = Instant::now();
        loop {
            match self.api(request.clone()).await {
                Err(error) if error.has_status(StatusCode::NOT_FOUND) => {
                    self.get::<Function>(function).await?;
                    if started.elapsed() > WATCH_LAG {
                        return Err(error);
                    }
                    tokio::time::sleep(WATCH_LAG / 20).await;
                }
                answer => return answer,
            }
        }
    }
}
