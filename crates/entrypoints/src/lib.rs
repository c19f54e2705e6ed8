//! How the binary starts inside a cell: as the agent of a sandbox, as the first process of a pod, as a sidecar, or as
//! an instance.
//!
//! Cold starts wait for these, and every cell pays their memory. So each runs on one thread, and sets up no log, no
//! traces and no TLS. They know nothing of the platform's store or roles.

mod log_pod;
mod network;
pub mod pod;
pub mod sidecar;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;

use futures::stream::{self, StreamExt};
pub use log_pod::print_log;
use meitner_agent::ConsoleClient;
use meitner_sandbox::shim::Confined;
use meitner_wire::Stream;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use tokio::net::{UnixListener, UnixStream};

/// The agent of a sandbox.
pub fn run_confined(confined: Confined) -> anyhow::Result<()> {
    let Confined { config, listener, console } = confined;
    listener.set_nonblocking(true)?;
    console.set_nonblocking(true)?;
    on_one_thread(async {
        let listener = UnixListener::from_std(listener)?;
        let incoming =
            stream::poll_fn(move |context| listener.poll_accept(context).map_ok(|(link, _)| boxed(link)).map(Some));
        let only_connection = UnixStream::from_std(console).map(boxed);
        let console = ConsoleClient::new(stream::iter([only_connection]).boxed());
        Ok(meitner_agent::serve(config, incoming.boxed(), console).await?)
    })
}

/// An instance that runs a build or a check.
pub fn run_job() -> anyhow::Result<()> {
    run_instance(meitner_native::job::serve)
}

/// An instance of the `binary` runtime.
pub fn run_binary() -> anyhow::Result<()> {
    run_instance(meitner_native::binary::serve)
}

/// An instance that runs a server, and passes calls on to it.
pub fn run_server() -> anyhow::Result<()> {
    run_instance(meitner_native::server::serve)
}

/// An instance that runs a function's release command.
pub fn run_release() -> anyhow::Result<()> {
    run_instance(meitner_native::release::serve)
}

/// An instance that copies a volume.
pub fn run_volume(root: PathBuf, staging: PathBuf) -> anyhow::Result<()> {
    run_instance(|socket| meitner_native::volume::serve(socket, root, staging))
}

/// An instance that serves a static site.
pub fn run_site() -> anyhow::Result<()> {
    run_instance(meitner_native::site::serve)
}

/// An instance that passes calls on to a tenant's own image.
pub fn run_proxy(port: u16, protocol: Option<u8>) -> anyhow::Result<()> {
    hide_from_neighbours()?;
    run_instance(|socket| meitner_native::proxy::serve(socket, port, protocol))
}

/// An instance's socket is its stdin, which unlike a bare descriptor can be taken safely.
fn run_instance<S>(serve: impl FnOnce(std::os::unix::net::UnixStream) -> S) -> anyhow::Result<()>
where
    S: Future<Output = io::Result<()>>,
{
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    on_one_thread(async { Ok(serve(socket.into()).await?) })
}

/// It ends with an error if an essential task panics, so that the cell or the instance is replaced.
fn on_one_thread(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            biased;
            outcome = work => outcome,
            failure = meitner_tasks::failure() => Err(failure.into()),
        }
    });
    runtime.shutdown_background();
    outcome
}

/// Keeps the pod's other processes out of this one's memory and descriptors, and of its files, where the pod's token is.
fn hide_from_neighbours() -> io::Result<()> {
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

fn boxed(stream: impl Stream) -> Box<dyn Stream> {
    Box::new(stream)
}
