//! What the HTTP APIs take and give. The server and the command line both use these types, so they cannot disagree.
//!
//! It must not know how a request is sent or served: it has no I/O and no logic.

pub mod about;
pub mod access;
pub mod archives;
pub mod audit;
pub mod domains;
mod error;
pub mod functions;
pub mod invocations;
pub mod keys;
pub mod lint;
pub mod logs;
pub mod members;
pub mod operator;
pub mod passes;
pub mod schedules;
pub mod secrets;
pub mod session;
pub mod tokens;
pub mod tools;
pub mod topics;
pub mod usage;
pub mod volumes;

pub use error::{ErrorBody, ErrorCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The answer to deleting something by its name.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deleted {
    pub deleted: bool,
    pub name: String,
}

impl Deleted {
    pub fn named(name: String) -> Self {
        Self { deleted: true, name }
    }
}

/// The answer to deleting something by its id.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Removed {
    pub deleted: bool,
    pub id: String,
}

impl Removed {
    pub fn with_id(id: String) -> Self {
        Self { deleted: true, id }
    }
}

/// A time as the API and annotations give it: RFC 3339, in whole seconds.
pub fn stamp(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}
