use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Key, Revision};

/// What an agent is told when its cell starts. Paths are as the cell sees them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentConfig {
    pub identity: CellIdentity,
    pub launch: Launch,
    /// A writable folder for functions' code.
    pub code_dir: PathBuf,
    /// What holds `secrets` and `configs`.
    pub mounts_dir: PathBuf,
    /// `None` for a job and a sidecar, which have no functions to keep apart.
    pub separation: Option<Separation>,
    /// The cell's memory cgroup, if it can see it.
    pub memory_cgroup: Option<PathBuf>,
    pub memory_bytes: u64,
    /// The most that all functions' code may take in `code_dir`.
    pub code_bytes: u64,
    pub cpus: u32,
    /// The code runs in another container, and instances only pass calls on to it.
    #[serde(default)]
    pub sidecar: Option<Sidecar>,
    pub volume: Option<VolumeMount>,
}

/// The volume of a cell's one function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VolumeMount {
    pub name: String,
    /// The function's own files are in a folder within this.
    pub root: PathBuf,
}

/// What an agent needs to keep its functions apart. Paths are absolute.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Separation {
    /// A writable folder for functions' scratch files.
    pub scratch_dir: PathBuf,
    /// The files and folders that all functions may use.
    pub visible: Vec<PathBuf>,
    /// What no function may use, beneath those. Functions' code and scratch files need not be named.
    pub hidden: Vec<PathBuf>,
    /// A `/proc` that hides none of the cell's processes.
    pub proc_dir: PathBuf,
    /// Volumes that functions expect within their [own folders](crate::home): where in a home, and where they are mounted.
    pub volumes: Vec<(PathBuf, PathBuf)>,
}

/// The container that an agent is the sidecar of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sidecar {
    /// Where it listens.
    pub port: u16,
    /// Of Fission's protocol for loading code. `None` for a container that brings its own.
    pub version: Option<u8>,
    /// A zip is handed over as it is.
    pub keeps_archive: bool,
    /// It loads many functions. Otherwise it can load only one, ever.
    pub is_shared: bool,
    /// In a Deployment: what is loaded at the start, and answers every call.
    pub pinned: Option<Revision>,
}

/// Whose cell it is, and all the credentials that it has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellIdentity {
    pub namespace: String,
    /// The key of this cell's links.
    pub key: Key,
    /// Lets the agent fetch this tenant's packages and its functions' secrets, hand in their logs, and nothing else.
    pub package_token: String,
}

/// How to start a runtime.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// In place of `args`, for a process that is started for one function.
    pub fresh_args: Vec<String>,
    /// The starts of the names of the variables that only such a process can be given.
    pub start_variables: Vec<String>,
    /// The `meitner` binary.
    pub native_program: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Its working directory.
    pub folder: PathBuf,
    pub start: Start,
    /// The descriptor on which it expects its socket.
    pub socket_fd: i32,
    /// The name for code that is a single file.
    pub file_name: String,
    /// Every function has its code at Fission's paths, and not only one that has the cell to itself.
    pub has_fission_paths: bool,
}

/// How an instance comes to be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Start {
    /// The program forks it.
    Forked,
    /// The program is one.
    Spawned,
    /// The function's own code is the program.
    Compiled,
    /// The program runs one job, and then the cell is spent.
    Job,
}
