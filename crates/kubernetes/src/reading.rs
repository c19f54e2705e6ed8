//! Reads any path of the API server, for checks that look at many kinds once.

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::Value;

use crate::api::{ApiError, Cluster, ask};

const PAGE_OBJECTS: usize = 250;

impl Cluster {
    /// With no file, the user's usual kubeconfig. With no context, its current one.
    pub async fn chosen(kubeconfig: Option<&std::path::Path>, context: Option<String>) -> Result<Self, kube::Error> {
        let kubeconfig = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        Client::try_from(Config::from_custom_kubeconfig(kubeconfig, &options).await?).map(Self)
    }

    pub async fn read(&self, path: &str) -> Result<Value, ApiError> {
        ask(async { self.0.request(http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?).await })
            .await
    }

    /// The items of a list. `selector` is one of labels, percent-encoded, or empty.
    pub async fn read_all(&self, path: &str, selector: &str) -> Result<Vec<Value>, ApiError> {
        let (mut items, mut next) = (Vec::new(), String::new());
        loop {
            let mut page =
                self.read(&format!("{path}?limit={PAGE_OBJECTS}&labelSelector={selector}&continue={next}")).await?;
            items.append(page["items"].as_array_mut().unwrap_or(&mut Vec::new()));
            next = page["metadata"]["continue"].as_str().unwrap_or_default().into();
            if next.is_empty() {
                return Ok(items);
            }
        }
    }
}
