//! `meitner dev`: a standalone platform that lasts as long as the command, and a port that leads to its one function.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use clap::{Arg, Args, FromArgMatches};
use ipnet::Ipv4Net;
use meitner_api::ErrorCode;
use meitner_cli::connection::Connection;
use meitner_cli::connection::credentials::Credentials;
use meitner_cli::dev::{Session, State};
use meitner_cli::{Error, output};
use meitner_router::{Delivery, HttpError, Router};
use meitner_wire::Key;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::http::{Servers, listen};
use crate::process::Signals;
use crate::standalone::{self, Running};

/// The server's options. Its one tenant is the demo token that this process makes up.
const SERVER: &str = "serve --demo --max-demo-tenants 1 --quota-storage 100Gi --prune-grace 20s \
    --listen 127.0.0.1:0 --router-listen 127.0.0.1:0 --admin-listen 127.0.0.1:0";
/// Any other of the server's variables could lead it to real data, which it would prune.
const VARIABLES: [&str; 3] = ["cache_dir", "ca_certificates", "build_env"];

#[derive(Args)]
#[group(id = "dev")]
pub struct Options {
    #[command(flatten)]
    function: meitner_cli::dev::Options,
    /// The port on 127.0.0.1 that it answers at; 0 takes a free one
    #[arg(long, short, default_value_t = 8000)]
    port: u16,
    /// Private networks that it may reach, such as 10.1.0.0/16
    #[arg(long, value_delimiter = ',', value_name = "CIDR")]
    allow_network: Vec<Ipv4Net>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(std::io::stderr)
        .with_target(false)
        .init();
    let session = Session::new(options.function)?;
    let port = listen((Ipv4Addr::LOCALHOST, options.port).into()).context("choose another --port")?;
    let (mut signals, mut hangup) = (Signals::catch()?, signal(SignalKind::hangup())?);
    let data = tempfile::Builder::new()
        .prefix("meitner-dev-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()
        .context("cannot make a temporary folder")?;
    let mut server = server_options(data.path())?;
    (server.allow_network, server.only_language) = (options.allow_network, Some(session.language));
    let platform = standalone::start(server).await?;

    let ended = tokio::select! {
        ended = serve(&platform, &session, port) => ended,
        () = signals.next() => Ok(()),
        _ = hangup.recv() => Ok(()),
    };
    platform.sandboxes.shut_down().await;
    ended
}

fn server_options(data: &Path) -> anyhow::Result<standalone::Options> {
    let deaf = |flag: Arg| if VARIABLES.contains(&flag.get_id().as_str()) { flag } else { flag.env(None) };
    let command = standalone::Options::augment_args(clap::Command::new("serve")).mut_args(deaf);
    let arguments = SERVER.split_whitespace().chain(["--data-dir"]).map(OsString::from).chain([data.into()]);
    Ok(standalone::Options::from_arg_matches(&command.try_get_matches_from(arguments)?)?)
}

async fn serve(platform: &Running, session: &Session, port: tokio::net::TcpListener) -> anyhow::Result<()> {
    if let Some(why) = platform.languages.missing.get(&session.language) {
        anyhow::bail!("{} cannot run here: {why}", session.language);
    }
    if !platform.sandboxes.isolation().weaknesses.is_empty() {
        output::note("The sandbox is weaker here than a server's should be; `meitner doctor` says how");
    }
    let credentials =
        Credentials { url: format!("http://{}", platform.address), token: Key::random()?.operator_token() };
    let (connection, url) = (Connection::to_console(credentials).await?, format!("http://{}", port.local_addr()?));
    let (report, state) = watch::channel(State::Loading);
    let (router, namespace, name) = (platform.router.clone(), connection.namespace().into(), session.name.clone());
    let front = Front { router, namespace, name, state };
    Servers::default().serve(port, |request| front.serve(request));
    match session.run(&connection, &url, report).await {
        Err(Error::Closed) => Ok(()),
        ended => Ok(ended?),
    }
}

/// Passes on every method and path, with no token, and tells the caller all that went wrong.
#[derive(Clone)]
struct Front {
    router: Arc<Router>,
    namespace: String,
    name: String,
    state: watch::Receiver<State>,
}

impl Front {
    async fn serve(self, request: Request) -> Response {
        let (started, asked) = (Instant::now(), format!("{} {}", request.method(), request.uri()));
        let answer = self.call(request).await;
        let cause =
            answer.as_ref().err().map(|error| format!(": {}", error.message.lines().next().unwrap_or_default()));
        let (response, millis) = (answer.into_response(), started.elapsed().as_millis());
        output::done(format_args!("{asked} {} {millis} ms{}", response.status().as_u16(), cause.unwrap_or_default()));
        response
    }

    async fn call(mut self, request: Request) -> Result<Response, HttpError> {
        let state = self.state.wait_for(|state| *state != State::Loading).await.map(|state| state.clone());
        if let Ok(State::Broken(why)) = state {
            return Err(HttpError::new(ErrorCode::BadGateway, why));
        }
        let target = self.router.table.target(&self.namespace, &self.name);
        let (target, path) =
            (target.ok_or_else(|| HttpError::unavailable("it is stopping"))?, request.uri().path().to_owned());
        Ok(self.router.call(Delivery { target: &target, route: "/".into(), path: &path, pin: None }, request).await?)
    }
}
