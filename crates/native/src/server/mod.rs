//! The `server` interface: the instance runs a command that listens, and passes calls on to it as HTTP.

mod interception;
mod ports;

use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, io, thread};

use meitner_tasks::Backoff;
use meitner_wire::{FailureKind, Load, Wait};
use ports::{Ambiguous, Ports};
use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group, test_kill_process_group};

use crate::instance::{self, Abilities, Request, Response, Waits};
use crate::upstream::Upstream;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Once this is set, the end of the server is no crash.
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("its variable PORT must be a number from 1 to 65535")]
    BadPort,
    #[error("cannot start its server: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Ambiguous(#[from] Ambiguous),
}

struct Server {
    ports: Arc<Ports>,
    /// The one that it was found to listen on.
    port: u16,
    upstream: Upstream,
}

pub async fn serve(socket: UnixStream) -> io::Result<()> {
    let mut group = None;
    instance::serve(socket, Abilities { takes_websockets: true, stops: true }, async |load, waits| {
        let ports = Arc::new(ports_for(&load)?);
        await_base_packages(&waits).await;
        group = Some(start(command(&load, &ports), ports.clone())?);
        waits.announce(Wait::Port);
        let port = ports.await_listener(load.command.as_deref().unwrap_or_default()).await?;
        let server = Arc::new(Server { ports, port, upstream: Upstream::default() });
        Ok::<_, StartError>(move |request, response| server.clone().answer(request, response))
    })
    .await?;
    if let Some(group) = group {
        stop(group).await;
    }
    Ok(())
}

fn ports_for(load: &Load) -> Result<Ports, StartError> {
    let number = |name| load.env.get(name).map(|text| text.trim().parse::<std::num::NonZeroU16>());
    let chosen = number("PORT").transpose().map_err(|_| StartError::BadPort)?;
    let debugger = number("MEITNER_DEBUG_PORT").and_then(Result::ok);
    Ok(Ports::new(chosen.map(Into::into), debugger.map(Into::into))?)
}

/// Nothing tells whether a command needs them, so it waits until they are there, or have failed to come.
pub(crate) async fn await_base_packages(waits: &Waits) {
    let folder = PathBuf::from(env::var_os("MEITNER_PACKAGES").unwrap_or_default());
    let is_pending = || !folder.join("lib").exists() && !folder.join("error").exists();
    if is_pending() {
        waits.announce(Wait::Packages);
    }
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    while is_pending() {
        backoff.wait().await;
    }
}

fn command(load: &Load, ports: &Ports) -> Command {
    let mut command = start_command(load);
    command.env("PORT", ports.told().to_string());
    command
}

/// Has the runtime run the load's command line, in the code's folder and with the function's variables.
pub(crate) fn start_command(load: &Load) -> Command {
    let bin = Path::new(&env::var_os("MEITNER_RUNTIME").unwrap_or_default()).join("bin");
    let path = load.env.get("PATH").cloned().or_else(|| env::var("PATH").ok()).unwrap_or_default();
    let folder = if load.path.is_dir() { &load.path } else { load.path.parent().unwrap_or(&load.path) };
    let mut command = Command::new(bin.join("start"));
    command.args(&load.command).current_dir(folder).process_group(0);
    command.env("HOST", "127.0.0.1").env("MEITNER_MEMORY", load.memory_bytes.to_string()).envs(&load.env);
    command.env("PATH", format!("{}:{path}", bin.display()));
    command
}

/// Gives the server's process group. It is started from a thread of its own, which alone gets the filter that the
/// server inherits, and which then waits for it.
fn start(mut command: Command, ports: Arc<Ports>) -> io::Result<Pid> {
    let (started, outcome) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut child = match interception::begin(ports).and_then(|()| command.spawn()) {
            Ok(child) => child,
            Err(error) => return drop(started.send(Err(error))),
        };
        let _ = started.send(Ok(Pid::from_child(&child)));
        if let Ok(status) = child.wait()
            && !IS_STOPPING.load(Ordering::SeqCst)
        {
            end_alike(status);
        }
    })?;
    outcome.recv().map_err(io::Error::other)?
}

/// Ends this process as the server has ended, so that the agent names the cause as for any instance.
fn end_alike(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal().and_then(Signal::from_named_raw) {
        let _ = kill_process(getpid(), signal);
    }
    // As a shell reports a signal, if this process has survived it.
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// Waits for the whole group, because a shell ends sooner than the server that it has started. The agent sets the time limit.
async fn stop(group: Pid) {
    IS_STOPPING.store(true, Ordering::SeqCst);
    let _ = kill_process_group(group, Signal::TERM);
    let mut backoff = Backoff::between(FIRST_PAUSE, LONGEST_PAUSE);
    while test_kill_process_group(group).is_ok() {
        backoff.wait().await;
    }
}

impl Server {
    async fn answer(self: Arc<Self>, request: Request, mut response: Response) {
        match self.upstream.pass_on(self.ports.front(self.port), request, &mut response).await {
            Ok(()) => response.end(),
            Err(error) => {
                response.fail(&FailureKind::Crash.because(format!("the function's server broke off: {error}")))
            }
        }
    }
}
