//! A call in the platform's own metrics, and as a span.

use std::time::Instant;

use axum::extract::Request;
use axum::response::Response;
use meitner_resources::Object;
use meitner_telemetry::{Attribute, CLIENT_LEFT, Held, METRICS, Span, method_name};
use meitner_wire::{Failure, FailureKind};

use super::{FromTrigger, was_cold};
use crate::{Target, error};

/// It is recorded when dropped, so also if the client leaves first.
pub struct Observed {
    began: Instant,
    span: Option<Span>,
    status: u16,
    failure: Option<&'static str>,
    was_cold: bool,
    _in_flight: Held,
}

impl Observed {
    pub fn begin(target: &Target, route: &str, request: &mut Request) -> Self {
        let function = &target.function;
        let trigger = request.extensions().get::<FromTrigger>();
        let span = Span::begin(request.headers(), trigger.is_some(), || function.name().into());
        if let Some(span) = &span {
            span.describe(|| {
                [
                    Attribute::new("meitner.namespace", function.namespace().to_owned()),
                    Attribute::new("faas.name", function.name().to_owned()),
                    Attribute::new("faas.trigger", trigger.map_or("http", kind_of_trigger)),
                    Attribute::new("http.request.method", method_name(request.method())),
                ]
            });
            span.describe(|| (!route.is_empty()).then(|| Attribute::new("http.route", route.to_owned())));
            span.pass_on(request.headers_mut());
        }
        let in_flight = Held::new(&METRICS.calls_in_flight);
        Self { began: Instant::now(), span, status: CLIENT_LEFT, failure: None, was_cold: false, _in_flight: in_flight }
    }

    pub fn end(mut self, answer: &Result<Response, Failure>) {
        self.status = answer.as_ref().map_or_else(error::status_of, Response::status).as_u16();
        match answer {
            Ok(response) => self.was_cold = was_cold(response),
            Err(failure) => self.failure = Some(name_of(failure.kind)),
        }
    }
}

impl Drop for Observed {
    fn drop(&mut self) {
        let seconds = self.began.elapsed().as_secs_f64();
        let class = match self.status {
            ..200 => "1xx",
            200..300 => "2xx",
            300..400 => "3xx",
            400..500 => "4xx",
            _ => "5xx",
        };
        METRICS.calls.of(class).inc();
        METRICS.call_seconds.observe(seconds);
        if self.was_cold {
            METRICS.cold_start_seconds.observe(seconds);
        }
        if let Some(kind) = self.failure {
            METRICS.call_failures.of(kind).inc();
        }
        if let Some(span) = &self.span {
            span.describe(|| [Attribute::new("faas.coldstart", self.was_cold)]);
            span.end(self.status, self.failure);
        }
    }
}

/// In OpenTelemetry's words.
fn kind_of_trigger(FromTrigger(headers): &FromTrigger) -> &'static str {
    match headers.first() {
        Some((name, _)) if name.starts_with("x-fission-timer-") => "timer",
        Some((name, _)) if name.starts_with("x-fission-mqtrigger-") => "pubsub",
        Some((super::queued::ID, _)) => "other",
        _ => "datasource",
    }
}

fn name_of(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Load => "load",
        FailureKind::OutOfMemory => "out_of_memory",
        FailureKind::Timeout => "timeout",
        FailureKind::Overloaded => "overloaded",
        FailureKind::Unavailable => "unavailable",
        FailureKind::BadRequest => "bad_request",
        FailureKind::TooLarge => "too_large",
        FailureKind::Suspended => "suspended",
        FailureKind::Crash => "crash",
    }
}
