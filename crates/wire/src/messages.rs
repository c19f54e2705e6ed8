//! The heads that are JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::door;

/// All that an agent needs to run a function. Each call carries it, so agents keep no table of functions. Calls with
/// the same revision share instances.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Revision {
    pub function: String,
    pub uid: String,
    /// Empty for the function's latest code.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// Empty for a job, whose input comes with its call, and for a container.
    pub package: String,
    pub package_version: String,
    pub entrypoint: String,
    /// For the runtime. `None` is a handler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<String>,
    /// For the runtime: whose way of calling a handler the code expects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// A later one wins over an earlier one, and `env` over them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_from_secrets: Vec<SecretVariables>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_maps: Vec<String>,
    /// By name, the folders of those that are not in their usual one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_paths: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub config_map_paths: BTreeMap<String, String>,
    /// If it streams: how long a call may send nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silence_ms: Option<u64>,
    pub max_instances: u32,
    pub slots: u32,
    pub idle_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// Each call gets a new instance, with new files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub once: bool,
    /// It has the cell to itself, and so Fission's path for its code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub alone: bool,
    /// For a tenant's own image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub specialization: Option<Specialization>,
    /// `None` if it has the function's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keyspace: Option<String>,
    #[serde(default, skip_serializing_if = "door::Access::is_all")]
    pub door: door::Access,
}

/// An instance that is the `meitner` binary, whatever the cell's language.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    Server {
        command: String,
    },
    Site,
    /// Runs the command for each call. `server` is the function's own command, which tells the folder that both run in.
    Release {
        command: String,
        server: Option<String>,
    },
}

impl Native {
    /// The arguments that make the binary one of these.
    pub const SERVER_COMMAND: &str = "cell-server";
    pub const SITE_COMMAND: &str = "cell-site";
    pub const RELEASE_COMMAND: &str = "cell-release";

    /// What the instance runs.
    pub fn command_line(&self) -> Option<&str> {
        match self {
            Self::Server { command } | Self::Release { command, .. } => Some(command),
            Self::Site => None,
        }
    }

    pub fn server_command(&self) -> Option<&str> {
        match self {
            Self::Release { server, .. } => server.as_deref(),
            other => other.command_line(),
        }
    }
}

/// Variables from a Secret or a ConfigMap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretVariables {
    /// Its name.
    pub secret: String,
    /// A key, and the variable that it becomes. With `None`, each key becomes the variable of its name.
    pub only: Option<(String, String)>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_config_map: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    /// The object, or the key, may be missing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_optional: bool,
}

/// The body of a router's `LOAD`, if the instance is not simply to wait for a call. The head of the `LOADED` may then say
/// how many instances have loaded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Keep {
    /// How many stay loaded for the next [`Self::LEASE`]. With 0, one that loads for this alone is stopped at once.
    pub instances: u32,
}

impl Keep {
    pub const LEASE: Duration = Duration::from_secs(30);
}

/// What an image that speaks Fission's protocol needs to load a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Specialization {
    /// The Function's metadata, which is passed on to the image unread.
    pub metadata: serde_json::Value,
    pub timeout_ms: u64,
}

impl Revision {
    /// How long a call with this timeout may wait for an instance to load or be free.
    pub fn longest_wait(&self, timeout: Duration) -> Duration {
        let specialization_ms = self.specialization.as_ref().map_or(0, |specialization| specialization.timeout_ms);
        crate::longest_wait(self.patience(timeout)).max(Duration::from_millis(specialization_ms))
    }

    /// How long a call with this timeout may show no sign of life.
    pub fn patience(&self, timeout: Duration) -> Duration {
        self.silence_ms.map_or(timeout, |silence_ms| timeout.min(Duration::from_millis(silence_ms)))
    }
}

/// An agent makes way for a new one when these change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VolumeFacts {
    pub uid: String,
    pub bytes: u64,
}

/// The keys of a Secret or ConfigMap, and their values.
pub type Files = BTreeMap<String, FileContent>;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct FileContent(#[serde(with = "hex")] pub Vec<u8>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub pid: i32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Load {
    pub path: PathBuf,
    pub entrypoint: String,
    pub interface: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<String>,
    /// Of a server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Empty for the function's latest code.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The most that the instance may use.
    pub memory_bytes: u64,
    pub function: String,
    pub namespace: String,
    pub env: BTreeMap<String, String>,
    /// No instance of this revision has loaded in the cell yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_first: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub specialization: Option<Specialization>,
}

/// What the functions that a warm process serves have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warm {
    pub interface: String,
    pub env: BTreeMap<String, String>,
    /// The folder of a function that has its libraries among its own files. It serves no other then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

/// The head of a warm process's `LOADED`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Warmed {
    /// What it has left out, and why, for the functions' owner.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Loaded {
    pub slots: u32,
    /// It takes WebSockets, whatever its slots. Otherwise a handshake reaches it as a call with no body.
    #[serde(default)]
    pub sockets: bool,
    /// It is asked to stop before it is killed.
    #[serde(default)]
    pub stops: bool,
    /// It can say what it has imported.
    #[serde(default)]
    pub imports: bool,
}

/// What holds up a load, other than the code's own work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// The runtime's base packages are being fetched.
    Packages,
    /// A server has yet to listen.
    Port,
}

#[derive(Debug, Deserialize)]
pub struct Switch {
    pub variant: String,
}

/// What an agent says of its cell. It guides scaling within the tenant's quota, and nothing else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CellStatus {
    /// It has calls, or instances that have loaded a function.
    pub in_use: bool,
    /// Calls are waiting, and it has no memory or CPU left for them.
    pub saturated: bool,
    /// A cell that outlives an upgrade is replaced if this is below [`GENERATION`].
    #[serde(skip_serializing_if = "is_zero")]
    pub generation: u32,
}

/// It rises when functions come to need something of their cell that an earlier one lacks.
pub const GENERATION: u32 = 1;

fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// Why a call got no answer from its function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The code did not load. The message may quote it, so it is for the owner alone.
    Load,
    OutOfMemory,
    Timeout,
    Overloaded,
    /// The platform could not run the function now; the call never reached it.
    Unavailable,
    /// The caller's own request broke off.
    BadRequest,
    TooLarge,
    /// The operator has suspended the tenant. No agent can say so.
    #[serde(skip_deserializing)]
    Suspended,
    #[serde(other)]
    Crash,
}

impl FailureKind {
    pub fn because(self, message: impl ToString) -> Failure {
        Failure { kind: self, message: message.to_string() }
    }
}
