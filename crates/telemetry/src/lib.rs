//! Request ids, and the metrics and spans of a process. `docs/monitoring.md` describes them.
//!
//! Like the log, the metrics and the tracer belong to the process, so any crate records without being handed them.
//! This crate must not know the platform's other crates, nor where metrics and spans are sent.

mod metrics;
mod request_id;
mod share;
mod span;

pub use metrics::{Held, METRICS, Metrics};
pub use request_id::{REQUEST_ID, RequestId};
pub use share::share_series;
pub use span::{Attribute, Span, trace_with};

/// By convention, the status of a request whose client has left.
pub const CLIENT_LEFT: u16 = 499;

/// Has `work` count as part of the present request, though it runs in another task.
pub fn in_this_request<F: Future>(work: F) -> impl Future<Output = F::Output> {
    use opentelemetry::context::FutureExt;

    RequestId::current_or_new().scope(work.with_current_context())
}

/// A method as a label. Clients can make methods up, so unknown ones share a value.
pub fn method_name(method: &http::Method) -> &'static str {
    let known = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE"];
    known.into_iter().find(|&known| known == method).unwrap_or("OTHER")
}
