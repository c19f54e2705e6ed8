//! One module for each command.

mod login;

use clap::Subcommand;

use crate::{Global, Result};

#[derive(Subcommand)]
pub enum Command {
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
    pub async fn run(self, _global: &Global, _program: fn() -> clap::Command) -> Result<()> {
        match self {
            Self::Login(login) => login.run().await,
            Self::Logout => login::logout(),
        }
    }
}
