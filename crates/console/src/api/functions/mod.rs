//! To a tenant a function is one thing. In the store it is a Function, its Package and its HTTPTrigger.

mod create;
mod delete;
mod describe;
mod invoke;
mod update;

pub use create::create;
pub use delete::delete;
pub use describe::describe;
use http::StatusCode;
pub use invoke::invoke;
use meitner_resources::quantity::Size;
use meitner_router::HttpError;
pub use update::{update_code, update_timeout};

use super::extract::required;
use crate::Result;

const MAX_CODE_BYTES: usize = 1 << 20;

fn checked_code(code: Option<String>) -> Result<String> {
    let code = required("code", code)?;
    if code.len() > MAX_CODE_BYTES {
        let message = format!("code is {} bytes, over the limit of {}", code.len(), Size(MAX_CODE_BYTES as u64));
        return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(code)
}
