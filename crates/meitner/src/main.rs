//! The `meitner` binary. It reads the command line and wires the crates together.

mod admin;
mod agent;
mod cluster;
mod doctor;
mod http;
mod options;
mod process;
mod standalone;
mod tenant;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use meitner_runtimes::{BINARY_COMMAND, JOB_COMMAND};
use meitner_sandbox::keeper;
use tracing_appender::non_blocking::NonBlockingBuilder;

/// The C library's allocator keeps more of what a burst of tenants or calls made it take.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LOG_BACKLOG_LINES: usize = 4096;

/// A multi-tenant function platform
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<meitner_cli::Invocation>),
    /// Run the whole platform on this machine
    #[command(after_help = "Example:\n  meitner serve --demo")]
    Serve(Box<standalone::Options>),
    /// Manage tenants, as the operator
    #[command(after_help = "Examples:\n  meitner tenant list\n  meitner tenant suspend team@example.com --cluster")]
    Tenant(Box<tenant::Options>),
    /// Check this host, or a cluster, before and after an install or upgrade. It changes nothing
    #[command(after_help = "Examples:\n  meitner doctor\n  meitner doctor --cluster --context production")]
    Doctor(doctor::Options),
    /// Run the router of a Kubernetes installation
    Router(cluster::router::Options),
    /// Run the controller of a Kubernetes installation
    Controller(cluster::controller::Options),
    /// Run the console of a Kubernetes installation
    Console(cluster::console::Options),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Run the agent in a cell's pod
    #[command(hide = true)]
    Agent(agent::pod::Options),
    /// Run the agent beside a tenant's own image
    #[command(hide = true)]
    Sidecar(agent::sidecar::Options),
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
        Command::Client(invocation) => {
            use_ring();
            return invocation.run(Cli::command);
        }
        Command::Serve(options) => run(standalone::serve(*options)),
        Command::Router(options) => run(cluster::router::serve(options)),
        Command::Controller(options) => run(cluster::controller::serve(options)),
        Command::Console(options) => run(cluster::console::serve(options)),
        Command::Tenant(options) => run(tenant::run(*options)),
        Command::Doctor(options) => run(doctor::run(options)),
        Command::Crds => cluster::print_crds(),
        Command::Agent(options) => agent::pod::run(options),
        Command::Sidecar(options) => agent::sidecar::run(options),
        Command::Proxy { port, protocol } => {
            agent::run_instance(|socket| meitner_native::proxy::serve(socket, port, protocol))
        }
        Command::Job => agent::run_instance(meitner_native::job::serve),
        Command::Binary => agent::run_instance(meitner_native::binary::serve),
    })
}

fn run(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // On a thread of its own, and lossy: a reader that falls behind must not hold up calls.
    let (log, _flush) = NonBlockingBuilder::default().buffered_lines_limit(LOG_BACKLOG_LINES).finish(std::io::stderr());
    // What goes wrong with Kafka is told to the trigger's owner, and its client would log each attempt.
    let levels = Targets::new().with_default(LevelFilter::INFO).with_target("krafka", LevelFilter::OFF);
    tracing_subscriber::fmt().with_writer(log).with_target(false).finish().with(levels).init();
    use_ring();
    process::allow_many_files();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(server);
    runtime.shutdown_background();
    outcome
}

fn use_ring() {
    #[expect(deprecated, reason = "the Kubernetes client uses it too, and one TLS stack is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}
