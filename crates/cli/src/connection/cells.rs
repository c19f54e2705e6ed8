//! The cells that run a namespace's functions: pods, or a standalone server's sandboxes.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use meitner_resources::{Object, labels};
use serde::{Deserialize, Serialize};

use super::{Connection, Request};
use crate::Result;
use crate::global::variable;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub name: String,
    pub namespace: String,
    /// Containers that are ready, of all: `1/2`.
    #[serde(default = "one_of_one")]
    pub ready: String,
    #[serde(default = "running")]
    pub status: String,
    pub ip: Option<String>,
    pub executor: String,
    /// Empty for a container function's.
    pub environment: String,
    /// The function that has it to itself.
    pub function: Option<String>,
    /// `None` if it runs a tenant's own image.
    pub language: Option<String>,
}

fn one_of_one() -> String {
    "1/1".into()
}

fn running() -> String {
    "Running".into()
}

impl Connection {
    /// Builds are left out. A console knows only the cells that are up.
    pub async fn cells(&self) -> Result<Vec<Cell>> {
        match self.cluster() {
            Some(_) => Ok(self.pods().await?.iter().map(Cell::of).collect()),
            None => self.api(Request::get("/cells")).await?.json().await,
        }
    }

    /// The cells as pods, or none through a console.
    pub(crate) async fn pods(&self) -> Result<Vec<Pod>> {
        let Some(cluster) = self.cluster() else { return Ok(Vec::new()) };
        // The chart's `functionNamespace` puts the pods of `default` elsewhere.
        let home = variable("FUNCTION_NAMESPACE").filter(|_| self.namespace == "default");
        let selector = format!("{0},{0}!=connector,{1}!=true", labels::CELL, labels::JOB);
        let mut pods: Vec<Pod> = cluster.list(Some(home.as_ref().unwrap_or(&self.namespace)), &selector).await?;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        Ok(pods)
    }
}

impl Cell {
    fn of(pod: &Pod) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let containers = status.container_statuses.unwrap_or_default();
        let (ready, all) =
            (containers.iter().filter(|it| it.ready).count(), pod.spec.as_ref().map_or(0, |it| it.containers.len()));
        let trouble = |container: &ContainerStatus| container.state.clone()?.waiting?.reason;
        Self {
            name: pod.name().into(),
            namespace: pod.namespace().into(),
            ready: format!("{ready}/{all}"),
            status: containers.iter().find_map(trouble).or(status.phase).unwrap_or_default(),
            ip: status.pod_ip,
            executor: pod.label("executorType").unwrap_or_default().into(),
            environment: pod.label("environmentName").unwrap_or_default().into(),
            function: pod.label("functionName").map(Into::into),
            language: pod.label(labels::CELL).filter(|kind| *kind != "image").map(Into::into),
        }
    }
}
