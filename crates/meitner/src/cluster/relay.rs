//! Runs beside a KEDA connector, and passes its requests on to the URL with the trigger's token.
//!
//! A connector writes the URL that it was given to its log and its error topic, so it is given only this one's.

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
use meitner_router::HttpError;
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

use crate::http::listen;
use crate::process::Signals;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Shorter than a router keeps an idle connection, so that none is closed just as it is used.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// After SIGTERM, for the records that the connector has already taken.
const LINGER: Duration = Duration::from_secs(5);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub async fn serve() -> anyhow::Result<()> {
    let url = std::env::var(RELAY_URL).ok().and_then(|url| url.parse::<Url>().ok());
    let url = url.with_context(|| format!("{RELAY_URL} must be a URL"))?;
    let client = Client::builder().no_proxy().redirect(Policy::none());
    let client = client.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT).build()?;
    let (mut signals, connections) = (Signals::catch()?, TaskTracker::new());
    tokio::spawn(accept(listen((Ipv4Addr::LOCALHOST, RELAY_PORT).into())?, client, url, connections.clone()));

    signals.next().await;
    tokio::time::sleep(LINGER).await;
    // The connector's connections close when it ends.
    connections.close();
    connections.wait().await;
    Ok(())
}

async fn accept(listener: TcpListener, client: Client, url: Url, connections: TaskTracker) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (client, url) = (client.clone(), url.clone());
        let service = service_fn(move |request| pass_on(client.clone(), url.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn pass_on(client: Client, url: Url, request: Request<Incoming>) -> Result<Response, Infallible> {
    let (mut head, body) = request.into_parts();
    head.headers.remove(HOST);
    let sent = client.request(head.method, url).headers(head.headers).body(reqwest::Body::wrap(body)).send().await;
    Ok(match sent {
        Ok(response) => http::Response::<reqwest::Body>::from(response).map(Body::new),
        Err(error) => {
            let cause = anyhow::Error::from(error.without_url());
            HttpError::new(ErrorCode::BadGateway, format!("cannot reach a router: {cause:#}")).into_response()
        }
    })
}
