//! The binary as the agent of a cell: in a sandbox, or as the first process of a pod.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use futures::stream::{self, StreamExt};
use meitner_agent::Console;
use meitner_cells::{CODE_DIR, PACKAGES_DIR, RUNTIME_DIR, SCRATCH_DIR};
use meitner_kubernetes::{CONSOLE_TOKEN_FILE, LINK_PORT};
use meitner_resources::Language;
use meitner_runtimes::Layout;
use meitner_sandbox::keeper::Confined;
use meitner_wire::{AgentConfig, IDENTITY_PATH, Stream};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};

use crate::process::Signals;

/// A connection that was begun while the console was away stays lost when it returns, so a new one is begun soon.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Args)]
pub struct Options {
    #[arg(value_parser = |name: &str| Language::named(name).ok_or("no such language"))]
    language: Language,
    /// The console's internal API, as host:port
    #[arg(long)]
    console: String,
    /// The pod's limit, in bytes
    #[arg(long)]
    memory: u64,
    /// Run a build or a check
    #[arg(long)]
    job: bool,
}

fn on_one_thread(agent: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(agent);
    runtime.shutdown_background();
    outcome
}

fn boxed(stream: impl Stream) -> Box<dyn Stream> {
    Box::new(stream)
}

fn prompt(stream: TcpStream) -> Box<dyn Stream> {
    let _ = stream.set_nodelay(true);
    boxed(stream)
}

/// The binary as an instance. Its socket is its stdin, which unlike a bare descriptor can be taken safely.
pub fn run_instance<S: Future<Output = std::io::Result<()>>>(
    serve: fn(std::os::unix::net::UnixStream) -> S,
) -> anyhow::Result<()> {
    let socket = std::io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    on_one_thread(async { Ok(serve(socket.into()).await?) })
}

pub fn run_confined(Confined { config, listener, console }: Confined) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    console.set_nonblocking(true)?;
    on_one_thread(async {
        let listener = UnixListener::from_std(listener)?;
        let incoming =
            stream::poll_fn(move |context| listener.poll_accept(context).map_ok(|(link, _)| boxed(link)).map(Some));
        let console = Console::new(stream::iter([UnixStream::from_std(console).map(boxed)]).boxed());
        Ok(meitner_agent::serve(config, incoming.boxed(), console).await?)
    })
}

pub fn run_in_pod(Options { language, console, memory, job }: Options) -> anyhow::Result<()> {
    // Keeps instances out of the agent's memory and descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    crate::process::allow_many_files();
    on_one_thread(async {
        let mut signals = Signals::catch()?;
        let listener = match TcpListener::bind((Ipv6Addr::UNSPECIFIED, LINK_PORT)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, LINK_PORT)).await?,
        };
        let incoming =
            stream::poll_fn(move |context| listener.poll_accept(context).map_ok(|(link, _)| prompt(link)).map(Some));
        let mut console = Console::new(stream::repeat(console).then(connect).boxed());
        let token = std::fs::read_to_string(CONSOLE_TOKEN_FILE)?;
        let identity = tokio::select! {
            answer = console.get(IDENTITY_PATH, token.trim()) => serde_json::from_slice(&answer?)?,
            () = signals.next() => return Ok(()),
        };

        let [runtime, packages, scratch] = [RUNTIME_DIR, PACKAGES_DIR, SCRATCH_DIR].map(Path::new);
        let (program, executable) = (&std::env::current_exe()?, &meitner_runtimes::interpreter_in_image(language));
        let layout = Layout { program, executable, options: &[], runtime, packages, scratch };
        let cgroups = ["/sys/fs/cgroup/memory", "/sys/fs/cgroup"].map(PathBuf::from);
        let config = AgentConfig {
            identity,
            launch: meitner_runtimes::launch(language, job, &layout, memory),
            code_dir: CODE_DIR.into(),
            mounts_dir: "/".into(),
            memory_cgroup: cgroups.into_iter().find(|folder| folder.join("memory.stat").exists()),
            memory_bytes: memory,
            cpus: std::thread::available_parallelism()?.get().try_into()?,
        };
        Ok(meitner_agent::serve(config, incoming.boxed(), console).await?)
    })
}

async fn connect(console: String) -> std::io::Result<Box<dyn Stream>> {
    let addresses: Vec<_> = tokio::net::lookup_host(console).await?.collect();
    tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(addresses.as_slice())).await?.map(prompt)
}
