//! Sends spans to a collector, as OTLP over HTTP. The library reads the `OTEL_*` variables that are not named here.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use meitner_telemetry::METRICS;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, SpanData, SpanExporter};
use url::Url;

const GRPC_PORT: u16 = 4317;
/// How long a process that is ending waits for the collector.
const LAST_EXPORT: Duration = Duration::from_secs(3);

#[derive(Args, Clone)]
#[group(id = "traces")]
pub struct Options {
    /// A collector that takes OTLP over HTTP, such as http://localhost:4318. Without one nothing is traced
    #[arg(long, env = "OTEL_EXPORTER_OTLP_ENDPOINT", hide_env_values = true, value_name = "URL")]
    otlp_endpoint: Option<String>,
    /// The same as a whole URL, to which /v1/traces is not added
    #[arg(long, env = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", hide_env_values = true, value_name = "URL")]
    otlp_traces_endpoint: Option<String>,
    /// Which requests are traced. Those with `parentbased` follow a caller that has decided
    #[arg(long, env = "OTEL_TRACES_SAMPLER", default_value = "parentbased_always_on", value_name = "NAME")]
    traces_sampler: String,
    /// The share that a `traceidratio` sampler traces, from 0 to 1
    #[arg(long, env = "OTEL_TRACES_SAMPLER_ARG", default_value = "1", value_name = "SHARE")]
    traces_sampler_arg: String,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Rule {
    AlwaysOn,
    AlwaysOff,
    Traceidratio,
}

/// Sends the last spans when dropped.
pub struct Tracing(SdkTracerProvider);

impl Drop for Tracing {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(LAST_EXPORT);
    }
}

/// The standard takes an empty variable for one that is not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

// The options are read only here, so that variables meant for other programs stop no server that does not trace.
impl Options {
    pub fn start(&self, role: &str) -> anyhow::Result<Option<Tracing>> {
        let is = |name, value: &str| variable(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        let Some(url) = self.url()? else { return Ok(None) };
        let protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
        if url.port() == Some(GRPC_PORT) || protocol.is_some_and(|protocol| protocol != "http/protobuf") {
            tracing::warn!("spans are sent as http/protobuf and never by gRPC; collectors take that on port 4318");
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http();
        let exporter = exporter.with_protocol(Protocol::HttpBinary).with_endpoint(url).build();
        let exporter = Watched { exporter: exporter.context("cannot send traces")?, is_failing: false.into() };
        let provider = SdkTracerProvider::builder().with_sampler(self.sampler()?).with_resource(resource(role));
        let provider = provider.with_batch_exporter(exporter).build();
        meitner_telemetry::trace_with(provider.tracer("meitner"));
        Ok(Some(Tracing(provider)))
    }

    fn url(&self) -> anyhow::Result<Option<Url>> {
        let given = |url: &Option<String>| url.clone().filter(|url| !url.is_empty());
        let below = |base: String| format!("{}/v1/traces", base.trim_end_matches('/'));
        let Some(url) = given(&self.otlp_traces_endpoint).or(given(&self.otlp_endpoint).map(below)) else {
            return Ok(None);
        };
        let url = url.parse().ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https"));
        url.context("the OTLP endpoint must be a URL such as http://localhost:4318").map(Some)
    }

    fn sampler(&self) -> anyhow::Result<Sampler> {
        let name = Some(self.traces_sampler.as_str()).filter(|it| !it.is_empty()).unwrap_or("parentbased_always_on");
        let of_roots = name.strip_prefix("parentbased_");
        let rule = Rule::from_str(of_roots.unwrap_or(name), true).ok();
        let sampler = match rule.context(
            "the sampler of traces must be always_on, always_off or traceidratio, with or without parentbased_ before it",
        )? {
            Rule::AlwaysOn => Sampler::AlwaysOn,
            Rule::AlwaysOff => Sampler::AlwaysOff,
            Rule::Traceidratio => {
                let share = self.traces_sampler_arg.parse().ok().filter(|share| (0.0..=1.0).contains(share));
                Sampler::TraceIdRatioBased(share.context("the share of traces must be a number from 0 to 1")?)
            }
        };
        Ok(if of_roots.is_some() { Sampler::ParentBased(Box::new(sampler)) } else { sampler })
    }
}

fn resource(role: &str) -> Resource {
    let name = variable("OTEL_SERVICE_NAME").map(Into::into);
    let name = name.or_else(|| EnvResourceDetector::new().detect().get(&Key::new("service.name")));
    Resource::builder()
        .with_service_name(name.unwrap_or_else(|| format!("meitner-{role}").into()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(variable("POD_NAME").map(|pod| KeyValue::new("k8s.pod.name", pod)))
        .build()
}

/// The library drops a batch that it cannot send without a word.
#[derive(Debug)]
struct Watched {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        METRICS.span_export_failures.inc_by(outcome.is_err().into());
        match (&outcome, self.is_failing.swap(outcome.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::warn!("spans are lost until the collector takes them again: {error}"),
            (Ok(()), true) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
