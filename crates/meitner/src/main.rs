//! The `meitner` binary. It reads the command line and wires the crates together, and holds no logic of its own.

mod cluster;
mod control;
mod dev;
#[cfg(test)]
mod examples;
mod options;
mod standalone;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use meitner_cli::examples;
use meitner_entrypoints::{self as entrypoints, pod, sidecar};
use meitner_process::logs::{self, Format};
use meitner_process::traces;
use meitner_runtimes::{BINARY_COMMAND, JOB_COMMAND};
use meitner_sandbox::shim;
use options::Telemetry;

#[global_allocator]
static ALLOCATOR: meitner_profiles::Allocator = meitner_profiles::Allocator;

/// A multi-tenant function platform
#[derive(Parser)]
#[command(version, after_help = examples!["serve --demo", "login localhost:8080", "deploy hello.py"])]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<meitner_cli::CommandLine>),
    /// Run a file or a folder on this machine, and reload it at each save
    #[command(after_help = "Example:\n  meitner dev hello.py\n  curl localhost:8000")]
    Dev(Box<dev::Options>),
    /// Run the whole platform on this machine
    #[command(after_help = "Example:\n  meitner serve --demo")]
    Serve(Box<standalone::Options>),
    /// Set the platform up as a service of systemd, and start it. It takes every option of `serve`
    #[command(
        after_help = "Examples:\n  sudo meitner install\n  sudo meitner install --user meitner --listen 0.0.0.0:8080"
    )]
    Install(meitner_service::Install<standalone::Options>),
    /// Copy all the data of a standalone server or a cluster, also while it runs
    #[command(after_help = examples!["backup /var/backups/meitner-monday", "backup monday --cluster"])]
    Backup(meitner_backup::Backup),
    /// Put a cluster's backup into a new installation
    #[command(after_help = examples!["restore monday --context new-cluster"])]
    Restore(meitner_backup::Restore),
    /// Manage tenants, as the operator
    #[command(after_help = "Examples:\n  meitner tenant list\n  meitner tenant suspend team@example.com --cluster")]
    Tenant(Box<meitner_cli::operator::Options>),
    /// Check this host, or a cluster, before and after an install or upgrade. It leaves nothing changed
    #[command(after_help = "Examples:\n  meitner doctor\n  meitner doctor --cluster --context production")]
    Doctor(meitner_doctor::Options),
    /// Run the router of a Kubernetes installation
    #[command(after_help = examples!["router --namespace meitner --pod-ip 10.0.0.7 --key-secret meitner-keys"])]
    Router(cluster::router::Options),
    /// Run the controller of a Kubernetes installation
    #[command(after_help = examples!["controller --namespace meitner --pod-ip 10.0.0.7 --key-secret meitner-keys --pod-name controller-0 --installation meitner --runtime-images {}"])]
    Controller(cluster::controller::Options),
    /// Run the console of a Kubernetes installation
    #[command(after_help = examples!["console --namespace meitner --pod-ip 10.0.0.7 --key-secret meitner-keys --data-dir /var/lib/meitner"])]
    Console(cluster::console::Options),
    /// Print the CustomResourceDefinitions
    #[command(after_help = examples!["crds | kubectl apply --server-side -f -"])]
    Crds,
    /// Run the agent in a cell's pod
    #[command(hide = true)]
    Agent(pod::Options),
    /// Run the agent beside a tenant's own image
    #[command(hide = true)]
    Sidecar(sidecar::Options),
    /// Print the log of the function that this pod stands for
    #[command(hide = true)]
    PrintLog { console: String },
    /// Pass on the requests of the KEDA connector in this pod
    #[command(hide = true)]
    Relay,
    #[command(name = sidecar::PROXY_COMMAND, hide = true)]
    Proxy { port: u16, protocol: Option<u8> },
    #[command(name = JOB_COMMAND, hide = true)]
    Job,
    #[command(name = BINARY_COMMAND, hide = true)]
    Binary,
    #[command(name = meitner_wire::Native::SERVER_COMMAND, hide = true)]
    Server,
    #[command(name = meitner_wire::Native::SITE_COMMAND, hide = true)]
    Site,
    #[command(name = meitner_wire::Native::RELEASE_COMMAND, hide = true)]
    Release,
    #[command(name = meitner_wire::job::VOLUME_COMMAND, hide = true)]
    CopyVolume { root: std::path::PathBuf, staging: std::path::PathBuf },
}

fn main() -> ExitCode {
    // First of all, because a shim must have one thread and nothing else set up.
    if std::env::args_os().nth(1).is_some_and(|argument| argument == shim::COMMAND) {
        return shim::run(|confined| report(entrypoints::run_confined(confined)));
    }
    report(match meitner_cli::parse::<Cli>().command {
        Command::Client(command_line) => {
            use_ring();
            return command_line.run(meitner_cli::reference::definition::<Cli>);
        }
        Command::Serve(options) => {
            return run_role("standalone", options.telemetry.clone(), standalone::serve(*options));
        }
        Command::Router(options) => {
            return run_role("router", options.role.telemetry.clone(), cluster::router::serve(options));
        }
        Command::Controller(options) => {
            return run_role("controller", options.role.telemetry.clone(), cluster::controller::serve(options));
        }
        Command::Console(options) => {
            return run_role("console", options.role.telemetry.clone(), cluster::console::serve(options));
        }
        Command::Install(options) => options.run(meitner_standalone::host_tools::variables()).map_err(Into::into),
        Command::Backup(options) => run(async { Ok(options.run().await?) }),
        Command::Restore(options) => run(async { Ok(options.run().await?) }),
        Command::Tenant(options) => {
            use_ring();
            return options.run();
        }
        Command::Dev(options) => block_on(dev::run(*options)),
        Command::Doctor(options) => run(meitner_doctor::run(options)),
        Command::Crds => cluster::print_crds(),
        Command::Agent(options) => pod::run(options),
        Command::Sidecar(options) => sidecar::run(options),
        Command::PrintLog { console } => entrypoints::print_log(console),
        Command::Relay => run(meitner_cluster::relay::serve()),
        Command::Proxy { port, protocol } => entrypoints::run_proxy(port, protocol),
        Command::Job => entrypoints::run_job(),
        Command::Binary => entrypoints::run_binary(),
        Command::Server => entrypoints::run_server(),
        Command::Release => entrypoints::run_release(),
        Command::CopyVolume { root, staging } => entrypoints::run_volume(root, staging),
        Command::Site => entrypoints::run_site(),
    })
}

fn run(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let _flush = logs::start(Format::Text);
    block_on(command)
}

fn run_role(role: &'static str, telemetry: Telemetry, server: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    meitner_profiles::sample_allocations();
    let format = telemetry.log_format();
    let flush = logs::start(format);
    meitner_telemetry::METRICS.name_role(role);
    let outcome = block_on(async {
        let _tracing = traces::start(&telemetry.traces(), role)?;
        server.await
    });
    // The log is flushed first, so that the error is its last line.
    drop(flush);
    report_as(format, outcome)
}

fn block_on(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    use_ring();
    meitner_process::allow_many_files();
    let runtime = meitner_process::runtime()?;
    let outcome = runtime.block_on(server);
    runtime.shutdown_background();
    outcome
}

fn use_ring() {
    #[expect(deprecated, reason = "the Kubernetes client uses it too, and one TLS stack is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn report(outcome: anyhow::Result<()>) -> ExitCode {
    report_as(Format::Text, outcome)
}

fn report_as(format: Format, outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "{}", logs::fatal_line(format, format_args!("{error:#}")));
    ExitCode::FAILURE
}
