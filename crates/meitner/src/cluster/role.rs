//! What the roles have in common.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::extract::Request;
use axum::response::IntoResponse;
use clap::{Args, ValueEnum};
use futures::future::{OptionFuture, join};
use meitner_api::ErrorCode;
use meitner_console::{OPERATOR_PATH, Remote, bearer};
use meitner_kubernetes::lease::Election;
use meitner_kubernetes::peers::{self, Leader, PEER_PORT};
use meitner_kubernetes::{Cluster, Placement, Pods};
use meitner_records::Shipping;
use meitner_router::{HttpError, Peer, Router};
use meitner_store::{Catalog, Store};
use meitner_tenancy::{PartName, Parts, Registry, Removal};
use meitner_triggers::kafka;
use meitner_wire::Key;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::admin::{self, Operated, Readiness, Stranger};
use crate::descriptors::Descriptors;
use crate::http::{self as server, Handler, Servers};
use crate::options::{Calls, duration};
use crate::process::Signals;

pub const ADMIN_PORT: u16 = 9090;
const MIN_KEY_BYTES: usize = 32;
/// After SIGTERM, how long a role goes on accepting, while Services and load balancers learn that it is going.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Args, Clone)]
#[group(id = "role")]
pub struct Options {
    /// The platform's own namespace
    #[arg(long, env = "POD_NAMESPACE")]
    pub namespace: String,
    /// This pod's address
    #[arg(long, env = "POD_IP")]
    pub pod_ip: IpAddr,
    /// A file with the secret from which all of the platform's keys are derived
    #[arg(long, env = "MEITNER_KEY_FILE", value_name = "FILE")]
    key_file: PathBuf,
    /// The bearer token for which the admin port shows the names of tenants and functions
    #[arg(long, env = "MEITNER_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    metrics_token: Option<String>,
    /// A namespace that is a tenant with no label
    #[arg(long, env = "FISSION_DEFAULT_NAMESPACE", default_value = "")]
    default_namespace: String,
    /// More such namespaces, separated by commas
    #[arg(long, env = "FISSION_RESOURCE_NAMESPACES", default_value = "")]
    resource_namespaces: String,
    /// Where the cells of the namespace `default` run
    #[arg(long, env = "FISSION_FUNCTION_NAMESPACE", default_value = "")]
    function_namespace: String,
    /// Where the builds of the namespace `default` run
    #[arg(long, env = "FISSION_BUILDER_NAMESPACE", default_value = "")]
    builder_namespace: String,
    /// What removing a tenant's label does
    #[arg(long, env = "MEITNER_TENANT_REMOVAL", default_value = "dispatch-remove")]
    tenant_removal: Strategy,
    /// How long running calls may take to finish after SIGTERM
    #[arg(long, env = "MEITNER_DRAIN_TIMEOUT", default_value = "60s", value_parser = duration, value_name = "TIME")]
    pub drain_timeout: Duration,
    #[command(flatten)]
    pub telemetry: crate::telemetry::Options,
}

#[derive(Clone, Copy, ValueEnum)]
enum Strategy {
    DispatchRemove,
    TrackOnly,
}

impl Options {
    pub fn placement(&self) -> Placement {
        let given = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
        Placement {
            functions_of_default: given(&self.function_namespace),
            builders_of_default: given(&self.builder_namespace),
        }
    }

    /// The Service of the console's internal ports.
    pub fn console_host(&self) -> String {
        format!("meitner-internal.{}.svc", self.namespace)
    }

    /// The namespaces that hold tenants' pods without the label.
    pub fn unlabelled(&self) -> BTreeSet<String> {
        let Placement { functions_of_default, builders_of_default } = self.placement();
        self.tenancy().listed.into_iter().chain(functions_of_default).chain(builders_of_default).collect()
    }

    fn tenancy(&self) -> meitner_tenancy::Settings {
        let names = self.resource_namespaces.split(',').chain([self.default_namespace.as_str()]).map(str::trim);
        let mut listed: BTreeSet<_> = names.filter(|name| !name.is_empty()).map(String::from).collect();
        // As in Fission.
        if listed.is_empty() {
            listed.insert("default".into());
        }
        let removal = match self.tenant_removal {
            Strategy::DispatchRemove => Removal::DispatchRemove,
            Strategy::TrackOnly => Removal::TrackOnly,
        };
        meitner_tenancy::Settings { listed, removal }
    }
}

/// Where a port-forward comes from. A service mesh hands on anyone's connections from other loopback addresses.
fn is_localhost(address: IpAddr) -> bool {
    address.to_canonical() == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST
}

pub fn read_key(file: &Path) -> anyhow::Result<Key> {
    let secret = std::fs::read(file).with_context(|| format!("cannot read the key in {}", file.display()))?;
    let is_long = secret.trim_ascii().len() >= MIN_KEY_BYTES;
    anyhow::ensure!(is_long, "the key in {} must have at least {MIN_KEY_BYTES} characters", file.display());
    Ok(Key::from_secret(secret.trim_ascii()))
}

pub struct Role {
    pub options: Options,
    pub cluster: Cluster,
    pub key: Key,
    pub catalog: Catalog,
    pub registry: Arc<Registry>,
    pub readiness: Readiness,
    pub console: Operated,
    pub queues: kafka::Metrics,
}

