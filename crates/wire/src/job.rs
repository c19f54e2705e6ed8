//! A job is one call to a cell of its own.
//!
//! The request is a [`JobRequest`] as a line of JSON, then the code, and then any layer. The response is the log as it is written, which has
//! no NUL; a NUL; and then [`DONE`] and the result, or another byte and the cause of failure.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The argument that makes the binary the instance of a job for a volume. That has a protocol of its own: a `GET` is
/// answered with a compressed tar, and a `PUT` brings one.
pub const VOLUME_COMMAND: &str = "cell-volume";

pub const END_OF_LOG: u8 = 0;
pub const DONE: u8 = b'+';
pub const FAILED: u8 = b'-';

#[derive(Debug, Serialize, Deserialize)]
pub struct JobRequest {
    pub task: Task,
    /// The folder of the zip that is the package.
    pub root: String,
    /// The name for code that is a single file.
    pub file_name: String,
    /// For the unpacked code, and for the result.
    pub max_bytes: u64,
    /// How much of the request's end is a layer.
    #[serde(default)]
    pub layer_bytes: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// The code is a project's manifests. The result is an [`Installed`] as one byte, and then the layer.
    Install { tools: Tools },
    /// The result is the deployment archive.
    Build { command: String, tools: Tools },
    /// The same, by the builder image that the agent is the sidecar of.
    Delegate { command: String, keeps_archive: bool },
    /// The result is a [`Checked`] as JSON.
    Check(Check),
}

/// How a runtime's `install-layer` has ended. The number is its exit status.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Installed {
    /// The source runs as it is, on the layer.
    Complete = 0,
    /// The source must be built on the layer.
    NeedsBuild = 10,
    /// There is no layer, and the build installs the dependencies.
    Declined = 11,
}

impl Installed {
    pub fn of_status(status: i32) -> Option<Self> {
        [Self::Complete, Self::NeedsBuild, Self::Declined].into_iter().find(|&known| known as i32 == status)
    }
}

/// What the operator tells package managers. Tenants can read it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tools {
    pub env: BTreeMap<String, String>,
    /// To trust besides the system's, as PEM.
    pub certificates: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub files: Vec<String>,
    pub entrypoint: Option<String>,
}

/// What is wrong with each, if anything.
#[derive(Debug, Deserialize)]
pub struct Checked {
    pub files: BTreeMap<String, Option<String>>,
    pub entrypoint: Option<String>,
}
