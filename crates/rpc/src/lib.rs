//! Typed calls between the platform's own processes. It knows no method: those are declared with [`method!`].
//!
//! Each call has a connection of its own. Pod addresses are reused, so both ends first prove that they hold the
//! platform's key, as on a link to a cell. Then comes one HTTP/1.1 exchange, `POST /<method>`.
//!
//! - A call is sent once. After any [`TransportError`], the handler may or may not have run.
//! - A caller that drops its call, or whose time is up, closes the connection, and that drops the handler's future.
//! - Nothing limits the size of a message, because only holders of the key get to send one.

mod client;
mod message;
mod service;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use client::{CallError, Client, TransportError};
use http::StatusCode;
use meitner_wire::Key;
pub use message::{Encoded, Message, WithBytes};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use service::Service;

/// For a connection and its handshake, and then for the head of the request.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The status of an answer that holds the method's error, and not its response.
const REFUSED: StatusCode = StatusCode::UNPROCESSABLE_ENTITY;

/// All that a caller and a handler must agree on.
pub trait Method: 'static {
    /// Its name on the wire. A change of the types that an earlier release would misread needs a new name.
    const NAME: &'static str;
    /// For the whole call, connecting included.
    const TIME_LIMIT: Duration;

    type Request: Message;
    type Response: Message;
    type Error: Serialize + DeserializeOwned + Send + 'static;
}

/// Declares a [`Method`], as a unit struct that is given to [`Client::call`] and [`Service::method`].
#[macro_export]
macro_rules! method {
    (
        $(#[$attribute:meta])*
        $visibility:vis $method:ident {
            name: $name:literal,
            request: $request:ty,
            response: $response:ty,
            error: $error:ty,
            time_limit: $time_limit:expr $(,)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        $visibility struct $method;

        impl $crate::Method for $method {
            const NAME: &'static str = $name;
            const TIME_LIMIT: std::time::Duration = $time_limit;

            type Request = $request;
            type Response = $response;
            type Error = $error;
        }
    };
}

/// The label stands for this protocol, so a process that speaks another fails the handshake and is sent nothing.
fn handshake_key(platform_key: &Key) -> Key {
    platform_key.derive(&[b"rpc/1"])
}
