//! The client of the API server.

mod error;
mod watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::{ClusterError, Reason};
use k8s_openapi::api::rbac::v1::ClusterRole;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ApiResource;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, ResourceExt};
use meitner_resources::{Kind, Object};
use meitner_tasks::Backoff;

use crate::history::History;
use crate::raw::Raw;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How far a new tenant's rights, and the counts of its quota, may lag behind.
const LAG: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    pub(crate) history: Arc<History>,
}

#[derive(Debug, thiserror::Error)]
#[error("no answer within {REQUEST_TIMEOUT:?}")]
struct NoAnswer;

/// Gives a request its time limit.
pub async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ClusterError> {
    // Boxed, because a request is a large future and a thousand tenants may each hold one.
    match tokio::time::timeout(REQUEST_TIMEOUT, Box::pin(request)).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(ClusterError::Unreachable(NoAnswer.into())),
    }
}

/// Asks again for a while if a write is refused for what may only be [`LAG`].
pub async fn ask_patiently<T, R: Future<Output = kube::Result<T>>>(request: impl Fn() -> R) -> Result<T, ClusterError> {
    let may_be_lag = |error: &ClusterError| error.is_forbidden() || error.reason() == Some(Reason::QuotaConflict);
    let started = Instant::now();
    let mut backoff = Backoff::between(Duration::from_millis(20), LAG);
    loop {
        match ask(request()).await {
            Err(error) if may_be_lag(&error) && started.elapsed() < LAG => backoff.wait().await,
            outcome => return outcome,
        }
    }
}

/// For a deletion or a patch: that the object is gone already is no error.
pub fn unless_gone<T>(outcome: Result<T, ClusterError>) -> Result<(), ClusterError> {
    match outcome {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

pub fn owner_reference(kind: Kind, name: &str, uid: Option<String>) -> OwnerReference {
    OwnerReference {
        api_version: kind.api_version.into(),
        kind: kind.name.into(),
        name: name.into(),
        uid: uid.unwrap_or_default(),
        ..OwnerReference::default()
    }
}

impl Cluster {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, history: Arc::default() }
    }

    /// With the pod's service account, or else the user's kubeconfig.
    pub async fn connect() -> Result<Self, kube::Error> {
        Client::try_default().await.map(Self::new)
    }

    /// With one context of a kubeconfig file.
    pub async fn named(kubeconfig: &str, context: &str) -> Result<Self, kube::Error> {
        Self::chosen(Some(kubeconfig.as_ref()), Some(context.into())).await
    }

    /// With no file, the user's usual kubeconfig. With no context, its current one.
    pub async fn chosen(kubeconfig: Option<&std::path::Path>, context: Option<String>) -> Result<Self, kube::Error> {
        let kubeconfig = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        Client::try_from(Config::from_custom_kubeconfig(kubeconfig, &options).await?).map(Self::new)
    }

    /// In a pod, that pod's.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// A reference to the installation's own ClusterRole, which is there only to own what the platform makes.
    /// It waits for an API server that is away.
    pub async fn owner(&self, installation: &str) -> OwnerReference {
        let roles = self.objects(ClusterRole::kind(), "");
        let role = meitner_tasks::retry("read the installation's ClusterRole", || ask(roles.get(installation))).await;
        owner_reference(ClusterRole::kind(), installation, role.uid())
    }

    /// An empty namespace means the whole cluster.
    pub(crate) fn objects(&self, kind: Kind, namespace: &str) -> Api<Raw> {
        let (group, version) = kind.api_version.split_once('/').unwrap_or(("", kind.api_version));
        let resource = ApiResource {
            group: group.into(),
            version: version.into(),
            api_version: kind.api_version.into(),
            kind: kind.name.into(),
            plural: kind.plural.into(),
        };
        match namespace {
            "" => Api::all_with(self.client.clone(), &resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, &resource),
        }
    }
}
