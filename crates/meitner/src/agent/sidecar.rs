//! The agent beside a tenant's own image.

use std::io::Write;
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::extract::Request;
use axum::response::IntoResponse;
use clap::Args;
use futures::stream::{self, StreamExt};
use http::StatusCode;
use meitner_kubernetes::{BUILD_DIR, SIDECAR_HOOK_PORT, SIDECAR_LINK_PORT};
use meitner_runtimes::JOB_COMMAND;
use meitner_wire::handshake::{self, Side};
use meitner_wire::{Failure, Frame, HeadWriter, Key, Kind, Launch, Revision, Sidecar, Start};
use tokio::io::DuplexStream;
use tokio::sync::watch;

use super::pod::{Pod, links, listen};
use super::{boxed, on_one_thread};
use crate::http::{self as server, Servers};
use crate::options::json;
use crate::process::Signals;

pub const PROXY_COMMAND: &str = "cell-proxy";
/// Fission's runtimes report their WebSockets here. An open one is a running call, which the agent knows anyway.
const FETCHER_PORT: u16 = 8000;
/// For the kubelet's last question, which it asks as it sends the signal.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Options {
    #[arg(long, value_parser = json::<Box<Sidecar>>, required_unless_present = "job")]
    beside: Option<Box<Sidecar>>,
    #[command(flatten)]
    pod: Pod,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Loading,
    Ready,
    Drained,
}

pub fn run(Options { beside, pod }: Options) -> anyhow::Result<()> {
    super::hide_from_neighbours()?;
    crate::process::allow_many_files();
    on_one_thread(async {
        let (mut signals, stage, servers) = (Signals::catch()?, watch::Sender::new(Stage::Loading), Servers::default());
        let incoming = links(listen(SIDECAR_LINK_PORT).await?);
        let stages = stage.subscribe();
        servers.serve(listen(SIDECAR_HOOK_PORT).await?, |request: Request| answer_kubelet(request, stages));
        if beside.as_ref().is_some_and(|beside| beside.version.is_some()) {
            servers
                .serve(server::listen((Ipv4Addr::LOCALHOST, FETCHER_PORT).into())?, |_| async { ().into_response() });
        }
        let launch = launch(beside.as_deref())?;
        let (mut config, console) = tokio::select! {
            joined = pod.join(launch) => joined?,
            () = signals.next() => return Ok(()),
        };
        let (key, pinned) = (config.identity.key.clone(), beside.as_ref().and_then(|beside| beside.pinned.clone()));
        config.sidecar = beside.map(|beside| *beside);

        let (own_link, its_end) = tokio::io::duplex(64 * 1024);
        let incoming = stream::iter([Ok(boxed(its_end))]).chain(incoming).boxed();
        let prepare = async {
            preload(own_link, &key, pinned).await?;
            anyhow::Ok(stage.send_replace(Stage::Ready))
        };
        tokio::try_join!(async { Ok(meitner_agent::serve(config, incoming, console).await?) }, prepare)?;
        stage.send_replace(Stage::Drained);
        // A cell that has retired by itself waits to be deleted; if it ended, a Deployment would start it again.
        signals.next().await;
        tokio::time::sleep(LINGER).await;
        Ok(())
    })
}

fn launch(beside: Option<&Sidecar>) -> std::io::Result<Launch> {
    let (args, start) = match beside {
        Some(Sidecar { port, version, .. }) => {
            let args = [PROXY_COMMAND.into(), port.to_string()].into_iter().chain(version.map(|it| it.to_string()));
            (args.collect(), Start::Spawned)
        }
        None => (vec![JOB_COMMAND.into()], Start::Job),
    };
    let (program, env) = (std::env::current_exe()?, [("TMPDIR".into(), BUILD_DIR.into())].into());
    Ok(Launch {
        program,
        args,
        env,
        folder: "/".into(),
        start,
        socket_fd: 0,
        file_name: String::new(),
        has_fission_paths: false,
    })
}

/// Asks the agent to load the function, as a router would.
async fn preload(mut link: DuplexStream, key: &Key, revision: Option<Revision>) -> anyhow::Result<()> {
    let Some(revision) = revision else { return Ok(()) };
    handshake::shake(&mut link, key, Side::Platform).await?;
    let (mut inbox, outbox) = meitner_wire::framed(Box::new(link));
    let head = HeadWriter::new(&serde_json::to_vec(&revision)?, Duration::ZERO).finish();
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

async fn answer_kubelet(request: Request, mut stages: watch::Receiver<Stage>) -> axum::response::Response {
    let is_so = match request.uri().path() {
        "/ready" => *stages.borrow() == Stage::Ready,
        "/drained" => stages.wait_for(|&stage| stage == Stage::Drained).await.is_ok(),
        _ => false,
    };
    if is_so { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }.into_response()
}
