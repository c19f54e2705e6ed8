//! A dump of what the user may see. It has no code, no Secrets and no values of variables, since it is passed around.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, Pod, Service};
use meitner_resources::{
    CanaryConfig, Environment, Function, FunctionAlias, HTTPTrigger, KubernetesWatchTrigger, MessageQueueTrigger,
    Object, Package, TimeTrigger, annotations,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::version;
use crate::connection::{Connection, Kubernetes, LogQuery};
use crate::{Error, Global, Result, examples, output, pack};

const LOG_LINES: u32 = 1000;
const LEFT_OUT: &str = "(left out)";

#[derive(Subcommand)]
pub enum Command {
    /// Save the namespace's objects, pods and logs, and the platform's if you may see them
    #[command(after_help = examples!["support dump", "support dump --nozip -o /tmp/dump"])]
    Dump {
        /// The folder to save them in
        #[arg(long, short, value_name = "FOLDER", default_value = "fission-dump")]
        output: PathBuf,
        /// Save them as files, and not as one zip
        #[arg(long)]
        nozip: bool,
    },
}

#[derive(Default)]
struct Dump {
    files: Vec<(String, String)>,
    /// What could not be had, and why.
    skipped: Vec<String>,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<()> {
        let Self::Dump { output: folder, nozip } = self;
        let connection = global.connect().await?;
        let mut dump = Dump::gather(&connection).await?;
        if !dump.skipped.is_empty() {
            output::note(format_args!("{} parts could not be read; skipped.txt says why", dump.skipped.len()));
            dump.files.push(("skipped.txt".into(), dump.skipped.join("\n") + "\n"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(Error::file("create", &folder))?;
        let path = if nozip {
            dump.write(&folder)?;
            folder
        } else {
            dump.zip(&folder)?
        };
        output::done(format_args!("The dump is in {}. Read its logs before you pass it on", path.display()));
        Ok(())
    }
}

impl Dump {
    async fn gather(connection: &Connection) -> Result<Self> {
        let _spinner = output::progress("Gathering", None);
        let mut dump = Self::default();
        dump.gather_namespace(connection).await?;
        if let Some(cluster) = connection.cluster() {
            dump.gather_platform(cluster).await;
        }
        Ok(dump)
    }
    fn add(&mut self, name: &str, content: Result<String>) {
        // Names come from the server.
        let name = name.replace("..", "_");
        match content {
            Ok(content) => self.files.push((name, content)),
            Err(error) => self.skipped.push(format!("{name}: {error}")),
        }
    }

    fn add_yaml(&mut self, name: &str, value: Result<impl Serialize>) {
        let text = value.and_then(|value| output::yaml(&redacted(serde_json::to_value(value)?)));
        self.add(&format!("{name}.yaml"), text);
    }

    async fn add_kind<T: Object>(&mut self, connection: &Connection) {
        self.add_yaml(&format!("objects/{}", T::kind().plural), connection.list::<T>().await);
    }

    /// Fails only if the first thing asked for does: then there is no connection to speak of.
    async fn gather_namespace(&mut self, connection: &Connection) -> Result<()> {
        let functions = match connection.list::<Function>().await {
            Err(error @ Error::Unreachable { .. }) => return Err(error),
            functions => functions,
        };
        let server = match connection.version().await {
            Ok(server) => server.version,
            Err(error) => error.to_string(),
        };
        let namespace = connection.namespace();
        let time = jiff::Timestamp::now();
        let about = json!({ "client": version::OWN, "server": server, "namespace": namespace, "time": time });
        self.add_yaml("about", Ok(about));
        for function in functions.iter().flatten() {
            self.add(&format!("logs/{}.log", function.name()), log_of(connection, function.name()).await);
        }
        self.add_yaml("objects/functions", functions);
        self.add_kind::<Environment>(connection).await;
        self.add_kind::<Package>(connection).await;
        self.add_kind::<HTTPTrigger>(connection).await;
        self.add_kind::<TimeTrigger>(connection).await;
        self.add_kind::<MessageQueueTrigger>(connection).await;
        self.add_kind::<KubernetesWatchTrigger>(connection).await;
        self.add_kind::<CanaryConfig>(connection).await;
        self.add_kind::<FunctionAlias>(connection).await;
        match connection.cluster() {
            Some(_) => self.add_yaml("pods", connection.pods().await),
            None => self.add_yaml("cells", connection.cells().await),
        }
        Ok(())
    }

    async fn gather_platform(&mut self, cluster: &Kubernetes) {
        let namespace = match cluster.platform_namespace().await {
            Ok(namespace) => Some(namespace),
            Err(error) => return self.add("platform", Err(error)),
        };
        let selector = "app.kubernetes.io/name=meitner";
        self.add_yaml("platform/nodes", cluster.list::<Node>(None, "").await);
        self.add_yaml("platform/deployments", cluster.list::<Deployment>(namespace, selector).await);
        self.add_yaml("platform/services", cluster.list::<Service>(namespace, selector).await);
        let pods = cluster.list::<Pod>(namespace, selector).await;
        for pod in pods.iter().flatten() {
            self.add(&format!("platform/logs/{}.log", pod.name()), cluster.log(pod, LOG_LINES).await);
        }
        self.add_yaml("platform/pods", pods);
    }

    fn write(&self, folder: &Path) -> Result<()> {
        for (name, content) in &self.files {
            let file = folder.join(name);
            if let Some(parent) = file.parent() {
                fs::create_dir_all(parent).map_err(Error::file("write", &file))?;
            }
            fs::write(&file, output::safe(content).as_bytes()).map_err(Error::file("write", &file))?;
        }
        Ok(())
    }

    fn zip(&self, folder: &Path) -> Result<PathBuf> {
        let scratch = tempfile::tempdir_in(folder).map_err(Error::file("write to", folder))?;
        self.write(scratch.path())?;
        let file = folder.join(format!("fission-dump_{}.zip", jiff::Timestamp::now().as_second()));
        fs::write(&file, meitner_bundle::pack(scratch.path(), pack::MAX_BYTES)?)
            .map_err(Error::file("write", &file))?;
        Ok(file)
    }
}

async fn log_of(connection: &Connection, function: &str) -> Result<String> {
    let query = LogQuery { limit: Some(LOG_LINES), ..LogQuery::default() };
    let mut text = String::new();
    for line in connection.logs(function, &query).await?.lines {
        text += &format!("{} {} {}\n", line.time, output::variant_name(line.stream), line.message);
    }
    Ok(text)
}

fn redacted(mut value: Value) -> Value {
    redact("", &mut value);
    value
}

fn redact(field: &str, value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                redact(field, item);
            }
        }
        Value::Object(fields) => {
            fields.remove("managedFields");
            // A queue trigger's `metadata` holds connection strings.
            if field == "spec"
                && let Some(Value::Object(settings)) = fields.get_mut("metadata")
            {
                for setting in settings.values_mut() {
                    *setting = LEFT_OUT.into();
                }
            }
            for (name, inner) in fields {
                match (field, name.as_str()) {
                    ("env", "value")
                    | (_, "literal" | annotations::ENV | "kubectl.kubernetes.io/last-applied-configuration") => {
                        *inner = LEFT_OUT.into();
                    }
                    // A signed URL is a credential.
                    (_, "url") => {
                        if let Some(url) = inner.as_str().and_then(without_credentials) {
                            *inner = url.into();
                        }
                    }
                    _ => redact(name, inner),
                }
            }
        }
        _ => {}
    }
}

fn without_credentials(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"))?;
    Some(url.origin().ascii_serialization() + url.path())
}
