//! One module for each command.

pub(crate) mod deploy;
mod invoke;
mod login;
pub(crate) mod logs;

use clap::Subcommand;

use crate::{Global, Result};

#[derive(Subcommand)]
pub enum Command {
    /// Create or update a function from a file or a folder, and print its URL
    #[command(
        after_help = "Examples:\n  meitner deploy hello.py\n  meitner deploy shop --public --method GET,POST --env MODE=live"
    )]
    Deploy(deploy::Deploy),
    /// Call a function and print its answer
    #[command(after_help = "Examples:\n  meitner invoke hello\n  meitner invoke shop /orders --data '{\"item\": 7}'")]
    Invoke(invoke::Invoke),
    /// Print what a function and its builds have logged
    #[command(after_help = "Examples:\n  meitner logs -f hello\n  meitner logs hello --since 15m -o json")]
    Logs(logs::Logs),
    /// Keep objects in a directory of YAML files, and apply that
    #[command(
        subcommand,
        visible_alias = "specs",
        after_help = "Example:\n  meitner spec init\n  meitner spec apply --wait"
    )]
    Spec(crate::spec::Command),
    /// Sign in to a console, which commands then use instead of the kubeconfig
    #[command(
        after_help = "Examples:\n  meitner login localhost:8080\n  meitner login https://functions.example.com < token.txt"
    )]
    Login(login::Login),
    /// Forget the saved token, and go back to the kubeconfig
    #[command(after_help = "Example:\n  meitner logout")]
    Logout,
}

impl Command {
    pub async fn run(self, global: &Global, _program: fn() -> clap::Command) -> Result<()> {
        match self {
            Self::Deploy(deploy) => deploy.run(global).await,
            Self::Invoke(invoke) => invoke.run(global).await,
            Self::Logs(logs) => logs.run(global).await,
            Self::Spec(spec) => spec.run(global).await,
            Self::Login(login) => login.run().await,
            Self::Logout => login::logout(),
        }
    }
}
