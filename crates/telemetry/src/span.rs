//! Spans, and the W3C headers that tie them to the caller's and the function's.

use std::sync::OnceLock;

use http::HeaderMap;
use opentelemetry::Context;
pub use opentelemetry::KeyValue as Attribute;
use opentelemetry::context::FutureExt;
use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;

use crate::RequestId;

/// For each of `traceparent` and `tracestate`. The standard asks that this much be passed on.
const MAX_HEADER_BYTES: usize = 512;

static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Turns tracing on, for the rest of the process's life.
pub fn trace_with(tracer: SdkTracer) {
    let _ = TRACER.set(tracer);
}

pub struct Span(Context);

impl Span {
    /// A child of the span that this task is in, or else of the one that the headers name. `None` if tracing is off.
    pub fn begin(headers: &HeaderMap, is_event: bool, name: impl FnOnce() -> String) -> Option<Self> {
        let tracer = TRACER.get()?;
        let mut parent = Context::current();
        if !parent.has_active_span() {
            parent = TraceContextPropagator::new().extract_with_context(&parent, &Incoming(headers));
        }
        let kind = if is_event { SpanKind::Consumer } else { SpanKind::Server };
        let span = SpanBuilder::from_name(name()).with_kind(kind).start_with_context(tracer, &parent);
        let span = Self(parent.with_span(span));
        span.describe(|| RequestId::current().map(|id| Attribute::new("meitner.request_id", id.to_string())));
        Some(span)
    }

    /// The attributes are made only if the span is sampled.
    pub fn describe<A: IntoIterator<Item = Attribute>>(&self, attributes: impl FnOnce() -> A) {
        if self.0.span().is_recording() {
            self.0.span().set_attributes(attributes());
        }
    }

    /// Makes this the parent for whoever gets the headers.
    pub fn pass_on(&self, headers: &mut HeaderMap) {
        TraceContextPropagator::new().inject_context(&self.0, &mut Outgoing(headers));
    }

    /// Makes this the parent of the spans that `work` begins.
    pub fn around<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        work.with_context(self.0.clone())
    }

    /// `failure` is a kind, and never a message, which could quote a tenant's code.
    pub fn end(&self, status: u16, failure: Option<&'static str>) {
        let span = self.0.span();
        span.set_attribute(Attribute::new("http.response.status_code", i64::from(status)));
        if let Some(kind) = failure.map(String::from).or_else(|| (status >= 500).then(|| status.to_string())) {
            span.set_attribute(Attribute::new("error.type", kind));
            span.set_status(Status::error(""));
        }
        span.end();
    }
}

struct Incoming<'a>(&'a HeaderMap);

impl Extractor for Incoming<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).filter(|value| value.len() <= MAX_HEADER_BYTES)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(http::HeaderName::as_str).collect()
    }
}

struct Outgoing<'a>(&'a mut HeaderMap);

impl Injector for Outgoing<'_> {
    fn set(&mut self, name: &str, value: String) {
        self.0.remove(name);
        if !value.is_empty()
            && let Ok(name) = http::HeaderName::try_from(name)
            && let Ok(value) = value.try_into()
        {
            // A map that is full goes without the header.
            let _ = self.0.try_insert(name, value);
        }
    }
}
