//! The agent's client of the console's internal API.

mod transport;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::BoxStream;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Either;
use hyper::body::Incoming;
use meitner_tasks::Backoff;
use meitner_wire::{Failure, FailureKind, Stream};
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::timeout;
use transport::{Multiplexed, Transport, absolute, authorized, whole};

const TOTAL_TIMEOUT: Duration = Duration::from_secs(45);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// Calls are waiting, so a console that has come back must be noticed soon.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Connections, each made or accepted when it is asked for.
pub type Connections = BoxStream<'static, io::Result<Box<dyn Stream>>>;

/// Its clones share one connection.
#[derive(Clone)]
pub struct ConsoleClient {
    transport: Arc<Mutex<Transport>>,
    /// That connection, once it has been upgraded. It is then used without taking turns.
    multiplexed: Arc<parking_lot::Mutex<Option<Multiplexed>>>,
    is_lost: Arc<AtomicBool>,
}

#[derive(PartialEq)]
pub enum Delivery {
    /// The console has taken or refused it, or will never be reached.
    Settled,
    TryAgain,
}

/// As much as the agent reads of the console's errors.
#[derive(Deserialize)]
struct ErrorMessage {
    error: String,
}

impl ConsoleClient {
    pub fn new(connections: Connections) -> Self {
        Self {
            transport: Arc::new(Mutex::new(Transport::new(connections))),
            multiplexed: Arc::default(),
            is_lost: Arc::default(),
        }
    }

    /// There will be no more connections.
    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    pub(crate) async fn post(&self, path: &str, token: &str, body: Bytes) -> Delivery {
        match self.request(Method::POST, path, token, body).await {
            Ok(answer) if !answer.status().is_server_error() => Delivery::Settled,
            _ if self.is_lost() => Delivery::Settled,
            _ => Delivery::TryAgain,
        }
    }

    /// Waits for a console that is restarting. A refusal is a failure of the kind `Load`, and all else `Unavailable`.
    pub async fn get(&self, path: &str, token: &str) -> Result<Bytes, Failure> {
        self.get_with_headers(path, token).await.map(Response::into_body)
    }

    pub(crate) async fn get_with_headers(&self, path: &str, token: &str) -> Result<Response<Bytes>, Failure> {
        let deadline = Instant::now() + TOTAL_TIMEOUT;
        let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
        // The first retry is at once, because a kept connection may only have been closed meanwhile.
        let mut pause = Duration::ZERO;
        loop {
            let cause = match self.request(Method::GET, path, token, Bytes::new()).await {
                Ok(answer) if answer.status() == StatusCode::OK => return Ok(answer),
                Ok(answer) if answer.status().is_client_error() => {
                    return Err(FailureKind::Load.because(error_message(&answer)));
                }
                Ok(answer) => error_message(&answer),
                Err(error) => error.to_string(),
            };
            if self.is_lost() || Instant::now() >= deadline {
                return Err(FailureKind::Unavailable.because(format!("the cell cannot reach the console: {cause}")));
            }
            tokio::time::sleep(pause).await;
            pause = backoff.next_pause();
        }
    }

    /// Sends a function's request on. It waits for a console that is restarting, and sends nothing twice.
    pub(crate) async fn pass_on(&self, request: Request<Incoming>, token: &str) -> io::Result<Response<Incoming>> {
        let mut request = absolute(request.map(Either::Right))?;
        let deadline = Instant::now() + TOTAL_TIMEOUT;
        let mut backoff = None;
        loop {
            let cause = match self.upgraded(token).await {
                Ok(mut sender) => match sender.try_send_request(request).await {
                    Ok(answer) => return Ok(answer),
                    Err(mut error) => {
                        let unsent = error.take_message();
                        let cause = io::Error::other(error.into_error());
                        let Some(unsent) = unsent else { return Err(cause) };
                        request = unsent;
                        cause
                    }
                },
                Err(error) => error,
            };
            if self.is_lost() || Instant::now() >= deadline {
                return Err(cause);
            }
            backoff.get_or_insert_with(|| Backoff::between(FIRST_PAUSE, LONGEST_PAUSE)).wait().await;
        }
    }

    fn multiplexed(&self) -> Option<Multiplexed> {
        self.multiplexed.lock().clone().filter(|sender| !sender.is_closed())
    }

    async fn upgraded(&self, token: &str) -> io::Result<Multiplexed> {
        if let Some(sender) = self.multiplexed() {
            return Ok(sender);
        }
        // Boxed, to keep the future of every request small.
        Box::pin(async {
            let mut transport = self.transport.lock().await;
            if let Some(sender) = self.multiplexed() {
                return Ok(sender);
            }
            let upgraded = timeout(ATTEMPT_TIMEOUT, transport.upgrade(token)).await;
            self.is_lost.store(transport.is_used_up(), Ordering::Relaxed);
            Ok(self.multiplexed.lock().insert(upgraded??).clone())
        })
        .await
    }

    async fn request(&self, method: Method, path: &str, token: &str, body: Bytes) -> io::Result<Response<Bytes>> {
        let request = authorized(method, path, token, body)?;
        let mut transport = self.transport.lock().await;
        let Some(mut sender) = self.multiplexed() else {
            let answer = timeout(ATTEMPT_TIMEOUT, transport.exchange(request)).await;
            self.is_lost.store(transport.is_used_up(), Ordering::Relaxed);
            return answer?;
        };
        drop(transport);
        let request = absolute(request.map(Either::Left))?;
        timeout(ATTEMPT_TIMEOUT, async { whole(sender.send_request(request).await.map_err(io::Error::other)?).await })
            .await?
    }
}

fn error_message(answer: &Response<Bytes>) -> String {
    match serde_json::from_slice(answer.body()) {
        Ok(ErrorMessage { error }) => error,
        Err(_) => answer.status().as_str().to_owned(),
    }
}
