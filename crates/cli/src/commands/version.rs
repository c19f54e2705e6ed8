use clap::Args;
use meitner_resources::FISSION_VERSION;
use serde_json::{Value, json};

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

/// In the shape that Fission's CLI prints.
fn describe(version: &str) -> Value {
    json!({
        "fission/core": { "BuildDate": "", "GitCommit": format!("meitner-{version}"), "Version": FISSION_VERSION },
        "meitner": { "Version": version },
    })
}

impl Version {
    pub async fn run(self, global: &Global) -> Result<()> {
        let mut versions = json!({ "client": describe(OWN) });
        if self.client_only {
            return self.print(&versions);
        }
        match server_version(global).await {
            Ok(version) => {
                versions["server"] = describe(&version);
                self.print(&versions)
            }
            Err(error) => {
                // The client's version is still worth having, but this error is the one to report.
                let _ = self.print(&versions);
                Err(error)
            }
        }
    }

    fn print(&self, versions: &Value) -> Result<()> {
        let format = self.output.format.unwrap_or(Format::Yaml);
        Output { format: Some(format) }.show(versions, || Ok(()))
    }
}

async fn server_version(global: &Global) -> Result<String> {
    let connection = global.connect().await?;
    Ok(connection.version().await?.version)
}
