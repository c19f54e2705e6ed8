//! The commands that people type. Each is written once, over a [`connection::Connection`], which is a kubeconfig or
//! the console's API. `docs/cli.md` describes them.

pub mod commands;
pub mod connection;
mod error;
mod global;
mod invocation;
pub mod output;
pub mod pack;
pub mod upload_spec;

pub use error::{Error, Result};
pub use global::Global;
pub use invocation::{Invocation, parse};
