//! Finding the admin port and the operator's token, and asking there.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use http::Method;
use meitner_cli::{Error, Result};
use meitner_console::{OPERATOR_PATH, namespace_of_subject};
use meitner_kubernetes::Cluster;
use meitner_resources::rules::is_label;
use meitner_wire::Key;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::role::{ADMIN_PORT, read_key};
use crate::standalone::data_dir::{self, ADMIN_ADDRESS, OPERATOR_TOKEN};

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Args)]
#[command(next_help_heading = "Finding the server")]
pub struct Whereabouts {
    /// The data folder of a server on this machine [default: ~/.local/share/meitner]
    #[arg(long, global = true, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// Use the installation in the cluster of your usual kubeconfig
    #[arg(long, global = true)]
    cluster: bool,
    /// Use the cluster of this kubeconfig
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use the cluster of this context
    #[arg(long, global = true, alias = "kube-context", value_name = "NAME")]
    context: Option<String>,
    /// Where in the cluster Meitner is installed, if you may not list ClusterRoleBindings
    #[arg(long, global = true, value_name = "NAMESPACE")]
    platform_namespace: Option<String>,
    /// The admin port of a server elsewhere
    #[arg(long, global = true, env = "MEITNER_ADMIN_URL", value_name = "URL")]
    admin_url: Option<String>,
    /// That server's operator token
    #[arg(long, global = true, env = "MEITNER_OPERATOR_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    operator_token: Option<String>,
    /// In the console's pod, where the operator's token comes from the platform's key
    #[arg(long, global = true, env = "MEITNER_KEY_FILE", hide = true)]
    key_file: Option<PathBuf>,
}

impl Whereabouts {
    pub async fn find(self) -> anyhow::Result<Server> {
        let is_cluster =
            self.cluster || self.kubeconfig.is_some() || self.context.is_some() || self.platform_namespace.is_some();
        let (url, token) = if is_cluster { self.in_cluster().await? } else { self.nearby()? };
        let scheme = if url.contains("://") { "" } else { "http://" };
        Ok(Server {
            client: reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build()?,
            url: format!("{scheme}{}", url.trim().trim_end_matches('/')),
            token: token.trim().into(),
        })
    }

    /// The admin port's address, and the operator's token.
    async fn in_cluster(self) -> anyhow::Result<(String, String)> {
        let cluster = Cluster::chosen(self.kubeconfig.as_deref(), self.context).await;
        let console = cluster.context("cannot use the kubeconfig")?.console_pod(self.platform_namespace).await?;
        let token = Key::from_secret(console.key().await?.trim_ascii()).operator_token();
        Ok((console.forward(ADMIN_PORT).await?.to_string(), token))
    }

    fn nearby(self) -> anyhow::Result<(String, String)> {
        let read = |name: &str, otherwise: &str| {
            let file = data_dir::locate(self.data_dir.clone())?.join(name);
            let advice =
                format!("start `meitner serve` first, as this user and with the same --data-dir, or {otherwise}");
            anyhow::Ok(fs::read_to_string(&file).with_context(|| format!("cannot read {}; {advice}", file.display()))?)
        };
        let url = match (self.admin_url, &self.key_file) {
            (Some(url), _) => url,
            (None, Some(_)) => format!("localhost:{ADMIN_PORT}"),
            (None, None) => read(ADMIN_ADDRESS, "add --cluster or --admin-url")?,
        };
        let token = match (self.operator_token, &self.key_file) {
            (Some(token), _) => token,
            (None, Some(file)) => read_key(file)?.operator_token(),
            (None, None) => read(OPERATOR_TOKEN, "set MEITNER_OPERATOR_TOKEN")?,
        };
        Ok((url, token))
    }
}

pub struct Server {
    client: reqwest::Client,
    url: String,
    pub token: String,
}

impl Server {
    /// The namespace of a tenant or a bar that has this name or subject. Failing both, the likelier of the two.
    pub async fn resolve(&self, name: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Known {
            namespace: String,
            subject: Option<String>,
        }

        let known: [Vec<Known>; 2] = [self.get("tenants").await?, self.get("bars").await?];
        let is_known = |namespace: &str| known.iter().flatten().any(|it| it.namespace == namespace);
        // A subject whose usual namespace is a demo tenant's has another.
        let recorded = known.iter().flatten().find(|it| it.subject.as_deref() == Some(name.trim()));
        let of_subject = recorded.map_or_else(|| namespace_of_subject(name.trim()), |it| it.namespace.clone());
        Ok(if !is_label(name) || !is_known(name) && is_known(&of_subject) { of_subject } else { name.into() })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Method::GET, path, None).await
    }

    pub async fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: Option<Value>) -> Result<T> {
        serde_json::from_slice(&self.bytes(method, path, body).await?).map_err(|error| {
            Error::failed(format!("{} gave an answer that is not Meitner's ({error}); is it the admin port?", self.url))
        })
    }

    pub async fn bytes(&self, method: Method, path: &str, body: Option<Value>) -> Result<Vec<u8>> {
        let request = self.client.request(method, format!("{}{OPERATOR_PATH}{path}", self.url));
        let request = request.bearer_auth(&self.token).body(body.map(|body| body.to_string()).unwrap_or_default());
        let unreachable = |error: reqwest::Error| Error::Unreachable {
            server: format!("the server at {}", self.url),
            cause: format!("{}; is it running?", anyhow::Error::from(error).root_cause()),
        };
        let response = request.send().await.map_err(unreachable)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(unreachable)?);
        if status.is_success() {
            return Ok(body.into());
        }
        let message = match serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"].as_str() {
            _ if status == http::StatusCode::UNAUTHORIZED => {
                "that is not the operator's token; `meitner tenant operator-token` on the server prints it".into()
            }
            Some(message) if !message.starts_with("no such path") => message.into(),
            _ => format!("{} answered {status}; is it the admin port of `meitner serve` or of a console?", self.url),
        };
        Err(Error::Refused { status, code: None, message })
    }
}
