//! One module for each command.

mod alias;
mod archive;
mod canary;
mod check;
mod code;
pub(crate) mod common;
pub(crate) mod deploy;
mod domain;
mod environment;
pub(crate) mod features;
pub(crate) mod flags;
pub(crate) mod function;
mod http_trigger;
mod init;
mod invocation;
mod invoke;
mod login;
pub(crate) mod logs;
mod member;
mod package;
mod promote;
mod queue_trigger;
mod route_config;
mod secret;
mod spec_file;
mod support;
mod target;
mod time_trigger;
pub(crate) mod token;
mod tools;
mod topic;
mod version;
mod volume;
mod watch_trigger;

use clap::Subcommand;
use clap_complete::Shell;

use crate::output::Output;
use crate::{Global, Result, examples, output, reference};

#[derive(Subcommand)]
pub enum Command {
    /// Create or update a function from a file or a folder, or all those of a meitner.toml, and print their URLs
    #[command(after_help = examples![
        "deploy hello.py",
        "deploy shop --public --method GET,POST --env MODE=live",
        "deploy --environment staging --message 'Fix the cart'",
        "deploy shop --preview",
    ])]
    Deploy(Box<deploy::Deploy>),
    /// Make a preview the function's code, at once and with no build
    #[command(after_help = examples!["promote shop", "promote shop --version 7", "promote --environment production"])]
    Promote(promote::Promote),
    /// Write a meitner.toml for the functions that are found here
    #[command(after_help = examples!["init", "init services/shop jobs/report.py"])]
    Init(init::Init),
    /// Call a function and print its answer
    #[command(after_help = examples!["invoke hello", "invoke shop /orders --data '{\"item\": 7}'"])]
    Invoke(invoke::Invoke),
    /// Print what a function and its builds have logged
    #[command(after_help = examples!["logs -f hello", "logs hello --since 15m -o json"])]
    Logs(logs::Logs),
    /// Sign in to a console, which commands then use instead of the kubeconfig
    #[command(after_help = examples![
        "login functions.example.com",
        "login functions.example.com --no-browser --profile work",
        "login https://functions.example.com < token.txt",
    ])]
    Login(login::Login),
    /// End the session, forget the saved token, and go back to the kubeconfig
    #[command(after_help = examples!["logout", "logout --profile work"])]
    Logout,
    /// Show who you are to the console, and your tenants
    #[command(after_help = examples!["whoami"])]
    Whoami(Output),
    /// List the saved logins
    #[command(after_help = examples!["profiles"])]
    Profiles(Output),
    /// Show and end your sign-ins
    #[command(subcommand)]
    Session(login::SessionCommand),
    /// Manage secrets
    #[command(subcommand)]
    Secret(secret::Command),
    /// Manage volumes: folders that outlast deploys
    #[command(subcommand)]
    Volume(volume::Command),
    /// Publish to the tenant's own topics, and look into them
    #[command(subcommand)]
    Topic(topic::Command),
    /// Offer the tenant's tools to an agent that starts this as its MCP server, over standard input and output
    #[command(after_help = examples!["mcp", "mcp --namespace shop"])]
    Mcp,
    /// Give functions your own domains
    #[command(subcommand)]
    Domain(domain::Command),
    /// Manage who may act in the tenant
    #[command(subcommand)]
    Member(member::Command),
    /// Show who has changed what in the tenant, the latest first
    #[command(after_help = examples!["audit", "audit --limit 1000 -o json"])]
    Audit(member::Audit),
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
            Self::Promote(promote) => promote.run(global).await,
            Self::Init(init) => init.run(),
            Self::Login(login) => login.run(global).await,
            Self::Logout => login::logout(global).await,
            Self::Whoami(output) => login::whoami(global, output).await,
            Self::Profiles(output) => login::profiles(output),
            Self::Session(command) => command.run(global).await,
            Self::Secret(command) => command.run(global).await,
            Self::Volume(command) => command.run(global).await,
            Self::Topic(command) => command.run(global).await,
            Self::Mcp => tools::bridge(global).await,
            Self::Domain(command) => command.run(global).await,
            Self::Member(command) => command.run(global).await,
            Self::Audit(audit) => audit.run(global).await,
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
