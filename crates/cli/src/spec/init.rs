use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use meitner_resources::ApiVersion;
use serde_json::json;
use uuid::Uuid;

use crate::{Error, Result, fail, output};

const CONFIG_FILE: &str = "fission-deployment-config.yaml";
const HEADING: &str =
    "# The uid marks the objects that belong to this directory. With another, `meitner spec` no longer knows them.\n";

#[derive(Args)]
pub struct Init {
    /// The spec directory
    #[arg(long = "specdir", value_name = "FOLDER", default_value = "specs")]
    directory: PathBuf,
    /// A name for what it declares [default: that of the current folder]
    #[arg(long)]
    name: Option<String>,
    /// What marks its objects [default: a new UUID]
    #[arg(long = "deployid", visible_alias = "id", value_name = "UID")]
    uid: Option<String>,
}

fn current_folder_name() -> Option<String> {
    let folder = std::env::current_dir().ok()?;
    Some(folder.file_name()?.display().to_string())
}

impl Init {
    pub fn run(self) -> Result<()> {
        let file = self.directory.join(CONFIG_FILE);
        if file.exists() {
            fail!("{} exists already; a new one would disown what has been applied", file.display());
        }
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let name = given(self.name).or_else(current_folder_name).unwrap_or_default();
        let uid = given(self.uid).unwrap_or_else(|| Uuid::new_v4().to_string());
        let config =
            output::yaml(&json!({ "apiVersion": ApiVersion, "kind": "DeploymentConfig", "name": name, "uid": uid }))?;
        let write = || {
            fs::create_dir_all(&self.directory)?;
            write!(File::create_new(&file)?, "{HEADING}{config}")
        };
        write().map_err(Error::file("write", &file))?;
        output::done(format_args!("Created the spec directory '{}'", self.directory.display()));
        output::note("Add to it with --spec, as in `meitner fn create --spec …`, then run `meitner spec apply`");
        Ok(())
    }
}
