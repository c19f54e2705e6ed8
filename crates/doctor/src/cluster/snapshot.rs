//! What the checks of a cluster share.

use std::collections::BTreeSet;

use meitner_kubernetes::{Cluster, ClusterError};
use meitner_resources::{annotations, labels};
use meitner_store::StoreError;
use serde::de::DeserializeOwned;

use super::views::{Deployment, Metadata, Named, Version};

pub const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/deployments";
pub const OURS: &str = "app.kubernetes.io/name=meitner";

/// Why a check could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Api(#[from] ClusterError),
    #[error("{0}")]
    Store(#[from] StoreError),
    #[error("an object is not as its kind should be: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl ReadError {
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Api(error) if error.is_forbidden())
    }
}

/// Reads objects as [views](super::views).
pub struct Reader(pub Cluster);

impl Reader {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ReadError> {
        Ok(serde_json::from_value(self.0.read(path).await?)?)
    }

    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ReadError> {
        match self.get(path).await {
            Err(ReadError::Api(error)) if error.is_not_found() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// `selector` is one of labels, percent-encoded, or empty.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, selector: &str) -> Result<Vec<T>, ReadError> {
        let items = self.0.read_all(path, selector).await?;
        items.into_iter().map(|item| Ok(serde_json::from_value(item)?)).collect()
    }

    pub async fn list_metadata(&self, path: &str, selector: &str) -> Result<Vec<Metadata>, ReadError> {
        let objects: Vec<Named> = self.list(path, selector).await?;
        Ok(objects.into_iter().map(|object| object.metadata).collect())
    }
}

pub struct Snapshot {
    pub api: Reader,
    /// Of Kubernetes 1.
    pub minor: u32,
    /// The Deployments of Meitner's roles.
    pub roles: Vec<Deployment>,
    /// Those of Fission's that are not scaled to zero.
    pub fission: Vec<Deployment>,
    /// The Namespaces that are tenants, or will be.
    pub tenants: Vec<Metadata>,
    tenant_names: BTreeSet<String>,
}

impl Snapshot {
    pub async fn take(api: Reader, future_tenants: &[String]) -> Result<Self, ReadError> {
        let version: Version = api.get("/version").await?;
        let minor = version.minor.trim_end_matches('+').parse().unwrap_or(0);
        let of_roles = format!("{OURS},app.kubernetes.io/component+in+(router,controller,console)");
        let roles: Vec<Deployment> = api.list(DEPLOYMENTS, &of_roles).await?;
        let mut fission: Vec<Deployment> = api.list(DEPLOYMENTS, "svc").await?;
        fission.retain(is_running_fission);

        let mut listed: BTreeSet<&str> = roles.iter().chain(&fission).flat_map(listed_namespaces).collect();
        listed.extend(future_tenants.iter().map(|name| name.trim()));
        if listed.is_empty() {
            listed.insert("default");
        }
        let mut tenants = api.list_metadata("/api/v1/namespaces", "").await?;
        tenants.retain(|namespace| {
            let is_named = listed.contains(namespace.name.as_str())
                || [labels::MANAGED, labels::ENABLED].iter().any(|label| namespace.label(label) == Some("true"));
            is_named && namespace.deletion_timestamp.is_none() && namespace.annotation(annotations::BARRED_AT).is_none()
        });
        let tenant_names = tenants.iter().map(|tenant| tenant.name.clone()).collect();
        Ok(Self { api, minor, roles, fission, tenants, tenant_names })
    }

    pub fn is_installed(&self) -> bool {
        !self.roles.is_empty()
    }

    pub fn role(&self, name: &str) -> Option<&Deployment> {
        self.roles.iter().find(|role| role.metadata.name == name)
    }

    pub fn is_tenant(&self, namespace: &str) -> bool {
        self.tenant_names.contains(namespace)
    }
}

fn is_running_fission(deployment: &Deployment) -> bool {
    let program = deployment.main_container().and_then(|container| container.command.first());
    program.is_some_and(|program| program == "/fission-bundle") && deployment.spec.replicas != Some(0)
}

/// The namespaces that it is told to serve without a label.
fn listed_namespaces(deployment: &Deployment) -> impl Iterator<Item = &str> {
    let is_a_list = |name: &str| matches!(name, "FISSION_DEFAULT_NAMESPACE" | "FISSION_RESOURCE_NAMESPACES");
    let lists = deployment.variables().iter().filter(move |variable| is_a_list(&variable.name));
    lists.flat_map(|list| list.value.split(',')).map(str::trim)
}
