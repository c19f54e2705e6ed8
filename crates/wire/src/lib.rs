//! What routers, agents and instances say to each other. `docs/runtime-protocol.md` describes the frames.
//!
//! It must not know what either side does with a message, nor any object of the store. Routers and agents are upgraded
//! at different times, so what is sent here may gain fields, and never lose or change one.

mod config;
mod descriptors;
pub mod door;
mod frame;
pub mod handshake;
mod head;
pub mod home;
pub mod job;
mod key;
mod keyring;
pub mod logs;
mod messages;
pub mod traffic;
mod transport;
pub mod usage;

pub use config::{AgentConfig, CellIdentity, Launch, Separation, Sidecar, Start, VolumeMount};
pub use descriptors::send_descriptors;
pub use frame::{Frame, FrameDecoder, FrameError, Kind};
pub use head::{CallHead, HeadWriter, MalformedHead, RequestHead, parse_reply, request_id};
pub use key::Key;
pub use keyring::Keyring;
pub use messages::*;
pub use transport::{Inbox, Outbox, Stream, framed};

/// What the tokens that the platform issues start with.
pub const API_TOKEN_PREFIX: &str = "mtn_";
pub const SESSION_PREFIX: &str = "mts_";

/// How much of a request body may be sent before any credit.
pub const REQUEST_WINDOW_BYTES: usize = 64 * 1024;
/// How much of a response body may be sent before any credit.
pub const RESPONSE_WINDOW_BYTES: usize = 256 * 1024;

/// Where an agent in a pod exchanges its service account's token for its [`CellIdentity`].
pub const IDENTITY_PATH: &str = "/internal/identity";
/// Where an agent fetches a package's code from the console; the package's name follows.
pub const PACKAGES_PATH: &str = "/internal/packages/";
/// With one of these queries, that path gives only that part of code which has a layer.
pub const CODE_PART: &str = "part=code";
pub const LAYER_PART: &str = "part=layer";
/// In the answer for either part: the digest of the layer.
pub const LAYER_HEADER: &str = "x-meitner-layer";
/// Before the name of a FunctionVersion, it stands for that one's code wherever a package is named.
pub const OF_A_VERSION: &str = "version:";
/// Where an agent fetches the [`Files`] of a Secret or a ConfigMap; its name follows.
pub const SECRETS_PATH: &str = "/internal/secrets/";
pub const CONFIG_MAPS_PATH: &str = "/internal/configmaps/";
/// With this query, one that does not exist has no files.
pub const OPTIONAL: &str = "optional";
/// Where it fetches the [`VolumeFacts`] of its cell's volume; the name follows.
pub const VOLUMES_PATH: &str = "/internal/volumes/";

/// How long a call with this timeout may wait for an instance to load or be free. The timeout itself starts when it has one.
pub fn longest_wait(timeout: std::time::Duration) -> std::time::Duration {
    timeout.clamp(std::time::Duration::from_secs(10), std::time::Duration::from_secs(120))
}
