//! One module for each command.

mod alias;
mod archive;
mod canary;
mod check;
mod code;
pub(crate) mod common;
pub(crate) mod deploy;
mod environment;
pub(crate) mod flags;
mod function;
mod http_trigger;
mod invocation;
mod invoke;
mod login;
pub(crate) mod logs;
mod package;
mod queue_trigger;
mod spec_file;
mod support;
mod target;
mod time_trigger;
mod token;
mod version;
mod watch_trigger;

use clap::Subcommand;
use clap_complete::Shell;

use crate::{Global, Result, examples, output, reference};

#[derive(Subcommand)]
pub enum Command {
    /// Create or update a function from a file or a folder, and print its URL
    #[command(after_help = examples!["deploy hello.py", "deploy shop --public --method GET,POST --env MODE=live"])]
    Deploy(deploy::Deploy),
    /// Call a function and print its answer
    #[command(after_help = examples!["invoke hello", "invoke shop /orders --data '{\"item\": 7}'"])]
    Invoke(invoke::Invoke),
    /// Print what a function and its builds have logged
    #[command(after_help = examples!["logs -f hello", "logs hello --since 15m -o json"])]
    Logs(logs::Logs),
    /// Sign in to a console, which commands then use instead of the kubeconfig
    #[command(after_help = examples!["login localhost:8080", "login https://functions.example.com < token.txt"])]
    Login(login::Login),
    /// Forget the saved token, and go back to the kubeconfig
    #[command(after_help = examples!["logout"])]
    Logout,
    /// Manage and call functions
    #[command(subcommand, visible_alias = "fn")]
    Function(function::Command),
    /// Name versions of functions, and split calls between two
    #[command(subcommand)]
    Alias(alias::Command),
    /// Show asynchronous calls and their results
    #[command(subcommand)]
    Invocation(invocation::Command),
    /// Manage the runtimes that functions run on
    #[command(subcommand, visible_alias = "env")]
    Environment(environment::Command),
    /// Manage code and its builds
    #[command(subcommand, visible_alias = "pkg")]
    Package(package::Command),
    /// Give functions URLs
    #[command(subcommand, visible_aliases = ["ht", "route"])]
    Httptrigger(http_trigger::Command),
    /// Call functions on a schedule
    #[command(subcommand, visible_aliases = ["tt", "timer"])]
    Timetrigger(time_trigger::Command),
    /// Call functions with messages from a queue
    #[command(subcommand, visible_alias = "mqt")]
    Mqtrigger(queue_trigger::Command),
    /// Call functions when Kubernetes objects change
    #[command(subcommand, visible_alias = "w")]
    Watch(watch_trigger::Command),
    /// Move a route's traffic to a new function, step by step
    #[command(subcommand, visible_alias = "canary-config")]
    Canary(canary::Command),
    /// Manage stored archives
    #[command(subcommand, visible_alias = "ar")]
    Archive(archive::Command),
    /// Keep objects in a directory of YAML files, and apply that
    #[command(subcommand, visible_alias = "specs", after_help = examples!["spec init", "spec apply --wait"])]
    Spec(crate::spec::Command),
    /// Manage API tokens, and get a token for the router's login
    #[command(subcommand)]
    Token(token::Command),
    /// Print the versions of this program and of the platform
    #[command(after_help = examples!["version", "version --client-only -o json"])]
    Version(version::Version),
    /// Check that the platform can be reached, and serves this namespace
    #[command(after_help = examples!["check", "check --pre --kube-context production"])]
    Check(check::Check),
    /// Gather what helps to look into a problem
    #[command(subcommand)]
    Support(support::Command),
    /// Print a script that lets a shell complete commands
    #[command(after_help = examples![
        "completion bash > ~/.local/share/bash-completion/completions/meitner",
        "completion fish > ~/.config/fish/completions/meitner.fish",
    ])]
    Completion {
        /// The shell
        shell: Shell,
    },
    /// Print docs/cli-reference.md
    #[command(hide = true)]
    Reference,
}

impl Command {
    pub async fn run(self, global: &Global, program: fn() -> clap::Command) -> Result<()> {
        match self {
            Self::Deploy(deploy) => deploy.run(global).await,
            Self::Invoke(invoke) => invoke.run(global).await,
            Self::Logs(logs) => logs.run(global).await,
            Self::Spec(spec) => spec.run(global).await,
            Self::Login(login) => login.run().await,
            Self::Logout => login::logout(),
            Self::Function(command) => command.run(global).await,
            Self::Alias(command) => command.run(global).await,
            Self::Invocation(command) => command.run(global).await,
            Self::Environment(command) => command.run(global).await,
            Self::Package(command) => command.run(global).await,
            Self::Httptrigger(command) => command.run(global).await,
            Self::Timetrigger(command) => command.run(global).await,
            Self::Mqtrigger(command) => command.run(global).await,
            Self::Watch(command) => command.run(global).await,
            Self::Canary(command) => command.run(global).await,
            Self::Archive(command) => command.run(global).await,
            Self::Token(command) => command.run(global).await,
            Self::Version(version) => version.run(global).await,
            Self::Check(check) => check.run(global).await,
            Self::Support(command) => command.run(global).await,
            Self::Completion { shell } => {
                // The generator panics if it cannot write.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut program(), "meitner", &mut script);
                output::raw(&script)
            }
            Self::Reference => output::raw(reference::markdown(&program()).as_bytes()),
        }
    }
}
