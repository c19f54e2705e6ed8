//! The cells that run a namespace's functions: pods, or a standalone server's sandboxes.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use meitner_api::about;
use meitner_resources::{Object, labels};
use serde::Serialize;

use super::{Connection, Request};
use crate::Result;
use crate::global::variable;

/// A cell as the commands show it. A cluster tells more of one than a console does.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    pub name: String,
    pub namespace: String,
    /// Containers that are ready, of all: `1/2`.
    pub ready: String,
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

impl Connection {
    /// Builds are left out. A console knows only the cells that are up.
    pub async fn cells(&self) -> Result<Vec<Cell>> {
        if self.cluster().is_some() {
            return Ok(self.pods().await?.iter().map(Cell::of_pod).collect());
        }
        let cells: Vec<about::Cell> = self.api(Request::get("/cells")).await?.json().await?;
        Ok(cells.into_iter().map(Cell::running).collect())
    }

    /// The cells as pods, or none through a console.
    pub(crate) async fn pods(&self) -> Result<Vec<Pod>> {
        let Some(cluster) = self.cluster() else { return Ok(Vec::new()) };
        // The chart's `functionNamespace` puts the pods of `default` elsewhere.
        let namespace = match variable("FUNCTION_NAMESPACE") {
            Some(elsewhere) if self.namespace == "default" => elsewhere,
            _ => self.namespace.clone(),
        };
        let selector = format!("{0},{0}!=connector,{1}!=true", labels::CELL, labels::JOB);
        let mut pods: Vec<Pod> = cluster.list(Some(&namespace), &selector).await?;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        Ok(pods)
    }
}

impl Cell {
    fn running(cell: about::Cell) -> Self {
        Self {
            name: cell.name,
            namespace: cell.namespace,
            ready: "1/1".into(),
            status: "Running".into(),
            ip: None,
            executor: cell.executor,
            environment: cell.environment,
            function: cell.function,
            language: cell.language,
        }
    }

    fn of_pod(pod: &Pod) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let containers = status.container_statuses.unwrap_or_default();
        let ready = containers.iter().filter(|container| container.ready).count();
        let all = pod.spec.as_ref().map_or(0, |spec| spec.containers.len());
        let waiting_reason = |container: &ContainerStatus| container.state.clone()?.waiting?.reason;
        Self {
            name: pod.name().into(),
            namespace: pod.namespace().into(),
            ready: format!("{ready}/{all}"),
            status: containers.iter().find_map(waiting_reason).or(status.phase).unwrap_or_default(),
            ip: status.pod_ip,
            executor: pod.label("executorType").unwrap_or_default().into(),
            environment: pod.label("environmentName").unwrap_or_default().into(),
            function: pod.label("functionName").map(Into::into),
            language: pod.label(labels::CELL).filter(|kind| *kind != "image").map(Into::into),
        }
    }
}
