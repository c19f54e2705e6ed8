//! Options that mean the same wherever the platform runs.

mod builds;
mod console;
mod hostnames;
mod kafka;
mod login;
mod records;
mod telemetry;

use std::time::Duration;

use anyhow::{Context, ensure};
pub use builds::Builds;
use clap::Args;
pub use console::{ConsoleOptions, Sizes};
use hostnames::HostnameOptions;
pub use kafka::Kafka;
pub use login::LoginOptions;
use meitner_process::Descriptors;
use meitner_resources::quantity::{bytes, millicores};
use meitner_resources::{CellSize, MIN_CELL_BYTES, Quota};
use meitner_standalone::host_tools::certificates_in;
pub use telemetry::Telemetry;

/// A time such as `90s`, `5m` or `1h`. A bare number is seconds.
pub fn duration(text: &str) -> anyhow::Result<Duration> {
    if let Ok(seconds) = text.parse::<u32>() {
        return Ok(Duration::from_secs(seconds.into()));
    }
    let span = text.parse::<jiff::Span>();
    let signed = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    signed.and_then(Duration::try_from).ok().context("give a time such as 90s, 5m, 1h or 7d")
}

pub fn json<T: serde::de::DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text)
}

pub fn cell_memory(text: &str) -> anyhow::Result<u64> {
    let bytes = bytes(text)?;
    ensure!(bytes >= MIN_CELL_BYTES, "a cell needs at least 64Mi");
    Ok(bytes)
}

fn certificates(file_or_pem: &str) -> anyhow::Result<String> {
    let pem =
        if file_or_pem.contains("-----BEGIN") { file_or_pem.into() } else { std::fs::read_to_string(file_or_pem)? };
    let found = certificates_in(&pem);
    ensure!(!found.is_empty(), "it holds no certificate as PEM");
    Ok(found)
}

#[derive(Args)]
pub struct Trust {
    /// Certificates that builds, downloads, sign-in, ACME, S3, PostgreSQL and the usage webhook trust besides the system's: a PEM file, or its text
    #[arg(long, env = "MEITNER_CA_CERTIFICATES", hide_env_values = true, value_parser = certificates, value_name = "FILE")]
    ca_certificates: Option<String>,
}

