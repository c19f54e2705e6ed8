//! What the roles have in common.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use futures::future::{OptionFuture, join};
use meitner_admin::Admin;
use meitner_cluster::admin_access::AdminAccess;
use meitner_cluster::console::{Consoles, RemoteConsole};
use meitner_cluster::leader::Leader;
use meitner_cluster::network::any_address;
use meitner_console::Console;
use meitner_kubernetes::lease::Election;
use meitner_kubernetes::{Cluster, OwnSecrets, PodNamespaces, Pods, ports};
use meitner_process::{Descriptors, Shutdown};
use meitner_records::Shipping;
use meitner_router::Router;
use meitner_server::{ListenError, Servers};
use meitner_store::{Catalog, Store};
use meitner_tenancy::{PartName, Parts, Registry, Removal};
use meitner_wire::Keyring;
use tokio::net::TcpListener;

use crate::options::{Calls, Telemetry, duration};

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
    /// The Secret whose `key` all of the platform's keys are derived from
    #[arg(long, env = "MEITNER_KEY_SECRET", value_name = "NAME")]
    key_secret: String,
    /// The Secret with the bearer `token` for which the admin port shows the names of tenants and functions
    #[arg(long, env = "MEITNER_METRICS_SECRET", value_name = "NAME")]
    metrics_secret: Option<String>,
    /// Entries of Secrets to give a random value, where they have none
    #[arg(long, env = "MEITNER_FILL_SECRETS", value_delimiter = ',', value_name = "SECRET/ENTRY")]
    fill_secrets: Vec<String>,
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
    pub telemetry: Telemetry,
}

#[derive(Clone, Copy, ValueEnum)]
enum Strategy {
    DispatchRemove,
    TrackOnly,
}

impl Options {
    pub fn pod_namespaces(&self) -> PodNamespaces {
        let given = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
        PodNamespaces {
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
        let PodNamespaces { functions_of_default, builders_of_default } = self.pod_namespaces();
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

/// Every role has a router that asks the leader for cells, and an admin port.
pub struct Role {
    pub options: Options,
    pub cluster: Cluster,
    pub keys: Keyring,
    pub catalog: Catalog,
    pub registry: Arc<Registry>,
    pub pods: Arc<Pods>,
    pub router: Arc<Router>,
    pub admin: Admin,
    keep_alive: Duration,
}

/// What must be finished when a role that takes calls stops.
pub struct Serving {
    pub shipping: Shipping,
    pub console: Option<Arc<Console>>,
}

impl Role {
    pub async fn start(options: Options, calls: &Calls) -> anyhow::Result<Self> {
        let cluster = Cluster::connect().await.context("cannot find the cluster")?;
        let secrets = OwnSecrets::new(&cluster, &options.namespace);
        for (secret, entry) in options.fill_secrets.iter().filter_map(|path| path.split_once('/')) {
            secrets.keep_filled(secret, entry)?;
        }
        let metrics_token = secrets.follow_metrics_token(options.metrics_secret.as_deref());
        let keys = secrets.follow_key(&options.key_secret).await?;
        let catalog = Catalog::follow(Store::new(cluster.clone()));
        let registry = Registry::new(options.tenancy());
        let pods = Arc::new(Pods::follow(&cluster, &catalog, options.pod_namespaces()));
        let leader = Arc::new(Leader::new(Election::new(&cluster, &options.namespace), keys.clone()));
        let router = Arc::new(Router::new(&catalog, pods.as_ref(), leader.clone(), keys.clone(), calls.settings()));
        router.report_to(leader);
        let keep_alive = calls.keep_alive;
        let role =
            Self { options, cluster, keys, catalog, registry, pods, router, admin: Admin::default(), keep_alive };

        // The admin port is not drained, so that it answers for as long as the process lives.
        let access = AdminAccess::new(role.pods.clone(), role.keys.clone(), metrics_token);
        let handler = access.guard(role.admin.handler(role.registry.clone(), &role.router));
        Servers::default().with_own_limit(Descriptors::of_process().admin).serve(role.listen(ports::ADMIN)?, handler);
        Ok(role)
    }

    pub fn listen(&self, port: u16) -> Result<TcpListener, ListenError> {
        meitner_server::listen(SocketAddr::new(any_address(self.options.pod_ip), port))
    }

    pub fn remote_console(&self) -> Arc<RemoteConsole> {
        Arc::new(RemoteConsole::new(&self.options.console_host(), &self.keys))
    }

    pub fn follow_consoles(&self) -> Consoles {
        Consoles::follow(&self.cluster, &self.options.namespace, self.keys.clone(), self.options.pod_ip)
    }

    /// Calls `open` once the router has every tenant's routes, and serves until told to stop.
    pub async fn serve_calls(&self, open: impl FnOnce(&Servers) -> anyhow::Result<Serving>) -> anyhow::Result<()> {
        let mut shutdown = Shutdown::catch_signals()?;
        let servers = Servers::new(None, self.keep_alive);
        let Serving { shipping, console } = tokio::select! {
            () = self.learn_routes() => open(&servers)?,
            outcome = shutdown.requested() => return Ok(outcome?),
        };
        self.admin.set_ready(true);
        tracing::info!("ready");

        let outcome = shutdown.requested().await;
        self.admin.set_ready(false);
        tokio::time::sleep(LINGER).await;
        if let Some(console) = &console {
            console.end_streams();
        }
        let queues = OptionFuture::from(console.as_deref().map(Console::drain_queues));
        let drained = async {
            join(servers.drain(), queues).await;
            // Last, because the calls above may have needed them.
            OptionFuture::from(console.as_deref().map(Console::drain_doors)).await;
        };
        shutdown.drain(drained, self.options.drain_timeout).await;
        shipping.finish().await;
        if let Some(console) = &console {
            console.close().await;
        }
        Ok(outcome?)
    }

    async fn learn_routes(&self) {
        tokio::join!(self.catalog.listed(), self.pods.listed());
        let parts = Parts::from([(PartName::Router, self.router.table.clone() as _)]);
        self.registry.start(&self.catalog.namespaces, parts);
        self.registry.settled().await;
    }
}
