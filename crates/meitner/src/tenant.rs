//! `meitner tenant`: a client of the operator's API.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use meitner_console::{CreatedTenant, NewTenant, OPERATOR_PATH};
use serde_json::Value;

use crate::cluster::role::{ADMIN_PORT, read_key};
use crate::standalone::data_dir::{self, ADMIN_ADDRESS, OPERATOR_TOKEN};

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Subcommand)]
pub enum Command {
    /// Make a tenant and print its first API token. For a tenant that exists, print another
    #[command(after_help = "Examples:\n  TOKEN=$(meitner tenant create team@example.com)\n  \
        kubectl exec --namespace meitner deployment/console -- meitner tenant create team@example.com")]
    Create {
        /// Any text that names the tenant. It decides the namespace, as a JWT's `sub` does
        subject: String,
        /// Let the JWTs of this realm that have this `sub` sign in as well
        #[arg(long)]
        realm: Option<String>,
        #[command(flatten)]
        server: Server,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Finding the server")]
pub struct Server {
    /// The data folder of a server on this machine [default: ~/.local/share/meitner]
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// The admin port of a server elsewhere
    #[arg(long, env = "MEITNER_ADMIN_URL", value_name = "URL")]
    admin_url: Option<String>,
    /// That server's operator token
    #[arg(long, env = "MEITNER_OPERATOR_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    operator_token: Option<String>,
    /// In the console's pod, where the operator's token comes from the platform's key
    #[arg(long, env = "MEITNER_KEY_FILE", hide = true)]
    key_file: Option<PathBuf>,
}

impl Server {
    /// The admin port's URL, and the operator's token.
    fn find(self) -> anyhow::Result<(String, String)> {
        let read = |name: &str| {
            let file = data_dir::locate(self.data_dir.clone())?.join(name);
            let advice = "start `meitner serve` first, as this user and with the same --data-dir";
            anyhow::Ok(fs::read_to_string(&file).with_context(|| format!("cannot read {}; {advice}", file.display()))?)
        };
        let url = match (self.admin_url, &self.key_file) {
            (Some(url), _) => url,
            (None, Some(_)) => format!("localhost:{ADMIN_PORT}"),
            (None, None) => read(ADMIN_ADDRESS)?,
        };
        let token = match (self.operator_token, &self.key_file) {
            (Some(token), _) => token,
            (None, Some(file)) => read_key(file)?.operator_token(),
            (None, None) => read(OPERATOR_TOKEN)?,
        };
        let scheme = if url.contains("://") { "" } else { "http://" };
        Ok((format!("{scheme}{}", url.trim().trim_end_matches('/')), token.trim().into()))
    }
}

pub async fn run(Command::Create { subject, realm, server }: Command) -> anyhow::Result<()> {
    let (url, token) = server.find()?;
    let client = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build()?;
    let request = client.post(format!("{url}{OPERATOR_PATH}tenants")).bearer_auth(token);
    let response = request.body(serde_json::to_vec(&NewTenant { subject: Some(subject), realm })?).send().await;
    let response = response.with_context(|| format!("cannot reach the server at {url}; is it running?"))?;
    let (status, body) = (response.status(), response.bytes().await?);
    if !status.is_success() {
        bail!(
            "{}",
            serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"].as_str().unwrap_or(status.as_str())
        );
    }

    let CreatedTenant { namespace, prefix, token, created } = serde_json::from_slice(&body)?;
    let news = if created { "Made" } else { "Found" };
    writeln!(
        std::io::stderr(),
        "{news} the tenant {namespace}, with the prefix {prefix}. This token is shown only once:"
    )?;
    Ok(writeln!(std::io::stdout(), "{token}")?)
}
