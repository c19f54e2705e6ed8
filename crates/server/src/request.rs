//! What is done for every request, on any port: it gets an id and one host, and the platform's own failures are logged.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::header::HOST;
use meitner_router::{HttpError, PlatformFault};
use meitner_telemetry::{REQUEST_ID, RequestId};
use parking_lot::Mutex;

use crate::Handler;

const FAILURES_LOGGED_PER_SECOND: u32 = 10;

pub fn answer(handler: impl Handler, request: Request<Incoming>) -> impl Future<Output = Result<Response, Infallible>> {
    answer_as(RequestId::random(), handler, request)
}

pub async fn answer_as(
    id: RequestId,
    handler: impl Handler,
    request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let is_probe = request.uri().path() == "/readyz";
    let mut response = match normalize_host(request.map(Body::new)) {
        Ok(request) => id.scope(handler.handle(request)).await,
        Err(error) => error.into_response(),
    };
    // The map is full only if a function has filled it.
    let _ = response.headers_mut().try_insert(REQUEST_ID, id.into());
    if let Some(PlatformFault(cause)) = response.extensions().get()
        && !is_probe
        && may_log_failure()
    {
        let status = response.status().as_u16();
        let cause = format!("{cause:.1000}");
        tracing::warn!(request_id = %id, status, "cannot serve a request: {cause:?}");
    }
    Ok(response)
}

/// As RFC 9112 says, so that a proxy in front and the routes here agree on which host a request is for.
fn normalize_host(mut request: Request) -> Result<Request, HttpError> {
    if request.headers().get_all(HOST).iter().nth(1).is_some() {
        return Err(HttpError::bad_request("the request has more than one Host header"));
    }
    if let Some(authority) = request.uri().authority()
        && let Some(without_user) = authority.as_str().rsplit('@').next()
        && let Ok(host) = without_user.parse()
    {
        request.headers_mut().insert(HOST, host);
    }
    Ok(request)
}

/// During an outage every request fails in the same way, so only a few are logged.
fn may_log_failure() -> bool {
    struct Window {
        start: Instant,
        failures: u32,
    }
    static WINDOW: Mutex<Option<Window>> = Mutex::new(None);

    let mut window = WINDOW.lock();
    window.take_if(|window| window.start.elapsed() >= Duration::from_secs(1));
    let window = window.get_or_insert_with(|| Window { start: Instant::now(), failures: 0 });
    window.failures += 1;
    window.failures <= FAILURES_LOGGED_PER_SECOND
}