impl Role {
    pub async fn connect(options: Options) -> anyhow::Result<Self> {
        let key = read_key(&options.key_file)?;
        let cluster = Cluster::connect().await.context("cannot find the cluster")?;
        Ok(Self {
            key,
            console: Operated::default(),
            queues: kafka::Metrics::default(),
            catalog: Catalog::follow(Store::new(cluster.clone())),
            registry: Registry::new(options.tenancy()),
            readiness: Readiness::default(),
            options,
            cluster,
        })
    }

    /// On all addresses, because `kubectl port-forward` comes by loopback.
    pub fn listen(&self, port: u16) -> anyhow::Result<TcpListener> {
        let any: IpAddr =
            if self.options.pod_ip.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        server::listen(SocketAddr::new(any, port))
    }

    /// The console, for the other roles.
    pub fn remote_console(&self) -> Arc<Remote> {
        let (address, key) = (format!("{}:{PEER_PORT}", self.options.console_host()), self.key.clone());
        Arc::new(Remote(Box::new(move || {
            let (address, key) = (address.clone(), key.clone());
            Box::pin(async move { Ok(Box::new(peers::dial(address, &key).await?) as _) })
        })))
    }

    pub fn election(&self) -> Election {
        Election::new(&self.cluster, &self.options.namespace)
    }

    /// For as long as the process lives. Many clusters enforce no NetworkPolicy, so cells are turned away, and other pods
    /// are told no names without a token.
    fn serve_admin(&self, pods: Arc<Pods>, router: &Router) -> anyhow::Result<()> {
        let admin = admin::handler(
            self.registry.clone(),
            router,
            self.queues.clone(),
            self.readiness.clone(),
            self.console.clone(),
        );
        let for_metrics =
            self.options.metrics_token.iter().map(|token| token.trim().to_owned()).filter(|it| !it.is_empty());
        let tokens: Arc<[String]> = for_metrics.chain([self.key.operator_token()]).collect();
        let servers = Servers::default().with_own_room(Descriptors::of_process().admin);
        servers.serve(self.listen(ADMIN_PORT)?, |mut request: Request| async move {
            let is_probe = matches!(request.uri().path(), "/healthz" | "/readyz");
            let is_forwarded = request.extensions().get().is_some_and(|it: &Peer| is_localhost(it.address.ip()));
            let has_token = bearer(request.headers())
                .map(|given| tokens.iter().any(|token| token.as_bytes().ct_eq(given.as_bytes()).into()));
            if !is_forwarded && has_token != Some(true) {
                request.extensions_mut().insert(Stranger);
            }
            // Or a scraper with an old token would lose series and not know. The operator's API checks for itself.
            let is_wrong = has_token == Some(false) && !request.uri().path().starts_with(OPERATOR_PATH);
            match request.extensions().get() {
                _ if is_probe => admin.handle(request).await,
                Some(Peer { address, .. }) if pods.is_cell(address.ip()) => {
                    HttpError::new(ErrorCode::Forbidden, "the admin port is closed to functions").into_response()
                }
                _ if is_wrong => HttpError::new(ErrorCode::Unauthenticated, "the token is wrong").into_response(),
                _ if !pods.is_listed() => HttpError::unavailable("the cells are not listed yet").into_response(),
                _ => admin.handle(request).await,
            }
        });
        Ok(())
    }

    /// A router that asks the leader for cells, with its admin port.
    pub fn router(&self, calls: &Calls) -> anyhow::Result<(Arc<Router>, Arc<Pods>)> {
        let pods = Arc::new(Pods::follow(&self.cluster, &self.catalog, self.options.placement()));
        let leader = Arc::new(Leader::new(self.election(), self.key.clone()));
        let router = Arc::new(Router::new(&self.catalog, pods.as_ref(), leader, self.key.clone(), calls.settings()));
        self.serve_admin(pods.clone(), &router)?;
        Ok((router, pods))
    }

    /// Calls `open` once the router has every tenant's routes, and serves until told to stop.
    pub async fn serve_calls(
        &self,
        router: &Router,
        pods: &Pods,
        open: impl FnOnce(&Servers) -> anyhow::Result<Shipping>,
    ) -> anyhow::Result<()> {
        let (mut signals, servers) = (Signals::catch()?, Servers::default());
        let prepare = async {
            tokio::join!(self.catalog.listed(), pods.listed());
            self.registry.start(&self.catalog.namespaces, Parts::from([(PartName::Router, router.table.clone() as _)]));
            self.registry.settled().await;
        };
        let shipping = tokio::select! {
            () = prepare => open(&servers)?,
            () = signals.next() => return Ok(()),
        };
        self.readiness.set(true);
        tracing::info!("ready");
        signals.next().await;
        self.readiness.set(false);
        tokio::time::sleep(LINGER).await;
        self.console.get().inspect(|console| console.end_streams());
        let queues = OptionFuture::from(self.console.get().map(|console| console.drain_queues()));
        signals.drain(join(servers.drain(), queues), self.options.drain_timeout).await;
        shipping.finish().await;
        Ok(())
    }
}
