//! The agent in a pod.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use meitner_agent::ConsoleClient;
use meitner_cells::{
    AGENT_DIR, CODE_DIR, HOMES_DIR, MAX_CODE_BYTES, NETWORK_TAKEN_AWAY, NO_LANDLOCK, NO_NETWORK_VARIABLE, PACKAGES_DIR,
    RUNTIME_DIR, SCRATCH_DIR, VOLUME_DIR,
};
use meitner_kubernetes::{CONSOLE_TOKEN_FILE, LINK_PORT, MOVED_VOLUMES_DIR};
use meitner_process::Shutdown;
use meitner_resources::Language;
use meitner_runtimes::Layout;
use meitner_wire::{AgentConfig, IDENTITY_PATH, Launch, Separation, VolumeMount, home};

use crate::{hide_from_neighbours, network, on_one_thread};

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
    /// The name of its function's volume
    #[arg(long)]
    volume: Option<String>,
    /// Its function may reach only the pod's loopback
    #[arg(long)]
    no_network: bool,
    #[command(flatten)]
    pod: Pod,
}

#[derive(Args)]
pub(crate) struct Pod {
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

pub fn run(options: Options) -> anyhow::Result<()> {
    // The controller reads this message, and gives each set of secrets cells of its own.
    anyhow::ensure!(!options.needs_landlock || meitner_agent::has_landlock(), NO_LANDLOCK);
    hide_from_neighbours()?;
    meitner_process::allow_many_files();
    if options.no_network {
        meitner_native::loopback::confine_children().context("this node cannot take a function's network away")?;
    }
    on_one_thread(serve(options))
}

async fn serve(options: Options) -> anyhow::Result<()> {
    let mut shutdown = Shutdown::catch_signals()?;
    let incoming = network::incoming(network::listen(LINK_PORT).await?);
    let launch = launch(options.language, &options.pod)?;
    let (mut config, console) = tokio::select! {
        joined = options.pod.join(launch) => joined?,
        stop = shutdown.requested() => return Ok(stop?),
    };
    if !options.pod.job {
        config.separation = Some(separation(options.alone, &options.moved_volume));
        // The image's own /tmp, /secrets and /configs lead there.
        config.mounts_dir = HOMES_DIR.into();
    }
    config.volume = options.volume.map(|name| VolumeMount { name, root: VOLUME_DIR.into() });
    if options.no_network {
        config.launch.env.insert(NO_NETWORK_VARIABLE.into(), NETWORK_TAKEN_AWAY.into());
    }
    let cgroups = ["/sys/fs/cgroup/memory", "/sys/fs/cgroup"].map(PathBuf::from);
    config.memory_cgroup = cgroups.into_iter().find(|folder| folder.join("memory.stat").exists());
    Ok(meitner_agent::serve(config, incoming, console).await?)
}

fn launch(language: Language, pod: &Pod) -> std::io::Result<Launch> {
    let layout = Layout {
        program: &std::env::current_exe()?,
        executable: &meitner_runtimes::interpreter_in_image(language),
        options: &[],
        runtime: Path::new(RUNTIME_DIR),
        packages: Path::new(PACKAGES_DIR),
        scratch: Path::new(SCRATCH_DIR),
    };
    let mut launch = meitner_runtimes::launch(language, pod.job, &layout, pod.memory);
    // The container's own variables are those that its Environment sets.
    for (name, value) in std::env::vars_os() {
        if let Ok(name) = name.into_string()
            && let Ok(value) = value.into_string()
            && !name.starts_with("KUBERNETES_")
        {
            launch.env.entry(name).or_insert(value);
        }
    }
    Ok(launch)
}

fn separation(is_alone: bool, moved_volumes: &[PathBuf]) -> Separation {
    // The container runtime mounts these, so they cannot be links to each function's own.
    let shared = ["/dev/shm", "/dev/mqueue"].into_iter().filter(|_| !is_alone);
    let volumes = moved_volumes.iter().enumerate().filter_map(|(number, path)| {
        let mounted_at = Path::new(MOVED_VOLUMES_DIR).join(number.to_string());
        Some((path_in_home(path)?, mounted_at))
    });
    Separation {
        scratch_dir: HOMES_DIR.into(),
        visible: vec!["/".into()],
        hidden: shared.chain([AGENT_DIR]).map(PathBuf::from).collect(),
        proc_dir: "/proc".into(),
        volumes: volumes.collect(),
    }
}

/// Where a path of the image is in a function's home, if it is below one of the folders that each has to itself.
fn path_in_home(path: &Path) -> Option<PathBuf> {
    home::FOLDERS.into_iter().find_map(|(in_image, in_home)| {
        let rest = path.strip_prefix(Path::new("/").join(in_image)).ok()?;
        Some(Path::new(in_home).join(rest))
    })
}

impl Pod {
    /// Trades the pod's token for the cell's identity.
    pub async fn join(&self, launch: Launch) -> anyhow::Result<(AgentConfig, ConsoleClient)> {
        let console = ConsoleClient::new(network::outgoing(self.console.clone()));
        let token = std::fs::read_to_string(CONSOLE_TOKEN_FILE)?;
        let config = AgentConfig {
            identity: serde_json::from_slice(&console.get(IDENTITY_PATH, token.trim()).await?)?,
            launch,
            code_dir: CODE_DIR.into(),
            mounts_dir: "/".into(),
            separation: None,
            memory_cgroup: None,
            memory_bytes: self.memory,
            code_bytes: MAX_CODE_BYTES,
            cpus: std::thread::available_parallelism()?.get().try_into()?,
            sidecar: None,
            volume: None,
        };
        Ok((config, console))
    }
}
