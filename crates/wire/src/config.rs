use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Key;

/// What an agent is told when its cell starts. Paths are as the cell sees them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentConfig {
    pub identity: CellIdentity,
    pub launch: Launch,
    /// A writable folder for functions' code.
    pub code_dir: PathBuf,
    /// The cell's memory cgroup, if it can see it.
    pub memory_cgroup: Option<PathBuf>,
    pub memory_bytes: u64,
    pub cpus: u32,
}

/// Whose cell it is, and all the credentials that it has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellIdentity {
    pub namespace: String,
    /// The key of this cell's links.
    pub key: Key,
    /// Lets the agent fetch this tenant's packages, and nothing else.
    pub package_token: String,
}

/// How to start a runtime.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Its working directory.
    pub folder: PathBuf,
    /// Whether the program forks instances, or is one.
    pub forks: bool,
    /// The name for code that is a single file.
    pub file_name: String,
}
