//! The commands that people type. Each is written once, over a [`connection::Connection`], which is a kubeconfig or
//! the console's API. `docs/cli.md` describes them.

mod builds;
mod changes;
pub mod commands;
pub mod connection;
pub mod dev;
mod error;
mod global;
mod ignores;
mod invocation;
pub mod output;
pub mod pack;
mod project;
pub mod reference;
mod release;
mod spec;
mod text_file;
pub mod upload_spec;

pub use error::{Error, Result};
pub use global::Global;
pub use invocation::{Invocation, parse};
