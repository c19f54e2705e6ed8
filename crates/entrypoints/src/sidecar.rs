//! The agent beside a tenant's own image.

use std::io::Write;
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use clap::Args;
use futures::stream::{self, StreamExt};
use http::StatusCode;
use meitner_cells::VOLUME_DIR;
use meitner_kubernetes::{BUILD_DIR, SIDECAR_HOOK_PORT, SIDECAR_LINK_PORT};
use meitner_process::Shutdown;
use meitner_runtimes::JOB_COMMAND;
use meitner_server::Servers;
use meitner_wire::handshake::{self, Side};
use meitner_wire::job::VOLUME_COMMAND;
use meitner_wire::{Failure, Frame, HeadWriter, Key, Kind, Launch, Revision, Sidecar, Start};
use tokio::io::DuplexStream;
use tokio::sync::watch;

use crate::pod::Pod;
use crate::{boxed, hide_from_neighbours, network, on_one_thread};

pub const PROXY_COMMAND: &str = "cell-proxy";
/// Fission's runtimes report their WebSockets here. An open one is a running call, which the agent knows anyway.
const FETCHER_PORT: u16 = 8000;
/// For the kubelet's last question, which it asks as it sends the signal.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Options {
    #[arg(long, value_parser = |json: &str| serde_json::from_str::<Box<Sidecar>>(json), required_unless_present = "job")]
    beside: Option<Box<Sidecar>>,
    /// The job copies a volume, and has no container beside it
    #[arg(long, requires = "job")]
    copies_volume: bool,
    #[command(flatten)]
    pod: Pod,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Loading,
    Ready,
    Drained,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    hide_from_neighbours()?;
    meitner_process::allow_many_files();
    on_one_thread(serve(options))
}

async fn serve(options: Options) -> anyhow::Result<()> {
    let sidecar = options.beside.map(|sidecar| *sidecar);
    let mut shutdown = Shutdown::catch_signals()?;
    let from_routers = network::incoming(network::listen(SIDECAR_LINK_PORT).await?);

    let (stage, stages) = watch::channel(Stage::Loading);
    let servers = Servers::default();
    servers.serve(network::listen(SIDECAR_HOOK_PORT).await?, |request: Request| answer_kubelet(request, stages));
    let is_a_fission_runtime = sidecar.as_ref().is_some_and(|sidecar| sidecar.version.is_some());
    if is_a_fission_runtime {
        let listener = meitner_server::listen((Ipv4Addr::LOCALHOST, FETCHER_PORT).into())?;
        servers.serve(listener, |_| async { ().into_response() });
    }

    let mut launch = launch(sidecar.as_ref())?;
    if options.copies_volume {
        launch.args = [VOLUME_COMMAND, VOLUME_DIR, BUILD_DIR].map(String::from).into();
    }
    let (mut config, console) = tokio::select! {
        joined = options.pod.join(launch) => joined?,
        stop = shutdown.requested() => return Ok(stop?),
    };
    let key = config.identity.key.clone();
    let pinned = sidecar.as_ref().and_then(|sidecar| sidecar.pinned.clone());
    config.sidecar = sidecar;

    let (own_link, agents_end) = tokio::io::duplex(64 * 1024);
    let incoming = stream::iter([Ok(boxed(agents_end))]).chain(from_routers).boxed();
    let agent = async { anyhow::Ok(meitner_agent::serve(config, incoming, console).await?) };
    let become_ready = async {
        if let Some(revision) = pinned {
            preload(own_link, &key, &revision).await?;
        } else {
            // The agent must not be left waiting for this link's handshake.
            drop(own_link);
        }
        stage.send_replace(Stage::Ready);
        anyhow::Ok(())
    };
    tokio::try_join!(agent, become_ready)?;
    stage.send_replace(Stage::Drained);

    // A cell that has retired by itself waits to be deleted; if it ended, a Deployment would start it again.
    shutdown.requested().await?;
    tokio::time::sleep(LINGER).await;
    Ok(())
}

/// With no [`Sidecar`], the cell is for a job.
fn launch(sidecar: Option<&Sidecar>) -> std::io::Result<Launch> {
    let mut launch = Launch {
        program: std::env::current_exe()?,
        args: vec![JOB_COMMAND.into()],
        fresh_args: Vec::new(),
        start_variables: Vec::new(),
        native_program: std::env::current_exe()?,
        env: [("TMPDIR".into(), BUILD_DIR.into())].into(),
        folder: "/".into(),
        start: Start::Job,
        socket_fd: 0,
        file_name: String::new(),
        has_fission_paths: false,
    };
    if let Some(sidecar) = sidecar {
        launch.start = Start::Spawned;
        launch.args = vec![PROXY_COMMAND.into(), sidecar.port.to_string()];
        launch.args.extend(sidecar.version.map(|version| version.to_string()));
    }
    Ok(launch)
}

/// Asks the agent to load the function, as a router would.
async fn preload(mut link: DuplexStream, key: &Key, revision: &Revision) -> anyhow::Result<()> {
    handshake::shake(&mut link, key, Side::Platform).await?;
    let (mut inbox, outbox) = meitner_wire::framed(Box::new(link));
    let head = HeadWriter::new(&serde_json::to_vec(revision)?, Duration::ZERO).finish();
    outbox.send(Frame { head, ..Frame::new(Kind::Load, 1) });
    while let Some(Ok(frame)) = inbox.next().await {
        if frame.kind == Kind::Loaded {
            return Ok(());
        } else if frame.kind == Kind::Fail {
            // This goes to the log alone. The error below may reach any caller.
            writeln!(std::io::stderr(), "{}", frame.message::<Failure>()?)?;
            break;
        }
    }
    anyhow::bail!("the function does not load; the log of its pod's container `fetcher` says why")
}

async fn answer_kubelet(request: Request, mut stages: watch::Receiver<Stage>) -> Response {
    let has_reached_stage = match request.uri().path() {
        "/ready" => *stages.borrow() == Stage::Ready,
        "/drained" => stages.wait_for(|&stage| stage == Stage::Drained).await.is_ok(),
        _ => false,
    };
    if has_reached_stage { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }.into_response()
}
