use clap::{Args, ValueEnum};
use meitner_process::{logs, traces};

#[derive(Args, Clone)]
#[command(next_help_heading = "Logs and traces")]
pub struct Telemetry {
    /// How the server's own log is written to stderr
    #[arg(long, env = "MEITNER_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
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
enum LogFormat {
    Text,
    /// One object on each line
    Json,
}

impl Telemetry {
    pub fn log_format(&self) -> logs::Format {
        match self.log_format {
            LogFormat::Text => logs::Format::Text,
            LogFormat::Json => logs::Format::Json,
        }
    }

    pub fn traces(self) -> traces::Settings {
        traces::Settings {
            endpoint: self.otlp_endpoint.unwrap_or_default(),
            traces_endpoint: self.otlp_traces_endpoint.unwrap_or_default(),
            sampler: self.traces_sampler,
            sampler_argument: self.traces_sampler_arg,
        }
    }
}
