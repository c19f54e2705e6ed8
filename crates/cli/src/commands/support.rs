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

use super::version::{self, Server};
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
        let (connection, mut dump) = (global.connect().await?, Dump::default());
        let spinner = output::progress("Gathering", None);
        dump.gather_namespace(&connection).await?;
        if let Some(cluster) = connection.cluster() {
            dump.gather_platform(cluster).await;
        }
        drop(spinner);
        if !dump.skipped.is_empty() {
            output::note(format_args!("{} parts could not be read; skipped.txt says why", dump.skipped.len()));
            dump.files.push(("skipped.txt".into(), dump.skipped.join("\n") + "\n"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(Error::file("create", &folder))?;
        let place = if nozip { dump.write(&folder).map(|()| folder)? } else { dump.zip(&folder)? };
        output::done(format_args!("The dump is in {}. Read its logs before you pass it on", place.display()));
        Ok(())
    }
}

impl Dump {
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
        let server = Server::ask(connection).await.map_or_else(|error| error.to_string(), |server| server.version);
        let (namespace, time) = (connection.namespace(), jiff::Timestamp::now());
        self.add_yaml(
            "about",
            Ok(json!({ "client": version::OWN, "server": server, "namespace": namespace, "time": time })),
        );
        for function in functions.iter().flatten() {
            let page =
                connection.logs(function.name(), &LogQuery { limit: Some(LOG_LINES), ..LogQuery::default() }).await;
            let text = page.map(|page| {
                page.lines.iter().map(|it| format!("{} {} {}\n", it.time, it.stream, it.message)).collect()
            });
            self.add(&format!("logs/{}.log", function.name()), text);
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
        let (home, own) = match cluster.home().await {
            Ok(home) => (Some(home), "app.kubernetes.io/name=meitner"),
            Err(error) => return self.add("platform", Err(error)),
        };
        self.add_yaml("platform/nodes", cluster.list::<Node>(None, "").await);
        self.add_yaml("platform/deployments", cluster.list::<Deployment>(home, own).await);
        self.add_yaml("platform/services", cluster.list::<Service>(home, own).await);
        let pods = cluster.list::<Pod>(home, own).await;
        for pod in pods.iter().flatten() {
            self.add(&format!("platform/logs/{}.log", pod.name()), cluster.log(pod, LOG_LINES).await);
        }
        self.add_yaml("platform/pods", pods);
    }

    fn write(&self, folder: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(name, content)| {
            let file = folder.join(name);
            let parent = file.parent().map_or(Ok(()), fs::create_dir_all);
            parent
                .and_then(|()| fs::write(&file, output::safe(content).as_bytes()))
                .map_err(Error::file("write", &file))
        })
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

fn redacted(mut value: Value) -> Value {
    redact("", &mut value);
    value
}

fn redact(field: &str, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redact(field, item)),
        Value::Object(fields) => {
            fields.remove("managedFields");
            // A queue trigger's `metadata` holds connection strings.
            if let Some(Value::Object(settings)) = fields.get_mut("metadata").filter(|_| field == "spec") {
                settings.values_mut().for_each(|setting| *setting = LEFT_OUT.into());
            }
            for (name, inner) in fields {
                match (field, name.as_str()) {
                    ("env", "value")
                    | (_, "literal" | annotations::ENV | "kubectl.kubernetes.io/last-applied-configuration") => {
                        *inner = LEFT_OUT.into();
                    }
                    // A signed URL is a credential.
                    (_, "url") => {
                        *inner = inner.as_str().and_then(without_credentials).map_or(inner.clone(), Into::into)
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
