use std::io::{self, IsTerminal, Read};

use clap::Args;

use crate::connection::Connection;
use crate::connection::credentials::{Credentials, console_url, is_private};
use crate::global::variable;
use crate::{Error, Result, fail, output, text_file};

const MAX_SECRET_BYTES: u64 = 64 * 1024;

#[derive(Args)]
pub struct Login {
    /// The console's address. The token is asked for, or read from standard input or $MEITNER_TOKEN
    url: String,
}

impl Login {
    pub async fn run(self) -> Result<()> {
        let url = console_url(&self.url)?;
        if !is_private(&url) {
            output::warn(format_args!("{url} is not HTTPS, so the token crosses the network unencrypted"));
        }
        let token = match variable("MEITNER_TOKEN") {
            Some(token) => token,
            None => read_secret("Token")?,
        };
        let connection = Connection::to_console(Credentials { url: url.clone(), token: token.clone() }).await?;
        let file = Credentials { url: url.clone(), token }.save()?;
        output::done(format_args!("Logged in to {url}, namespace {}", connection.namespace()));
        output::note(format_args!("The token is kept in {}", file.display()));
        if variable("MEITNER_URL").is_some_and(|other| console_url(&other).ok() != Some(url)) {
            output::warn("MEITNER_URL names another console, which commands will use until it is unset");
        }
        Ok(())
    }
}

pub fn logout() -> Result<()> {
    output::done(if Credentials::forget()? { "Logged out" } else { "Not logged in" });
    Ok(())
}

/// From the terminal, which does not show it, or else from standard input.
pub fn read_secret(what: &str) -> Result<String> {
    let read = || {
        if io::stdin().is_terminal() {
            let terminal = console::Term::stderr();
            terminal.write_str(&format!("{what}: "))?;
            return terminal.read_secure_line();
        }
        let mut content = Vec::new();
        io::stdin().take(MAX_SECRET_BYTES).read_to_end(&mut content)?;
        Ok(text_file::decode(&content))
    };
    let secret = read().map_err(Error::file("read", "standard input"))?;
    match secret.trim() {
        "" => fail!("no {} was given; type it when asked, or pass it on standard input", what.to_lowercase()),
        secret => Ok(secret.into()),
    }
}
