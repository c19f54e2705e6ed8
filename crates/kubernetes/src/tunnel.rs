//! An operator's way to the console from outside the cluster, with the rights of their own kubeconfig.

use std::net::{Ipv4Addr, SocketAddr};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::Api;
use kube::api::{ListParams, Portforwarder};
use meitner_resources::Object;
use meitner_wire::Key;
use tokio::net::TcpListener;

use crate::api::{Cluster, ClusterError, ask};
use crate::{KeyError, OwnSecrets, is_ready};

const OURS: &str = "app.kubernetes.io/name=meitner";
const ACCOUNT: &str = "meitner-console";
/// The console's variable that names the Secret with the platform's key.
const KEY_SECRET: &str = "MEITNER_KEY_SECRET";

#[derive(Debug, thiserror::Error)]
pub enum TunnelError {
    #[error("Meitner is not installed in this cluster; choose another with --context")]
    NotInstalled,
    #[error("cannot find out where Meitner is installed: {0}; name its namespace with --platform-namespace")]
    Unlocated(ClusterError),
    #[error("no console is ready in the namespace {0}; `meitner doctor --cluster` may say why")]
    NoConsole(String),
    #[error("the console is of an earlier release; use that release's `meitner` until you have upgraded")]
    NoKeySecret,
    #[error(transparent)]
    Key(#[from] KeyError),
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
        let pods = ask(Api::<Pod>::namespaced(self.client.clone(), &namespace).list(&consoles)).await;
        let mut pods = pods.map_err(|error| TunnelError::Step("list the console's pods", error))?.into_iter();
        let pod = pods.find(|pod| is_ready(pod) && pod.metadata.deletion_timestamp.is_none());
        Ok(ConsolePod { cluster: self.clone(), pod: pod.ok_or(TunnelError::NoConsole(namespace))? })
    }

    /// From a cluster-wide object, because a tenant can give a pod of its own any labels.
    async fn platform_namespace(&self) -> Result<String, TunnelError> {
        let bindings = Api::<ClusterRoleBinding>::all(self.client.clone());
        let bindings = ask(bindings.list(&ListParams::default().labels(OURS))).await.map_err(TunnelError::Unlocated)?;
        let mut subjects = bindings.into_iter().flat_map(|binding| binding.subjects.unwrap_or_default());
        let console = subjects.find(|subject| subject.name == ACCOUNT);
        console.and_then(|console| console.namespace).ok_or(TunnelError::NotInstalled)
    }
}

impl ConsolePod {
    pub async fn key(&self) -> Result<Key, TunnelError> {
        let containers = self.pod.spec.iter().flat_map(|spec| &spec.containers);
        let mut variables = containers.flat_map(|container| container.env.iter().flatten());
        let name = variables.find(|variable| variable.name == KEY_SECRET).and_then(|variable| variable.value.as_ref());
        let secrets = OwnSecrets::new(&self.cluster, self.pod.namespace());
        Ok(secrets.read_key(name.ok_or(TunnelError::NoKeySecret)?).await?)
    }

    /// Gives an address on loopback that leads to the pod's port, for as long as the process lives.
    pub async fn forward(&self, port: u16) -> Result<SocketAddr, TunnelError> {
        let pods = Api::<Pod>::namespaced(self.cluster.client.clone(), self.pod.namespace());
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
