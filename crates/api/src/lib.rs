//! What the HTTP APIs take and give. The server and the command line both use these types, so they cannot disagree.

mod error;
pub mod functions;
pub mod operator;

pub use error::{ErrorBody, ErrorCode};
