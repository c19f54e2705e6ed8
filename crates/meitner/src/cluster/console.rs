use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use meitner_cluster::network::cluster_networks;
use meitner_cluster::{cell_port, serve_peers};
use meitner_console::{Backing, Console, Host, Wiring};
use meitner_kubernetes::webhook::Authority;
use meitner_kubernetes::{DomainSettings, ports};
use meitner_resources::Language;
use meitner_server::{Servers, listen};
use meitner_tenancy::Entrance;

use super::role::{self, Role, Serving};
use crate::options::{Calls, ConsoleOptions, Quotas, Trust, json};

/// For the command line, through the API server's proxy.
const PASS_PORT: u16 = 8083;
/// It asks for no credential, so it is on loopback, for `kubectl port-forward` alone.
const STORAGE_PORT: u16 = 8000;

#[derive(Args)]
pub struct Options {
    /// Where archives and the ledger are kept
    #[arg(long, env = "MEITNER_DATA_DIR", value_name = "FOLDER")]
    data_dir: PathBuf,
    /// That folder goes with the pod, so an empty one is no reason to refuse to start
    #[arg(long, env = "MEITNER_TEMPORARY_DATA", value_parser = BoolishValueParser::new())]
    temporary_data: bool,
    /// The chart's admission policy guards the Packages of Fission's `spec apply`, so they may name other tenants' uploads
    #[arg(long, env = "MEITNER_SPEC_POLICY", value_parser = BoolishValueParser::new())]
    spec_policy: bool,
    /// Private networks that packages may be downloaded from
    #[arg(long, env = "MEITNER_ALLOW_NETWORK", value_delimiter = ',', value_name = "CIDR")]
    allow_network: Vec<IpNet>,
    /// The versions of each language that projects can choose among, the default one first, as a JSON object of arrays
    #[arg(long, env = "MEITNER_LANGUAGE_VERSIONS", default_value = "{}", value_parser = json::<BTreeMap<Language, Vec<String>>>, value_name = "JSON")]
    language_versions: BTreeMap<Language, Vec<String>>,
    /// A host that no tenant may have as a domain
    #[arg(long, env = "MEITNER_CONSOLE_HOST")]
    console_host: Option<String>,
    /// How tenants' domains are published, as JSON
    #[arg(long, env = "MEITNER_DOMAINS", default_value = "{}", value_parser = json::<DomainSettings>, value_name = "JSON")]
    domains: DomainSettings,
    /// The StorageClass of tenants' volumes [default: the cluster's]
    #[arg(long, env = "MEITNER_VOLUME_CLASS", value_name = "NAME")]
    volume_class: Option<String>,
    /// Where the admission webhook listens
    #[arg(long, env = "MEITNER_WEBHOOK_PORT", default_value_t = 10250, value_name = "PORT")]
    webhook_port: u16,
    #[command(flatten)]
    pub role: role::Options,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    console: ConsoleOptions,
    #[command(flatten)]
    calls: Calls,
    #[command(flatten)]
    quotas: Quotas,
}

pub async fn serve(mut options: Options) -> anyhow::Result<()> {
    options.calls.hostnames.console_host = options.console_host;
    options.calls.hostnames.entrance = Some(Entrance { has_tls: options.domains.has_tls(), port: None });
    let role = Role::start(options.role, &options.calls).await?;
    let host = Host {
        catalog: role.catalog.clone(),
        namespace: role.options.namespace.clone(),
        data_dir: options.data_dir,
        is_data_temporary: options.temporary_data,
        has_spec_policy: options.spec_policy,
        allowed_networks: options.allow_network,
        closed_networks: cluster_networks(role.options.pod_ip),
    };
    let config = options.console.config(options.quotas.quota(), options.trust.certificates());
    let console = tokio::select! {
        opened = Console::open(host, config) => opened?,
        failure = meitner_tasks::failure() => return Err(failure.into()),
    };
    let keys = role.keys.clone();
    let wiring = Wiring {
        catalog: if console.has_shared_ledger() {
            role.catalog.followed_by(role.follow_consoles())
        } else {
            role.catalog.clone()
        },
        router: role.router.clone(),
        statuses: role.catalog.namespaces.clone(),
        keys: role.keys.clone(),
        operator_token: Box::new(move || keys.current().operator_token()),
        certificates: None,
        volumes: Backing::Claims { storage_class: options.volume_class.filter(|name| !name.is_empty()) },
        missing_languages: Default::default(),
        language_versions: options.language_versions,
    };
    role.serve_calls(|servers| open_ports(&role, servers, options.webhook_port, Arc::new(console.start(wiring)))).await
}

fn open_ports(role: &Role, servers: &Servers, webhook_port: u16, console: Arc<Console>) -> anyhow::Result<Serving> {
    let table = &role.router.table;
    role.admin.set_console(console.clone());
    let service =
        meitner_cluster::console::service(&role.keys, console.role_api(), role.catalog.clone(), table.clone());
    meitner_tasks::spawn_essential("listener for other roles", serve_peers(role.listen(ports::PEERS)?, service));
    cell_port::serve(role.listen(ports::CELLS)?, console.clone(), role.pods.clone(), role.keys.clone());
    let tls = Authority::new(role.keys.clone(), &role.options.namespace).server_config()?;
    meitner_cluster::webhook::serve(
        role.listen(webhook_port)?,
        tls,
        role.cluster.clone(),
        role.pods.clone(),
        table.clone(),
    );
    meitner_kubernetes::enrolment::vouch(&role.cluster, &role.catalog);

    let for_storage = console.clone();
    let storage_port = listen((Ipv4Addr::LOCALHOST, STORAGE_PORT).into())?;
    servers.serve(storage_port, |request| async move { for_storage.serve_storage(request).await });
    let for_passes = console.clone();
    servers.serve(role.listen(PASS_PORT)?, |request| async move { for_passes.serve_pass(request).await });
    let shipping = console.store_records();
    let for_tenants = console.clone();
    servers.serve(role.listen(ports::CONSOLE)?, |request| async move { for_tenants.serve(request).await });
    Ok(Serving { shipping, console: Some(console) })
}
