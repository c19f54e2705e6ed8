//! The `meitner` binary. It reads the command line and wires the crates together.

mod admin;
mod agent;
mod cluster;
mod control;
mod descriptors;
mod dev;
mod doctor;
#[cfg(test)]
mod examples;
mod http;
mod options;
mod process;
mod standalone;
mod telemetry;
mod tenant;
mod tls;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use meitner_cli::examples;
use meitner_runtimes::{BINARY_COMMAND, JOB_COMMAND};
use meitner_sandbox::keeper;
use telemetry::logs::{self, Format};

/// The C library's allocator keeps more of what a burst of tenants or calls made it take.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Copy a standalone server's data, also while it runs
    #[command(after_help = examples!["backup /var/backups/meitner-monday"])]
    Backup(standalone::backup::Options),
    /// Manage tenants, as the operator
    #[command(after_help = "Examples:\n  meitner tenant list\n  meitner tenant suspend team@example.com --cluster")]
    Tenant(Box<tenant::Options>),
    /// Check this host, or a cluster, before and after an install or upgrade. It changes nothing
    #[command(after_help = "Examples:\n  meitner doctor\n  meitner doctor --cluster --context production")]
    Doctor(doctor::Options),
    /// Run the router of a Kubernetes installation
    #[command(after_help = examples!["router --namespace meitner --pod-ip 10.0.0.7 --key-file /etc/meitner/key"])]
    Router(cluster::router::Options),
    /// Run the controller of a Kubernetes installation
    #[command(after_help = examples!["controller --namespace meitner --pod-ip 10.0.0.7 --key-file /etc/meitner/key --pod-name controller-0 --installation meitner --runtime-images {}"])]
    Controller(cluster::controller::Options),
    /// Run the console of a Kubernetes installation
    #[command(after_help = examples!["console --namespace meitner --pod-ip 10.0.0.7 --key-file /etc/meitner/key --data-dir /var/lib/meitner"])]
    Console(cluster::console::Options),
    /// Print the CustomResourceDefinitions
    #[command(after_help = examples!["crds | kubectl apply --server-side -f -"])]
    Crds,
    /// Run the agent in a cell's pod
    #[command(hide = true)]
    Agent(agent::pod::Options),
    /// Run the agent beside a tenant's own image
    #[command(hide = true)]
    Sidecar(agent::sidecar::Options),
    /// Pass on the requests of the KEDA connector in this pod
    #[command(hide = true)]
    Relay,
    #[command(name = agent::sidecar::PROXY_COMMAND, hide = true)]
    Proxy { port: u16, protocol: Option<u8> },
    #[command(name = JOB_COMMAND, hide = true)]
    Job,
    #[command(name = BINARY_COMMAND, hide = true)]
    Binary,
}

fn main() -> ExitCode {
    // First of all, because a keeper must have one thread and nothing else set up.
    if std::env::args_os().nth(1).is_some_and(|argument| argument == keeper::COMMAND) {
        return keeper::run(|confined| report(agent::run_confined(confined)));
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
        Command::Backup(options) => standalone::backup::run(options),
        Command::Tenant(options) => run(tenant::run(*options)),
        Command::Dev(options) => block_on(dev::run(*options)),
        Command::Doctor(options) => run(doctor::run(options)),
        Command::Crds => cluster::print_crds(),
        Command::Agent(options) => agent::pod::run(options),
        Command::Sidecar(options) => agent::sidecar::run(options),
        Command::Relay => run(cluster::relay::serve()),
        Command::Proxy { port, protocol } => agent::run_proxy(port, protocol),
        Command::Job => agent::run_instance(meitner_native::job::serve),
        Command::Binary => agent::run_instance(meitner_native::binary::serve),
    })
}

fn run(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let _flush = logs::start(Format::Text);
    block_on(command)
}

fn run_role(
    role: &'static str,
    options: telemetry::Options,
    server: impl Future<Output = anyhow::Result<()>>,
) -> ExitCode {
    let flush = logs::start(options.log_format);
    meitner_telemetry::METRICS.name_role(role);
    let outcome = block_on(async {
        let _tracing = options.traces.start(role)?;
        server.await
    });
    drop(flush);
    report_as(options.log_format, outcome)
}

fn block_on(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    use_ring();
    process::allow_many_files();
    let runtime = process::runtime()?;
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
    let _ = writeln!(std::io::stderr(), "{}", logs::last_words(format, &error));
    ExitCode::FAILURE
}
