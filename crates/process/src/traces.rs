//! Sends spans to a collector, as OTLP over HTTP. The library reads the `OTEL_*` variables that are not named here.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use meitner_telemetry::METRICS;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{ExporterBuildError, Protocol, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, SpanData, SpanExporter};
use url::Url;

const GRPC_PORT: u16 = 4317;
/// How long a process that is ending waits for the collector.
const LAST_EXPORT_TIMEOUT: Duration = Duration::from_secs(3);

/// These stay text until a process traces, so that variables meant for other programs stop no server that does not.
/// As the standard says, an empty value is one that is not set.
pub struct Settings {
    /// `/v1/traces` is added to it.
    pub endpoint: String,
    /// A whole URL, which comes first.
    pub traces_endpoint: String,
    pub sampler: String,
    pub sampler_argument: String,
}

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("the OTLP endpoint must be a URL such as http://localhost:4318")]
    Endpoint,
    #[error(
        "the sampler of traces must be always_on, always_off or traceidratio, with or without parentbased_ before it"
    )]
    Sampler,
    #[error("the share of traces must be a number from 0 to 1")]
    Share,
    #[error("cannot send traces")]
    Exporter(#[source] ExporterBuildError),
}

/// Sends the last spans when dropped.
pub struct Tracing(SdkTracerProvider);

impl Drop for Tracing {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(LAST_EXPORT_TIMEOUT);
    }
}

/// `None` if nothing is to be traced.
pub fn start(settings: &Settings, role: &str) -> Result<Option<Tracing>, TraceError> {
    if variable_is("OTEL_SDK_DISABLED", "true") || variable_is("OTEL_TRACES_EXPORTER", "none") {
        return Ok(None);
    }
    let Some(url) = settings.url()? else { return Ok(None) };
    let protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
    if url.port() == Some(GRPC_PORT) || protocol.is_some_and(|protocol| protocol != "http/protobuf") {
        tracing::warn!("spans are sent as http/protobuf and never by gRPC; collectors take that on port 4318");
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(url)
        .build()
        .map_err(TraceError::Exporter)?;
    let provider = SdkTracerProvider::builder()
        .with_sampler(settings.sampler()?)
        .with_resource(resource(role))
        .with_batch_exporter(ReportingExporter { exporter, is_failing: false.into() })
        .build();
    meitner_telemetry::trace_with(provider.tracer("meitner"));
    Ok(Some(Tracing(provider)))
}

impl Settings {
    fn url(&self) -> Result<Option<Url>, TraceError> {
        let text = if !self.traces_endpoint.is_empty() {
            self.traces_endpoint.clone()
        } else if !self.endpoint.is_empty() {
            format!("{}/v1/traces", self.endpoint.trim_end_matches('/'))
        } else {
            return Ok(None);
        };
        match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
            _ => Err(TraceError::Endpoint),
        }
    }

    fn sampler(&self) -> Result<Sampler, TraceError> {
        let name = if self.sampler.is_empty() { "parentbased_always_on" } else { &self.sampler };
        match name.strip_prefix("parentbased_") {
            Some(of_roots) => Ok(Sampler::ParentBased(Box::new(self.plain_sampler(of_roots)?))),
            None => self.plain_sampler(name),
        }
    }

    fn plain_sampler(&self, name: &str) -> Result<Sampler, TraceError> {
        match name.to_ascii_lowercase().as_str() {
            "always_on" => Ok(Sampler::AlwaysOn),
            "always_off" => Ok(Sampler::AlwaysOff),
            "traceidratio" => match self.sampler_argument.parse() {
                Ok(share @ 0.0..=1.0) => Ok(Sampler::TraceIdRatioBased(share)),
                _ => Err(TraceError::Share),
            },
            _ => Err(TraceError::Sampler),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn variable_is(name: &str, wanted: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case(wanted))
}

fn resource(role: &str) -> Resource {
    let service_name = variable("OTEL_SERVICE_NAME")
        .map(Into::into)
        .or_else(|| EnvResourceDetector::new().detect().get(&Key::new("service.name")))
        .unwrap_or_else(|| format!("meitner-{role}").into());
    Resource::builder()
        .with_service_name(service_name)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(variable("POD_NAME").map(|pod| KeyValue::new("k8s.pod.name", pod)))
        .build()
}

/// Counts and logs failures, because the library silently drops a batch that it cannot send.
#[derive(Debug)]
struct ReportingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for ReportingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        let was_failing = self.is_failing.swap(outcome.is_err(), Ordering::Relaxed);
        if let Err(error) = &outcome {
            METRICS.span_export_failures.inc();
            if !was_failing {
                tracing::warn!("spans are lost until the collector takes them again: {error}");
            }
        } else if was_failing {
            tracing::info!("the collector takes spans again");
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
