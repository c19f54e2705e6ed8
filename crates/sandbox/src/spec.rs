//! What the platform tells a shim, over the socket that is the shim's stdin.
//!
//! One byte carries the agent's descriptors, then comes the spec as a line of JSON. The answer is a line of JSON too, an
//! [`Answer`]. After that any byte asks the cell to stop, and the end of the stream kills it.

use std::net::SocketAddr;
use std::path::PathBuf;

use ipnet::IpNet;
use meitner_wire::AgentConfig;
use serde::{Deserialize, Serialize};

/// Threads count too.
pub const MAX_PROCESSES: u64 = 1024;
pub const USER_NUMBERS: u32 = 0x0e00_0000;

#[derive(Debug, Serialize, Deserialize)]
pub struct SandboxSpec {
    /// The files through which the shim joins the cell's cgroups.
    pub cgroups: Vec<PathBuf>,
    /// The host's files and folders that the cell may read, at the same paths. Those that do not exist are skipped.
    pub readable: Vec<PathBuf>,
    pub confinement: Confinement,
    /// Tells its user on the host from those of other cells. It is below [`USER_NUMBERS`].
    pub user_number: u32,
    /// `None` to try the sandbox and run nothing.
    pub agent: Option<AgentConfig>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Confinement {
    Namespaces(Namespaces),
    /// Where the host allows no namespaces.
    Landlock {
        writable: PathBuf,
        volume: Option<PathBuf>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Namespaces {
    /// Files and folders of the host, each with the path where the cell sees it.
    pub moved: Vec<(PathBuf, PathBuf)>,
    /// Folders beneath readable ones that must look empty.
    pub hidden: Vec<PathBuf>,
    pub memory_bytes: u64,
    pub is_job: bool,
    /// The folder of the host in which it keeps functions' code.
    pub code: Option<PathBuf>,
    /// The root of its volume, on the host.
    pub volume: Option<PathBuf>,
    pub network: Network,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Network {
    /// Only the cell's own loopback.
    None,
    /// A way out to public addresses, to `allowed`, and by TCP to `services`.
    Pasta {
        program: PathBuf,
        allowed: Vec<IpNet>,
        services: Vec<SocketAddr>,
    },
    Host,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Ready,
    /// Something took too long, which says nothing of what the host allows.
    TimedOut,
    Failed(String),
}

impl Confinement {
    pub fn shares_host_network(&self) -> bool {
        matches!(self, Self::Landlock { .. } | Self::Namespaces(Namespaces { network: Network::Host, .. }))
    }
}
