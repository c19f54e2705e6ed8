//! Serves HTTP/1.1, and over TLS also HTTP/2, within a limit of connections, and drains. Every call passes through here.
//!
//! It does not know what a request means, or which port it serves: a [`Handler`] answers.

mod connection;
mod counted;
mod http2;
mod listener;
mod multiplexed;
mod request;
mod servers;
mod tls;

use axum::extract::Request;
use axum::response::Response;
pub use connection::serve_stream;
pub use listener::{ListenError, accept, listen};
pub use multiplexed::serve_multiplexed;
pub use servers::Servers;
pub use tls::{FileCertificate, Tls, TlsError, TlsFiles};

/// Answers requests. It is cloned for each.
pub trait Handler: Clone + Send + Sync + 'static {
    fn handle(self, request: Request) -> impl Future<Output = Response> + Send;
}

impl<F, A> Handler for F
where
    F: FnOnce(Request) -> A + Clone + Send + Sync + 'static,
    A: Future<Output = Response> + Send,
{
    fn handle(self, request: Request) -> impl Future<Output = Response> + Send {
        self(request)
    }
}
