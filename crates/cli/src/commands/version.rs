use clap::Args;
use meitner_resources::FISSION_VERSION;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connection::{Connection, Request};
use crate::output::{Format, Output};
use crate::{Global, Result};

pub const OWN: &str = env!("CARGO_PKG_VERSION");

#[derive(Args)]
pub struct Version {
    /// Do not ask the platform
    #[arg(long)]
    client_only: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Deserialize)]
pub struct Server {
    pub version: String,
    pub time: jiff::Timestamp,
}

impl Server {
    pub async fn ask(connection: &Connection) -> Result<Self> {
        connection.api(Request::get("/version")).await?.json().await
    }
}

fn describe(version: &str) -> Value {
    json!({
        "fission/core": { "BuildDate": "", "GitCommit": format!("meitner-{version}"), "Version": FISSION_VERSION },
        "meitner": { "Version": version },
    })
}

impl Version {
    pub async fn run(self, global: &Global) -> Result<()> {
        let (mut versions, mut outcome) = (json!({ "client": describe(OWN) }), Ok(()));
        if !self.client_only {
            let server = async { Server::ask(&global.connect().await?).await }.await;
            outcome = server.map(|server| versions["server"] = describe(&server.version));
        }
        let shown = Output { format: self.output.format.or(Some(Format::Yaml)) }.show(&versions, || Ok(()));
        outcome.and(shown)
    }
}
