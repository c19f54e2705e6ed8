//! The agent in a pod.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use futures::stream::{self, StreamExt};
use meitner_agent::{Connections, ConsoleClient};
use meitner_cells::{AGENT_DIR, CODE_DIR, HOMES_DIR, NO_LANDLOCK, PACKAGES_DIR, RUNTIME_DIR, SCRATCH_DIR};
use meitner_kubernetes::{CONSOLE_TOKEN_FILE, LINK_PORT, MOVED_VOLUMES_DIR};
use meitner_resources::Language;
use meitner_runtimes::Layout;
use meitner_wire::{AgentConfig, IDENTITY_PATH, Launch, Separation, Stream, home};
use tokio::net::{TcpListener, TcpStream};

use super::{boxed, on_one_thread};
use crate::process::Signals;

/// A connection that was begun while the console was away stays lost when it returns, so a new one is begun soon.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Args)]
pub struct Options {
    #[arg(value_parser = |name: &str| Language::named(name).ok_or("no such language"))]
    language: Language,
    /// The cell is one function's own
    #[arg(long)]
    alone: bool,
    /// Its functions may have different secrets
    #[arg(long)]
    needs_landlock: bool,
    /// Where a volume belongs that has had to be mounted elsewhere
    #[arg(long)]
    moved_volume: Vec<PathBuf>,
    #[command(flatten)]
    pod: Pod,
}

#[derive(Args)]
pub struct Pod {
    /// The console's internal API, as host:port
    #[arg(long)]
    console: String,
    /// The container's limit, in bytes
    #[arg(long)]
    memory: u64,
    /// Run a build or a check
    #[arg(long)]
    job: bool,
}

pub fn run(Options { language, alone, needs_landlock, moved_volume, pod }: Options) -> anyhow::Result<()> {
    // The controller reads this, and gives each set of secrets cells of its own.
    anyhow::ensure!(!needs_landlock || meitner_agent::has_landlock(), NO_LANDLOCK);
    super::hide_from_neighbours()?;
    crate::process::allow_many_files();
    on_one_thread(async {
        let (mut signals, incoming) = (Signals::catch()?, links(listen(LINK_PORT).await?));
        let [runtime, packages, scratch] = [RUNTIME_DIR, PACKAGES_DIR, SCRATCH_DIR].map(Path::new);
        let (program, executable) = (&std::env::current_exe()?, &meitner_runtimes::interpreter_in_image(language));
        let layout = Layout { program, executable, options: &[], runtime, packages, scratch };
        let mut launch = meitner_runtimes::launch(language, pod.job, &layout, pod.memory);
        // The container's own are those that its Environment sets.
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let inherited = inherited.filter(|(name, _)| !name.starts_with("KUBERNETES_"));
        launch.env = inherited.chain(launch.env).collect();

        let separation = (!pod.job).then(|| separation(alone, &moved_volume));
        let (mut config, console) = tokio::select! {
            joined = pod.join(launch) => joined?,
            () = signals.next() => return Ok(()),
        };
        if separation.is_some() {
            // The image's own `/tmp`, `/secrets` and `/configs` lead there.
            (config.separation, config.mounts_dir) = (separation, HOMES_DIR.into());
        }
        let cgroups = ["/sys/fs/cgroup/memory", "/sys/fs/cgroup"].map(PathBuf::from);
        config.memory_cgroup = cgroups.into_iter().find(|folder| folder.join("memory.stat").exists());
        Ok(meitner_agent::serve(config, incoming, console).await?)
    })
}

fn separation(is_alone: bool, moved_volumes: &[PathBuf]) -> Separation {
    // The container runtime mounts these, so they cannot be links to each function's own.
    let shared = ["/dev/shm", "/dev/mqueue"].into_iter().filter(|_| !is_alone);
    let volumes = moved_volumes.iter().enumerate().filter_map(|(number, path)| {
        let in_home =
            |(name, part): (&str, &str)| Some(Path::new(part).join(path.strip_prefix(Path::new("/").join(name)).ok()?));
        let in_home = home::FOLDERS.into_iter().find_map(in_home)?;
        Some((in_home, Path::new(MOVED_VOLUMES_DIR).join(number.to_string())))
    });
    Separation {
        scratch_dir: HOMES_DIR.into(),
        visible: vec!["/".into()],
        hidden: shared.chain([AGENT_DIR]).map(PathBuf::from).collect(),
        proc_dir: "/proc".into(),
        volumes: volumes.collect(),
    }
}

impl Pod {
    /// Trades the pod's token for the cell's identity.
    pub async fn join(self, launch: Launch) -> anyhow::Result<(AgentConfig, ConsoleClient)> {
        let console = ConsoleClient::new(stream::repeat(self.console).then(connect).boxed());
        let token = std::fs::read_to_string(CONSOLE_TOKEN_FILE)?;
        let config = AgentConfig {
            identity: serde_json::from_slice(&console.get(IDENTITY_PATH, token.trim()).await?)?,
            launch,
            code_dir: CODE_DIR.into(),
            mounts_dir: "/".into(),
            separation: None,
            memory_cgroup: None,
            memory_bytes: self.memory,
            cpus: std::thread::available_parallelism()?.get().try_into()?,
            sidecar: None,
        };
        Ok((config, console))
    }
}

pub async fn listen(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Ok(listener) => Ok(listener),
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
    }
}

pub fn links(listener: TcpListener) -> Connections {
    stream::poll_fn(move |context| listener.poll_accept(context).map_ok(|(link, _)| prompt(link)).map(Some)).boxed()
}

fn prompt(stream: TcpStream) -> Box<dyn Stream> {
    let _ = stream.set_nodelay(true);
    boxed(stream)
}

async fn connect(console: String) -> io::Result<Box<dyn Stream>> {
    let addresses: Vec<_> = tokio::net::lookup_host(console).await?.collect();
    tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(addresses.as_slice())).await?.map(prompt)
}
