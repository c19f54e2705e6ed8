//! Runs beside a KEDA connector, and passes its requests on to the URL with the trigger's token.
//!
//! A connector writes the URL that it was given to its log and its error topic, so it is given only the relay's.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::Request;
use http::header::HOST;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use meitner_api::ErrorCode;
use meitner_kubernetes::{RELAY_PORT, RELAY_URL};
use meitner_process::Shutdown;
use meitner_router::HttpError;
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter than a router keeps an idle connection, so that none is closed just as it is used.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// After SIGTERM, for the records that the connector has already taken.
const LINGER: Duration = Duration::from_secs(5);

pub async fn serve() -> anyhow::Result<()> {
    let url = std::env::var(RELAY_URL).ok().and_then(|url| url.parse::<Url>().ok());
    let url = url.with_context(|| format!("{RELAY_URL} must be a URL"))?;
    let client = Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build()?;
    let mut shutdown = Shutdown::catch_signals()?;
    let listener = meitner_server::listen((Ipv4Addr::LOCALHOST, RELAY_PORT).into())?;
    let connections = TaskTracker::new();
    meitner_tasks::spawn_essential("relay", Relay { client, url }.accept_all(listener, connections.clone()));

    // After a failure nothing is waited for: the connector goes on running, and would keep its connections open.
    shutdown.requested().await?;
    tokio::time::sleep(LINGER).await;
    // The connector's connections close when it ends.
    connections.close();
    connections.wait().await;
    Ok(())
}

#[derive(Clone)]
struct Relay {
    client: Client,
    url: Url,
}

impl Relay {
    async fn accept_all(self, listener: TcpListener, connections: TaskTracker) {
        loop {
            let (stream, _) = meitner_server::accept(&listener).await;
            let relay = self.clone();
            let service = service_fn(move |request| relay.clone().pass_on(request));
            connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn pass_on(self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(HOST);
        let request = self.client.request(head.method, self.url).headers(head.headers).body(reqwest::Body::wrap(body));
        match request.send().await {
            Ok(response) => Ok(http::Response::<reqwest::Body>::from(response).map(Body::new)),
            Err(error) => {
                let cause = anyhow::Error::from(error.without_url());
                Ok(HttpError::new(ErrorCode::BadGateway, format!("cannot reach a router: {cause:#}")).into_response())
            }
        }
    }
}
