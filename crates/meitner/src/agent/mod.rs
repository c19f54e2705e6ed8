//! The binary as the agent of a cell: in a sandbox, as the first process of a pod, or as a sidecar.

pub mod pod;
pub mod sidecar;

use std::os::fd::AsFd;

use futures::stream::{self, StreamExt};
use meitner_agent::ConsoleClient;
use meitner_sandbox::keeper::Confined;
use meitner_wire::Stream;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use tokio::net::{UnixListener, UnixStream};

fn on_one_thread(agent: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(agent);
    runtime.shutdown_background();
    outcome
}

/// Keeps the pod's other processes out of this one's memory and descriptors, and of its files, where the pod's token is.
fn hide_from_neighbours() -> std::io::Result<()> {
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

fn boxed(stream: impl Stream) -> Box<dyn Stream> {
    Box::new(stream)
}

/// The binary as an instance. Its socket is its stdin, which unlike a bare descriptor can be taken safely.
pub fn run_instance<S: Future<Output = std::io::Result<()>>>(
    serve: impl FnOnce(std::os::unix::net::UnixStream) -> S,
) -> anyhow::Result<()> {
    let socket = std::io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    on_one_thread(async { Ok(serve(socket.into()).await?) })
}

pub fn run_proxy(port: u16, protocol: Option<u8>) -> anyhow::Result<()> {
    hide_from_neighbours()?;
    run_instance(|socket| meitner_native::proxy::serve(socket, port, protocol))
}

pub fn run_confined(Confined { config, listener, console }: Confined) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    console.set_nonblocking(true)?;
    on_one_thread(async {
        let listener = UnixListener::from_std(listener)?;
        let incoming =
            stream::poll_fn(move |context| listener.poll_accept(context).map_ok(|(link, _)| boxed(link)).map(Some));
        let console = ConsoleClient::new(stream::iter([UnixStream::from_std(console).map(boxed)]).boxed());
        Ok(meitner_agent::serve(config, incoming.boxed(), console).await?)
    })
}