impl Trust {
    pub fn certificates(&self) -> &str {
        self.ca_certificates.as_deref().unwrap_or_default()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Calls")]
pub struct Calls {
    /// How long an instance may be idle, unless its function says otherwise
    #[arg(long, env = "MEITNER_IDLE_TIMEOUT", default_value = "2m", value_parser = duration, value_name = "TIME")]
    idle_timeout: Duration,
    /// The largest request body that a function can be sent
    #[arg(long, env = "MEITNER_MAX_BODY", default_value = "128Mi", value_parser = bytes, value_name = "SIZE")]
    max_body: u64,
    /// The most calls that one tenant may have in flight in this process
    #[arg(long, env = "MEITNER_MAX_CALLS", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(1..), value_name = "COUNT")]
    max_calls: u32,
    /// How long a client's connection may be idle between requests. Keep it above your load balancer's
    #[arg(long, env = "MEITNER_KEEP_ALIVE", default_value = "620s", value_parser = duration, value_name = "TIME")]
    pub keep_alive: Duration,
    /// The most series that all functions together have in this process's /metrics
    #[arg(long, env = "MEITNER_MAX_FUNCTION_SERIES", default_value_t = 50_000, value_name = "COUNT")]
    max_function_series: usize,
    /// The proxies in front of this one whose X-Forwarded-* headers are believed, such as 10.1.0.0/16
    #[arg(long, env = "MEITNER_TRUSTED_PROXIES", value_delimiter = ',', value_parser = meitner_router::TrustedProxies::network, value_name = "CIDR")]
    trusted_proxies: Vec<ipnet::IpNet>,
    #[command(flatten)]
    pub hostnames: HostnameOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Cells")]
pub struct Cells {
    /// Stop a cell that has been without instances for so long, and put none to sleep
    #[arg(long, env = "MEITNER_CELL_IDLE_TIMEOUT", value_parser = duration, value_name = "TIME")]
    pub cell_idle_timeout: Option<Duration>,
    /// How long a cell may be without instances before it is put to sleep, or on Kubernetes stopped
    #[arg(long, env = "MEITNER_CELL_SLEEP_AFTER", default_value = "5m", value_parser = duration, value_name = "TIME")]
    cell_sleep_after: Duration,
    /// The most memory that a cell may use
    #[arg(long, env = "MEITNER_CELL_MEMORY", default_value = "768Mi", value_parser = cell_memory, value_name = "SIZE")]
    cell_memory: u64,
    /// The most CPUs that a cell may use
    #[arg(long, env = "MEITNER_CELL_CPU", default_value = "2", value_parser = millicores, value_name = "CPUS")]
    cell_cpu: u64,
    /// The memory that a cell requests
    #[arg(long, env = "MEITNER_CELL_MEMORY_REQUEST", default_value = "16Mi", value_parser = bytes, value_name = "SIZE")]
    cell_memory_request: u64,
    /// The CPUs that a cell requests
    #[arg(long, env = "MEITNER_CELL_CPU_REQUEST", default_value = "25m", value_parser = millicores, value_name = "CPUS")]
    cell_cpu_request: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Quota of each tenant")]
pub struct Quotas {
    /// Functions
    #[arg(long, env = "QUOTA_FUNCTIONS", default_value_t = 20, value_name = "COUNT")]
    quota_functions: u64,
    /// Packages
    #[arg(long, env = "QUOTA_PACKAGES", default_value_t = 40, value_name = "COUNT")]
    quota_packages: u64,
    /// HTTP triggers
    #[arg(long, env = "QUOTA_HTTPTRIGGERS", default_value_t = 20, value_name = "COUNT")]
    quota_httptriggers: u64,
    /// Time triggers
    #[arg(long, env = "QUOTA_TIMETRIGGERS", default_value_t = 20, value_name = "COUNT")]
    quota_timetriggers: u64,
    /// Secrets
    #[arg(long, env = "QUOTA_SECRETS", default_value_t = 50, value_name = "COUNT")]
    quota_secrets: u64,
    /// API tokens
    #[arg(long, env = "QUOTA_TOKENS", default_value_t = 50, value_name = "COUNT")]
    quota_tokens: u64,
    /// Objects of each other kind
    #[arg(long, env = "QUOTA_OTHER_OBJECTS", default_value_t = 50, value_name = "COUNT")]
    quota_other_objects: u64,
    /// The size of all its archives
    #[arg(long, env = "QUOTA_STORAGE", default_value = "1Gi", value_parser = bytes, value_name = "SIZE")]
    quota_storage: u64,
    /// The size of the logs that are kept
    #[arg(long, env = "QUOTA_LOGS", default_value = "16Mi", value_parser = bytes, value_name = "SIZE")]
    quota_logs: u64,
    /// The size of all its keys and values
    #[arg(long, env = "QUOTA_STATE", default_value = "256Mi", value_parser = bytes, value_name = "SIZE")]
    quota_state: u64,
    /// The size of all its volumes
    #[arg(long, env = "QUOTA_VOLUMES", default_value = "2Gi", value_parser = bytes, value_name = "SIZE")]
    quota_volumes: u64,
    /// Cells
    #[arg(long, env = "QUOTA_PODS", default_value_t = 30, value_name = "COUNT")]
    quota_pods: u64,
    /// The CPU requests of all its cells
    #[arg(long, env = "QUOTA_REQ_CPU", default_value = "1", value_parser = millicores, value_name = "CPUS")]
    quota_req_cpu: u64,
    /// The CPU limits of all its cells
    #[arg(long, env = "QUOTA_LIM_CPU", default_value = "12", value_parser = millicores, value_name = "CPUS")]
    quota_lim_cpu: u64,
    /// The memory requests of all its cells
    #[arg(long, env = "QUOTA_REQ_MEM", default_value = "2Gi", value_parser = bytes, value_name = "SIZE")]
    quota_req_mem: u64,
    /// The memory limits of all its cells
    #[arg(long, env = "QUOTA_LIM_MEM", default_value = "6Gi", value_parser = bytes, value_name = "SIZE")]
    quota_lim_mem: u64,
}

impl Calls {
    pub fn settings(&self) -> meitner_router::Settings {
        let half = Descriptors::of_process().half_of_connections();
        meitner_router::Settings {
            idle_timeout: self.idle_timeout,
            max_body_bytes: self.max_body,
            max_calls: self.max_calls.min(half.try_into().unwrap_or(u32::MAX)),
            max_sockets: half,
            max_series: self.max_function_series,
            hostnames: self.hostnames.settings(),
            trusted_proxies: meitner_router::TrustedProxies(self.trusted_proxies.clone()),
        }
    }
}

impl Cells {
    pub fn size(&self) -> CellSize {
        CellSize {
            requested_millicores: self.cell_cpu_request.min(self.cell_cpu),
            max_millicores: self.cell_cpu,
            requested_bytes: self.cell_memory_request.min(self.cell_memory),
            max_bytes: self.cell_memory,
        }
    }

    pub fn settings(&self, quota: &Quota, calls: &Calls) -> anyhow::Result<meitner_controller::Settings> {
        ensure!(
            quota.cells(&self.size()) > 0,
            "not one cell fits the quota; raise the --quota-* options or lower the --cell-* ones"
        );
        Ok(meitner_controller::Settings {
            cell_idle_timeout: self.cell_idle_timeout.unwrap_or(self.cell_sleep_after),
            quota: *quota,
            cell: self.size(),
            idle_timeout: calls.idle_timeout,
        })
    }
}

impl Quotas {
    pub fn quota(&self) -> Quota {
        Quota {
            functions: self.quota_functions,
            packages: self.quota_packages,
            http_triggers: self.quota_httptriggers,
            time_triggers: self.quota_timetriggers,
            secrets: self.quota_secrets,
            tokens: self.quota_tokens,
            other_objects: self.quota_other_objects,
            stored_bytes: self.quota_storage,
            log_bytes: self.quota_logs,
            state_bytes: self.quota_state,
            volume_bytes: self.quota_volumes,
            pods: self.quota_pods,
            requested_millicores: self.quota_req_cpu,
            max_millicores: self.quota_lim_cpu,
            requested_bytes: self.quota_req_mem,
            max_bytes: self.quota_lim_mem,
        }
    }
}
