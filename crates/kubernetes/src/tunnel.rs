//! An operator's way to the console from outside the cluster, with the rights of their own kubeconfig.

use std::net::{Ipv4Addr, SocketAddr};

use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::Api;
use kube::api::{ListParams, Portforwarder};
use meitner_resources::Object;
use tokio::net::TcpListener;

use crate::api::{Cluster, ClusterError, ask};
use crate::is_ready;

const OURS: &str = "app.kubernetes.io/name=meitner";
const ACCOUNT: &str = "meitner-console";
/// The name of the pod's volume, and of the entry in its Secret.
const KEY: &str = "key";

#[derive(Debug, thiserror::Error)]
pub enum TunnelError {
    #[error("Meitner is not installed in this cluster; choose another with --context")]
    NotInstalled,
    #[error("cannot find out where Meitner is installed: {0}; name its namespace with --platform-namespace")]
    Unlocated(ClusterError),
    #[error("no console is ready in the namespace {0}; `meitner doctor --cluster` may say why")]
    NoConsole(String),
    #[error("the console's pod has no Secret with the platform's key")]
    NoKey,
    #[error("cannot {0}: {1}")]
    Step(&'static str, ClusterError),
    #[error("cannot listen on loopback: {0}")]
    Listen(#[from] std::io::Error),
}

pub struct ConsolePod {
    cluster: Cluster,
    pod: Pod,
}

impl Cluster {
    /// One that is ready. `namespace` is the platform's namespace, if that is known.
    pub async fn console_pod(&self, namespace: Option<String>) -> Result<ConsolePod, TunnelError> {
        let namespace = match namespace {
            Some(namespace) => namespace,
            None => self.platform_namespace().await?,
        };
        let consoles = ListParams::default().labels(&format!("{OURS},app.kubernetes.io/component=console"));
        let pods = ask(Api::<Pod>::namespaced(self.0.clone(), &namespace).list(&consoles)).await;
        let mut pods = pods.map_err(|error| TunnelError::Step("list the console's pods", error))?.into_iter();
        let pod = pods.find(|pod| is_ready(pod) && pod.metadata.deletion_timestamp.is_none());
        Ok(ConsolePod { cluster: self.clone(), pod: pod.ok_or(TunnelError::NoConsole(namespace))? })
    }

    /// From a cluster-wide object, because a tenant can give a pod of its own any labels.
    async fn platform_namespace(&self) -> Result<String, TunnelError> {
        let bindings = Api::<ClusterRoleBinding>::all(self.0.clone());
        let bindings = ask(bindings.list(&ListParams::default().labels(OURS))).await.map_err(TunnelError::Unlocated)?;
        let mut subjects = bindings.into_iter().flat_map(|binding| binding.subjects.unwrap_or_default());
        let console = subjects.find(|subject| subject.name == ACCOUNT);
        console.and_then(|console| console.namespace).ok_or(TunnelError::NotInstalled)
    }
}

impl ConsolePod {
    /// The secret from which the platform's keys are derived.
    pub async fn key(&self) -> Result<Vec<u8>, TunnelError> {
        let mut volumes = self.pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let volume = volumes.find(|volume| volume.name == KEY);
        let name = volume.and_then(|volume| volume.secret.as_ref()?.secret_name.as_ref());
        let secrets = Api::<Secret>::namespaced(self.cluster.0.clone(), self.pod.namespace());
        let secret = ask(secrets.get(name.ok_or(TunnelError::NoKey)?)).await;
        let secret = secret.map_err(|error| TunnelError::Step("read the platform's key", error))?;
        secret.data.and_then(|mut data| data.remove(KEY)).map(|key| key.0).ok_or(TunnelError::NoKey)
    }

    /// Gives an address on loopback that leads to the pod's port, for as long as the process lives.
    pub async fn forward(&self, port: u16) -> Result<SocketAddr, TunnelError> {
        let pods = Api::<Pod>::namespaced(self.cluster.0.clone(), self.pod.namespace());
        let name = self.pod.name().to_owned();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        // Opened before any connection, so that the caller hears of a refusal.
        let first = ask(pods.portforward(&name, &[port])).await;
        let first = first.map_err(|error| TunnelError::Step("forward a port to the console", error))?;
        // If this task ends, the listener closes, and the command's next request fails.
        tokio::spawn(forward_connections(listener, first, pods, name, port));
        Ok(address)
    }
}

async fn forward_connections(listener: TcpListener, first: Portforwarder, pods: Api<Pod>, name: String, port: u16) {
    let mut unused = Some(first);
    while let Ok((mut local, _)) = listener.accept().await {
        let forwarder = match unused.take() {
            Some(forwarder) => Ok(forwarder),
            None => ask(pods.portforward(&name, &[port])).await,
        };
        let Ok(mut forwarder) = forwarder else { return };
        tokio::spawn(async move {
            if let Some(mut remote) = forwarder.take_stream(port) {
                let _ = tokio::io::copy_bidirectional(&mut local, &mut remote).await;
            }
        });
    }
}
