//! Calling a function by its name, whether or not it has a route.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use http::Method;
use meitner_api::ErrorCode;
use meitner_api::functions::{Headers, Invoked, Trial};
use meitner_resources::{ASYNC, Function, MAX_TIMEOUT_SECONDS};
use meitner_tasks::Backoff;

use super::{Connection, Request, Response};
use crate::{Result, fail};

/// How long the console may take to learn of a new function.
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
    /// Queue it to run after this time, such as 10m
    #[arg(long, value_name = "TIME")]
    delay: Option<String>,
}

impl Call {
    fn into_trial(mut self) -> Trial {
        if self.mode.is_async {
            self.headers.push(("x-fission-invoke-mode".into(), ASYNC.into()));
        }
        self.headers.extend(self.mode.delay.map(|delay| ("x-meitner-delay".into(), delay)));
        Trial {
            method: Some(self.method.to_string()),
            path: Some(format!("/{}", self.path.strip_prefix('/').unwrap_or(&self.path))),
            headers: Some(Headers::Pairs(self.headers)),
            body: None,
            body_base64: Some(BASE64_STANDARD.encode(self.body)),
            alias: self.mode.alias,
            version: self.mode.version,
        }
    }
}

/// The exact bytes that the function answered with.
pub fn body_of(answer: &Invoked) -> Vec<u8> {
    match answer.response_base64.as_ref().map(|encoded| BASE64_STANDARD.decode(encoded)) {
        Some(Ok(bytes)) => bytes,
        _ => answer.response_raw.clone().into(),
    }
}

impl Connection {
    /// Gives what the function answered, even with the status 500. One that does not build or load, crashes or times
    /// out gives [`crate::Error::Refused`] with the cause.
    pub async fn call(&self, function: &str, call: Call) -> Result<Invoked> {
        let longest = Duration::from_secs(MAX_TIMEOUT_SECONDS.into()) * 2;
        let wait = call.timeout.unwrap_or(longest);
        let path = format!("/functions/{}/test", self.segment::<Function>(function)?);
        let request = Request::new(Method::POST, path).json(&call.into_trial())?.within(longest);
        let Ok(response) = tokio::time::timeout(wait, self.ask_about(function, request)).await else {
            fail!("function '{function}' did not answer within {wait:?}; give a longer --timeout");
        };
        response?.json().await
    }

    /// The console learns by a watch of a function that was written to the API server, and so a moment later.
    pub async fn ask_about(&self, function: &str, request: Request) -> Result<Response> {
        let started = Instant::now();
        let mut backoff = Backoff::between(WATCH_LAG / 60, WATCH_LAG / 20);
        loop {
            match self.api(request.clone()).await {
                Err(error) if error.has_code(ErrorCode::NotFound) => {
                    self.get::<Function>(function).await?;
                    if started.elapsed() > WATCH_LAG {
                        return Err(error);
                    }
                    backoff.wait().await;
                }
                answer => return answer,
            }
        }
    }
}
